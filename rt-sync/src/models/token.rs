use std::sync::Arc;

use rt_task::loom::{model, thread};

use super::race::{Probe, check_publication, check_release, fork};
use crate::CancellationToken;

/// A root and its descendants, each the child of the one before.
fn chain<const N: usize>() -> [CancellationToken; N] {
    let mut last: Option<CancellationToken> = None;
    [(); N].map(|()| {
        let token = last.as_ref().map_or_else(CancellationToken::new, |last| last.child_token());
        last.insert(token).clone()
    })
}

#[test]
fn a_cancellation_is_published() {
    check_publication(chain::<2>, |it| it[0].cancel(), |it| it[1].is_cancelled());
}

#[test]
fn a_cancellation_reaches_a_waiter_at_every_stage() {
    check_release(chain::<2>, |it| it[0].cancel(), async |it| it[1].cancelled().await);
}

#[test]
fn a_child_born_during_a_cancellation_is_cancelled() {
    model(|| {
        let tokens = Arc::new(chain::<2>());
        let thread = fork(&tokens, |it| it[0].cancel());
        let child = tokens[1].child_token();
        thread.join().unwrap();
        assert!(child.is_cancelled());
    });
}

#[test]
fn neither_of_two_cancellations_returns_early() {
    for other in [0, 1] {
        model(move || {
            let tokens = Arc::new(chain::<3>());
            let cancel = |tokens: &[CancellationToken; 3], at: usize| {
                tokens[at].cancel();
                assert!(tokens[2].is_cancelled());
            };
            let thread = fork(&tokens, move |it| cancel(it, other));
            cancel(&tokens, 0);
            thread.join().unwrap();
        });
    }
}

#[test]
fn a_splice_hides_no_child_from_a_cancellation() {
    model(|| {
        let [root, upper, lower, leaf] = chain();
        let waiting = Probe::waiting(leaf.cancelled());
        let thread = thread::spawn(move || drop((upper, lower)));
        root.cancel();
        waiting.finish();
        thread.join().unwrap();
    });
}

#[test]
fn neighbours_that_go_at_once_are_all_spliced_out() {
    model(|| {
        let [root, upper, lower, leaf] = chain();
        let sibling = lower.child_token();
        let thread = thread::spawn(move || drop((upper, sibling)));
        drop(lower);
        thread.join().unwrap();
        assert_eq!(leaf.depth(), 1);
        root.cancel();
        assert!(leaf.is_cancelled());
    });
}

/// Under loom, a parent moves its children together as soon as a few have gone.
#[test]
fn a_child_that_is_moved_while_it_goes_or_is_spliced_out_takes_no_other_with_it() {
    for spliced in [false, true] {
        model(move || {
            let root = CancellationToken::new();
            let [first, kept, moved] = [(); 3].map(|()| root.child_token());
            let leaf = spliced.then(|| moved.child_token());
            let thread = thread::spawn(move || drop(first));
            drop(moved);
            thread.join().unwrap();
            let late = root.child_token();
            root.cancel();
            assert!(leaf.iter().chain([&kept, &late]).all(CancellationToken::is_cancelled));
        });
    }
}

#[test]
fn a_child_that_goes_during_a_cancellation_hides_no_sibling() {
    model(|| {
        let root = CancellationToken::new();
        let [first, kept, last] = [(); 3].map(|()| root.child_token());
        let thread = thread::spawn(move || drop((first, last)));
        root.cancel();
        assert!(kept.is_cancelled());
        thread.join().unwrap();
    });
}
