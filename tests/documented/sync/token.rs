use std::future::{pending, poll_fn, ready};
use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use futures::FutureExt;

use crate::probe::{now, waiting};
use crate::util::sync::CancellationToken;

#[test]
fn a_cancellation_reaches_clones_and_descendants_but_not_ancestors_or_siblings() {
    let root = CancellationToken::new();
    let (child, sibling) = (root.child_token(), root.child_token());
    let (clone, distant) = (child.clone(), child.child_token().child_token().child_token());
    let all = || [&root, &sibling, &child, &clone, &distant].map(|it| u8::from(it.is_cancelled()));
    assert_eq!(all(), [0; 5]);
    let waits = [waiting(clone.cancelled()), waiting(distant.clone().cancelled_owned())];
    let (mut spared, dropped) = (waiting(sibling.cancelled()), waiting(child.cancelled()));
    drop(dropped);
    (0..2).for_each(|_| child.cancel());
    assert_eq!(all(), [0, 0, 1, 1, 1]);
    waits.into_iter().for_each(|it| it.finish());
    spared.still_waits();
    root.cancel();
    spared.finish();
    assert!(root.child_token().is_cancelled());
}

#[test]
fn dropping_a_parent_cancels_nothing() {
    assert!(!{ CancellationToken::default().child_token() }.is_cancelled());
}

#[test]
fn a_wait_on_a_cancelled_token_is_ready_at_every_poll() {
    let token = CancellationToken::new();
    let (mut borrowed, mut owned) =
        (pin!(token.cancelled()), pin!(token.clone().cancelled_owned()));
    token.cancel();
    for _ in 0..2 {
        now(borrowed.as_mut());
        now(owned.as_mut());
    }
}

#[test]
fn a_token_equals_only_its_clones() {
    let (token, hasher) = (CancellationToken::new(), RandomState::new());
    let clone = token.clone();
    assert!(token == clone && token != token.child_token() && token != CancellationToken::new());
    let hash = hasher.hash_one(&token);
    token.cancel();
    assert_eq!(hasher.hash_one(&clone), hash);
}

#[test]
fn a_guard_cancels_unless_it_is_disarmed_and_disarms_no_other() {
    for keeps_owned in [false, true] {
        let token = CancellationToken::new();
        let (owned, borrowed) = (token.clone().drop_guard(), token.drop_guard_ref());
        assert!(*owned.token() == token && *borrowed.token() == token);
        let child = token.child_token();
        if keeps_owned {
            assert!(!borrowed.disarm().is_cancelled());
            drop(owned);
        } else {
            assert!(!owned.disarm().is_cancelled());
            drop(borrowed);
        }
        assert!(child.is_cancelled());
    }
}

#[test]
fn a_run_gives_the_output_or_drops_the_future() {
    macro_rules! check {
        ($run:ident) => {
            let (token, held) = (CancellationToken::new(), Arc::new(()));
            let [a, b, c, d] = [(); 4].map(|()| token.clone());
            assert_eq!(now(a.$run(ready(1))), Some(1));
            let kept = held.clone();
            let endless = waiting(b.$run(pending::<()>().map(|()| kept)));
            let flag = |_: &mut std::task::Context<'_>| match token.is_cancelled() {
                true => Poll::Ready(2),
                false => Poll::Pending,
            };
            let tied = waiting(c.$run(poll_fn(flag)));
            token.cancel();
            assert_eq!((endless.finish(), Arc::strong_count(&held)), (None, 1));
            assert_eq!(tied.finish(), Some(2));
            assert_eq!(now(d.$run(ready(3))), None);
        };
    }
    check!(run_until_cancelled);
    check!(run_until_cancelled_owned);
}
