use std::collections::HashSet;
use std::future::pending;

use rt_sync::{CancellationToken, Notify};

use crate::probe::{Event, Probe, hooked_waker, now};

#[test]
fn a_cancellation_wakes_all_who_still_wait() {
    let root = CancellationToken::new();
    let child = root.child_token();
    Probe::waiting(child.cancelled()).cancel();
    Probe::waiting(child.clone().cancelled_owned()).cancel();
    let served = Probe::waiting(child.cancelled());
    let owner = Probe::waiting(child.child_token().cancelled_owned());
    root.cancel();
    served.cancel();
    owner.finish();
    now(child.cancelled());
}

#[test]
fn a_future_is_never_polled_under_a_token_that_is_already_cancelled() {
    let token = CancellationToken::new();
    let borrowed = token.run_until_cancelled(async { panic!("polled") });
    token.cancel();
    assert_eq!(now(borrowed), None::<()>);
    assert_eq!(now(token.run_until_cancelled_owned(async { panic!("polled") })), None::<()>);
}

#[test]
fn a_result_wins_over_a_cancellation_that_came_with_it() {
    let (token, notify) = (CancellationToken::new(), Notify::new());
    let completes = Probe::waiting(token.run_until_cancelled(notify.notified()));
    let never = Probe::waiting(token.clone().run_until_cancelled_owned(pending::<()>()));
    token.cancel();
    notify.notify_one();
    assert_eq!((completes.finish(), never.finish()), (Some(()), None));
}

#[test]
fn a_guard_cancels_unless_it_is_disarmed() {
    let (owned, borrowed) = (CancellationToken::new(), CancellationToken::new());
    assert_eq!(owned.clone().drop_guard().disarm(), owned);
    assert_eq!(borrowed.drop_guard_ref().disarm(), &borrowed);
    let guards = (owned.clone().drop_guard(), borrowed.drop_guard_ref());
    assert!(!guards.0.token().is_cancelled() && !guards.1.token().is_cancelled());
    drop(guards);
    assert!(owned.is_cancelled() && borrowed.is_cancelled());
}

#[test]
fn only_clones_are_equal() {
    let token = CancellationToken::new();
    let tokens = [token.clone(), token.child_token(), CancellationToken::default(), token];
    assert_eq!(tokens.iter().collect::<HashSet<_>>().len(), 3);
}

#[test]
fn the_whole_tree_is_cancelled_before_anyone_wakes() {
    let root = CancellationToken::new();
    let leaf = root.child_token().child_token();
    let waker = hooked_waker(move |event| assert!(event != Event::Wake || leaf.is_cancelled()));
    let mut waiting = Probe::new(root.cancelled());
    assert!(waiting.poll_with(&waker).is_pending());
    root.cancel();
    assert!(waiting.poll().is_ready());
}

#[test]
fn a_large_future_is_held_once() {
    let (token, large) = (CancellationToken::new(), || std::future::ready([0_u8; 4096]));
    assert!(size_of_val(&token.run_until_cancelled(large())) < 4096 + 256);
    assert!(size_of_val(&token.run_until_cancelled_owned(large())) < 4096 + 256);
}
