use std::sync::Arc;

use rt_task::loom::model;

use super::race::{Probe, check_publication, check_release, fork};
use crate::{OnceCell, SetOnce};

#[test]
fn a_value_is_published() {
    check_publication(SetOnce::new, |it| it.set(7).unwrap(), SetOnce::initialized);
    check_publication(OnceCell::new, |it| it.set(7).unwrap(), OnceCell::initialized);
}

#[test]
fn a_value_reaches_a_waiter_at_every_stage() {
    check_release(
        SetOnce::new,
        |it| it.set(7).unwrap(),
        async |it| assert_eq!(*it.wait().await, 7),
    );
}

#[test]
fn one_of_two_setters_wins_and_the_loser_sees_the_value() {
    model(|| {
        let cell = Arc::new(SetOnce::new());
        let other = fork(&cell, |it| it.set(1).is_ok());
        let won = cell.set(2).is_ok();
        assert_eq!(cell.get(), Some(if won { &2 } else { &1 }));
        assert_ne!(won, other.join().unwrap());
    });
}

#[test]
fn a_waiter_gets_the_value_or_the_next_turn() {
    for outcome in [Ok(1), Err(())] {
        model(move || {
            let cell = Arc::new(OnceCell::new());
            let other = fork(&cell, move |it| {
                rt_task::park::block_on(it.get_or_try_init(async || outcome)).copied()
            });
            let ours = *rt_task::park::block_on(cell.get_or_init(async || 2));
            assert_eq!(other.join().unwrap().unwrap_or(2), ours);
            assert!(Probe::new(cell.get_or_init(async || unreachable!())).poll());
        });
    }
}
