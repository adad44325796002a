//! A million of each. Recursion would overflow the stack, and quadratic time would never end.

use std::iter::successors;

use fastrand::Rng;
use rt_sync::{CancellationToken, oneshot};

use super::memory::{check_broadcast_burst, check_mpsc_burst, check_token_burst, check_waiters};
use super::waits::for_each_case;
use super::wakers::check_chain;
use crate::allocator::{assert_frees_all, growth};
use crate::probe::Probe;

const MILLION: usize = 1_000_000;

#[test]
#[ignore = "scale"]
fn a_million_waiters_on_each_primitive() {
    for_each_case(|case| check_waiters(case, MILLION));
}

#[test]
#[ignore = "scale"]
fn ten_million_messages_are_given_back() {
    check_mpsc_burst(10 * MILLION);
    check_broadcast_burst(10 * MILLION);
}

#[test]
#[ignore = "scale"]
fn a_million_wakers_each_wake_the_next() {
    for_each_case(|case| {
        // One of each way in which a wake is made.
        if ["mutex", "mpsc recv, send", "oneshot, drop", "token: cancel"].contains(&case.name) {
            assert_frees_all(|| check_chain(case, MILLION));
        }
    });
}

#[test]
#[ignore = "scale"]
fn a_million_oneshots_each_hold_the_next_ones_sender() {
    struct Link(#[expect(dead_code)] Option<oneshot::Sender<Link>>);
    assert_frees_all(|| {
        let (senders, receivers): (Vec<_>, Vec<_>) =
            (0..MILLION).map(|_| oneshot::channel()).unzip();
        let mut senders = senders.into_iter();
        while let Some(tx) = senders.next() {
            assert!(tx.send(Link(senders.next())).is_ok());
        }
        for (at, mut rx) in receivers.into_iter().enumerate() {
            assert_eq!(
                rx.try_recv().err(),
                (at % 2 == 1).then_some(oneshot::error::TryRecvError::Closed)
            );
        }
    });
}

fn chain() -> Vec<CancellationToken> {
    let child = |parent: &CancellationToken| Some(parent.child_token());
    successors(Some(CancellationToken::new()), child).take(MILLION).collect()
}

#[test]
#[ignore = "scale"]
fn a_deep_chain_is_cancelled_and_dropped_from_the_root() {
    let chain = chain();
    let waiting = Probe::waiting(chain[MILLION - 1].cancelled());
    chain.iter().for_each(CancellationToken::cancel);
    waiting.finish();
}

#[test]
#[ignore = "scale"]
fn a_deep_chain_is_cancelled_and_dropped_from_the_leaf() {
    let mut chain = chain();
    chain.reverse();
    for pair in chain.windows(2) {
        pair[0].cancel();
        assert!(!pair[1].is_cancelled());
    }
}

#[test]
#[ignore = "scale"]
fn a_deep_chain_shrinks_to_its_ends_in_any_order() {
    let (grown, mut chain) = (growth(), chain());
    let (leaf, root) = (chain.pop().unwrap(), chain.swap_remove(0));
    Rng::with_seed(1).shuffle(&mut chain);
    drop(chain);
    assert!(grown() < 1024);
    root.cancel();
    assert!(leaf.is_cancelled());
}

#[test]
#[ignore = "scale"]
fn a_wide_tree_is_cancelled_through_a_token_that_was_dropped() {
    let root = CancellationToken::new();
    let middle = root.child_token();
    let leaves: Vec<_> = (0..MILLION).map(|_| middle.child_token()).collect();
    drop(middle);
    root.cancel();
    assert!(leaves.iter().all(CancellationToken::is_cancelled));
}

#[test]
#[ignore = "scale"]
fn room_for_a_million_children_is_given_back() {
    check_token_burst(MILLION);
}
