//! A million of each. Recursion would overflow the stack, and quadratic time would never end.

use std::iter::successors;
use std::task::{Context, Waker};

use rt_sync::{CancellationToken, Mutex};

use crate::probe::Probe;

const MILLION: usize = 1_000_000;

fn chain() -> Vec<CancellationToken> {
    let child = |parent: &CancellationToken| Some(parent.child_token());
    successors(Some(CancellationToken::new()), child).take(MILLION).collect()
}

#[test]
fn a_deep_chain_is_cancelled_and_dropped_from_the_root() {
    let chain = chain();
    let waiting = Probe::waiting(chain[MILLION - 1].cancelled());
    chain.iter().for_each(CancellationToken::cancel);
    waiting.finish();
}

#[test]
fn a_deep_chain_is_cancelled_and_dropped_from_the_leaf() {
    let mut chain = chain();
    chain.reverse();
    for pair in chain.windows(2) {
        pair[0].cancel();
        assert!(!pair[1].is_cancelled());
    }
}

#[test]
fn a_wide_tree_is_cancelled_through_a_token_that_was_dropped() {
    let root = CancellationToken::new();
    let middle = root.child_token();
    let leaves: Vec<_> = (0..MILLION).map(|_| middle.child_token()).collect();
    drop(middle);
    root.cancel();
    assert!(leaves.iter().all(CancellationToken::is_cancelled));
}

#[test]
fn a_million_waiters_are_served_in_order_while_half_give_up() {
    let (mutex, mut cx) = (Mutex::new(()), Context::from_waker(Waker::noop()));
    let held = mutex.try_lock();
    let mut line: Vec<_> = (0..MILLION).map(|_| Box::pin(mutex.lock())).collect();
    assert!(line.iter_mut().all(|waiter| waiter.as_mut().poll(&mut cx).is_pending()));
    let line: Vec<_> = line.into_iter().step_by(2).collect();
    drop(held);
    assert!(line.into_iter().all(|mut waiter| waiter.as_mut().poll(&mut cx).is_ready()));
}
