//! Wakers that panic or call back in, and timers in a thread-local's destructor.

use std::cell::Cell;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use futures::future::join_all;
use rt_core::Handle;
use rt_time::{Instant, sleep, timeout};

use crate::{HOUR, PATIENCE, Probe, every_timer, ms, paused, workers};

#[derive(Clone, Copy, PartialEq)]
enum Call {
    Clone,
    Wake,
    Drop,
}

/// A waker that tells `hook` of each call. It owns nothing, so a panic leaks nothing.
fn hooked(hook: &'static fn(Call)) -> Waker {
    fn call(hook: *const (), call: Call) {
        // SAFETY: each waker with this vtable points to a static `fn(Call)`.
        (unsafe { *hook.cast::<fn(Call)>() })(call);
    }
    static VTABLE: RawWakerVTable = RawWakerVTable::new(
        |hook| (call(hook, Call::Clone), RawWaker::new(hook, &VTABLE)).1,
        |hook| call(hook, Call::Wake),
        |hook| call(hook, Call::Wake),
        |hook| call(hook, Call::Drop),
    );
    // SAFETY: the functions only read the hook, which any thread may do at any time.
    unsafe { Waker::new(std::ptr::from_ref(hook).cast(), &VTABLE) }
}

/// Has `waker` cloned, replaced, dropped and woken in each way that a timer can. After each step,
/// which may panic, the timers must still work.
async fn put_through_its_paces(waker: &Waker) -> usize {
    let mut panics = 0;
    let mut step = |step: &mut dyn FnMut(&mut Context<'_>)| {
        let step = AssertUnwindSafe(|| step(&mut Context::from_waker(waker)));
        panics += usize::from(catch_unwind(step).is_err());
    };
    let mut timer = Box::pin(sleep(HOUR));
    step(&mut |cx| _ = timer.as_mut().poll(cx));
    step(&mut |_| _ = Probe::new().poll(timer.as_mut()));
    step(&mut |cx| _ = timer.as_mut().poll(cx));
    step(&mut |_| timer.as_mut().reset(Instant::now() + HOUR / 2));
    step(&mut |_| timer.as_mut().reset(Instant::now()));
    step(&mut |cx| _ = pin!(sleep(HOUR)).poll(cx));
    let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
    let mut limited = pin!(timeout(HOUR, poll_fn(|_| polls.next().unwrap())));
    (0..2).for_each(|_| step(&mut |cx| _ = limited.as_mut().poll(cx)));

    timer.as_mut().reset(Instant::now() + ms(2));
    step(&mut |cx| _ = timer.as_mut().poll(cx));
    sleep(ms(2)).await;
    timer.await;
    assert_eq!(Handle::current().metrics().num_timers(), 0);
    panics
}

#[test]
fn a_waker_may_use_timers_and_enter_runtimes_whatever_is_done_to_it() {
    static MEDDLE: fn(Call) = |_| {
        let _context = Handle::current().enter();
        assert!(Probe::new().poll(pin!(sleep(HOUR))).is_pending());
    };
    paused(async { assert_eq!(put_through_its_paces(&hooked(&MEDDLE)).await, 0) });
    let runtime = workers(1);
    let test = runtime.spawn(async { put_through_its_paces(&hooked(&MEDDLE)).await });
    assert_eq!(runtime.block_on(test).unwrap(), 0);
}

#[test]
fn a_waker_may_panic_whatever_is_done_to_it() {
    thread_local!(static HAS_PANICKED: Cell<bool> = const { Cell::new(false) });
    fn panic_if(condition: bool) {
        if condition {
            HAS_PANICKED.set(true);
            resume_unwind(Box::new("planted"));
        }
    }
    static BOMBS: [fn(Call); 3] = [
        |call| panic_if(call == Call::Clone),
        |call| panic_if(call == Call::Wake),
        |call| panic_if(call == Call::Drop),
    ];
    for bomb in &BOMBS {
        let waker = std::mem::ManuallyDrop::new(hooked(bomb));
        paused(put_through_its_paces(&waker));
        assert!(HAS_PANICKED.take());
    }
}

#[test]
fn timers_are_made_awaited_and_dropped_in_a_thread_locals_destructor() {
    struct Farewell(Handle, Vec<crate::AnyTimer>, mpsc::Sender<()>);
    impl Drop for Farewell {
        fn drop(&mut self) {
            self.1.clear();
            self.0.block_on(async { join_all(every_timer(ms(1))).await });
            self.2.send(()).unwrap();
        }
    }
    thread_local!(static LAST: Cell<Option<Farewell>> = const { Cell::new(None) });

    let (ended, running) = (workers(1).handle().clone(), workers(1));
    for handle in [ended, running.handle().clone()] {
        let (report, reports) = mpsc::channel();
        std::thread::spawn(move || {
            // Destructors run in reverse order of first use, so any others are over by then.
            LAST.set(None);
            let mut timers = (handle.enter(), every_timer(HOUR)).1;
            timers.iter_mut().for_each(|timer| _ = Probe::new().poll(timer.as_mut()));
            handle.block_on(async { sleep(ms(1)).await });
            LAST.set(Some(Farewell(handle, timers, report)));
        });
        reports.recv_timeout(PATIENCE).unwrap();
    }
}
