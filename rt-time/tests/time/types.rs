//! Auto traits, arithmetic, errors and misuse.

use std::cell::RefCell;
use std::future::{Ready, ready};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use rt_time::error::{Elapsed, Error};
use rt_time::*;

use crate::{current_thread, ms, paused, workers};

#[test]
fn timers_can_be_sent_and_shared() {
    fn send_sync<T: Send + Sync>() {}
    fn unpin<T: Unpin>() {}
    send_sync::<(Sleep, Timeout<Ready<()>>, Interval, Instant, Elapsed, Error)>();
    unpin::<(Interval, Instant, Elapsed, Error)>();
}

#[test]
fn instants_subtract_without_going_below_zero() {
    let start = Instant::now();
    let mut later = start + ms(5);
    assert_eq!((later - start, start - later, later - ms(5)), (ms(5), Duration::ZERO, start));
    assert_eq!(start.checked_duration_since(later), None);
    assert_eq!((start.checked_add(Duration::MAX), start.checked_sub(Duration::MAX)), (None, None));
    later += ms(2);
    later -= ms(7);
    assert_eq!(Instant::from_std(later.into_std()), start);
}

#[test]
fn each_error_knows_its_kind() {
    let kinds = |error: Error| (error.is_shutdown(), error.is_at_capacity(), error.is_invalid());
    assert_eq!(kinds(Error::shutdown()), (true, false, false));
    assert_eq!(kinds(Error::at_capacity()), (false, true, false));
    assert_eq!(kinds(Error::invalid()), (false, false, true));
}

/// Checks that `misuse` panics in this file, with a message that mentions `fix`.
fn assert_blames_caller<R>(fix: &str, misuse: impl FnOnce() -> R) {
    thread_local!(static LAST: RefCell<String> = const { RefCell::new(String::new()) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| (LAST.set(panic.to_string()), usual(panic)).0));
    });
    assert!(panic::catch_unwind(AssertUnwindSafe(misuse)).is_err());
    let report = LAST.take();
    assert!(report.contains(file!()) && report.contains(fix), "{report}");
}

#[test]
fn misuse_panics_at_the_callers_line_and_names_the_fix() {
    assert_blames_caller("Handle::enter", || sleep(ms(1)));
    assert_blames_caller("Handle::enter", || sleep_until(Instant::now()));
    assert_blames_caller("Handle::enter", || timeout(ms(1), ready(())));
    assert_blames_caller("Handle::enter", || timeout_at(Instant::now(), ready(())));
    assert_blames_caller("Handle::enter", || interval(ms(1)));
    assert_blames_caller("Handle::enter", || pause());
    assert_blames_caller("yield_now", || paused(async { interval(Duration::ZERO) }));
    assert_blames_caller("new_current_thread", || workers(1).block_on(async { pause() }));
    assert_blames_caller("resume", || paused(async { pause() }));
    assert_blames_caller("start_paused", || current_thread().block_on(async { resume() }));
}

#[test]
fn a_running_clock_cannot_be_advanced() {
    let misuse = async { advance(ms(1)).await };
    assert_blames_caller("call `pause` first", || current_thread().block_on(misuse));
}

/// A wheel points into them. With `Unpin`, the name below would be ambiguous.
const _: fn() = || {
    trait Pinned<Reason> {
        fn holds() {}
    }
    impl<T> Pinned<()> for T {}
    impl<T: Unpin> Pinned<u8> for T {}
    <Sleep as Pinned<_>>::holds();
    <Timeout<Ready<()>> as Pinned<_>>::holds();
};
