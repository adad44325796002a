//! `OnceCell` and `SetOnce`.

use std::sync::Arc;

use tokio::sync::SetError::{AlreadyInitializedError, InitializingError};
use tokio::sync::{OnceCell, SetOnce, SetOnceError, oneshot};

use crate::probe::{now, panics, waiting};

#[test]
fn a_cell_is_set_once_and_then_lends_its_value() {
    macro_rules! check {
        ($cell:ident, $refusal:expr) => {
            for mut cell in
                [$cell::new(), $cell::const_new(), $cell::new_with(None), $cell::default()]
            {
                assert!(!cell.initialized() && cell.get().is_none() && cell.get_mut().is_none());
                assert_eq!((cell.clone().into_inner(), cell.set(1)), (None, Ok(())));
                assert_eq!(cell, $cell::from(1));
                assert_ne!(cell, $cell::new());
            }
            for mut cell in [$cell::new_with(Some(1)), $cell::const_new_with(1), $cell::from(1)] {
                assert_eq!((cell.initialized(), cell.set(2)), (true, Err($refusal(2))));
                *cell.get_mut().unwrap() += 2;
                assert_eq!((cell.get(), cell.clone().into_inner()), (Some(&3), Some(3)));
            }
            let value = Arc::new(());
            let cells = [(); 2].map(|()| $cell::from(value.clone()));
            let [dropped, emptied] = cells;
            let taken = emptied.into_inner();
            drop(dropped);
            assert!(taken.is_some() && Arc::strong_count(&value) == 2);
        };
    }
    check!(OnceCell, AlreadyInitializedError);
    check!(SetOnce, SetOnceError);
}

#[test]
fn one_caller_initializes_and_the_others_get_its_value() {
    let (cell, (tx, rx)) = (OnceCell::new(), oneshot::channel());
    let first = waiting(cell.get_or_init(async || rx.await.unwrap()));
    let second = waiting(cell.get_or_init(async || unreachable!()));
    let third = waiting(cell.get_or_try_init(async || Err(())));
    let busy = cell.set(9).unwrap_err();
    assert!(busy == InitializingError(9) && busy.is_initializing_err());
    assert!(!busy.is_already_init_err() && cell.get().is_none());
    tx.send(1).unwrap();
    assert_eq!((first.finish(), second.finish(), third.finish()), (&1, &1, Ok(&1)));
    let full = cell.set(9).unwrap_err();
    assert!(full.is_already_init_err() && !full.is_initializing_err());
    assert_eq!(now(cell.get_or_init(async || unreachable!())), &1);
}

#[test]
fn an_initializer_that_fails_panics_or_is_dropped_passes_the_turn_on() {
    for ending in ["fail", "panic", "drop"] {
        let (cell, (tx, rx)) = (OnceCell::new(), oneshot::channel());
        let first = waiting(cell.get_or_try_init(async || rx.await.unwrap()));
        let next = waiting(cell.get_or_init(async || 2));
        match ending {
            "fail" => assert!(tx.send(Err("no")).is_ok() && first.finish() == Err("no")),
            "panic" => drop((drop(tx), panics(|| first.finish()))),
            _ => drop(first),
        }
        assert_eq!(next.finish(), &2);
    }
}

#[test]
fn a_cell_whose_value_is_taken_can_be_set_again() {
    let mut cell = OnceCell::from(1);
    assert_eq!([cell.take(), cell.take()], [Some(1), None]);
    assert_eq!(now(cell.get_or_init(async || 2)), &2);
    assert_eq!((cell.take(), cell.set(3)), (Some(2), Ok(())));
}

#[test]
fn setting_wakes_all_who_wait() {
    let cell = SetOnce::new();
    let [a, dropped, b] = [(); 3].map(|()| waiting(cell.wait()));
    drop(dropped);
    cell.set(1).unwrap();
    assert_eq!([a.finish(), b.finish(), now(cell.wait())], [&1; 3]);
}
