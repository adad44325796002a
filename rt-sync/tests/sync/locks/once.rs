use std::rc::Rc;

use futures::channel::oneshot;
use rt_sync::{OnceCell, SetError, SetOnce, SetOnceError};

use crate::probe::{Probe, now, panic_of};

#[test]
fn one_task_initializes_while_the_others_wait() {
    let (cell, (value, received)) = (OnceCell::new(), oneshot::channel());
    let first = Probe::waiting(cell.get_or_try_init(|| received));
    let second = Probe::waiting(cell.get_or_init(async || unreachable!()));
    assert_eq!(cell.set(2), Err(SetError::InitializingError(2)));
    value.send(1).unwrap();
    assert_eq!((first.finish(), second.finish()), (Ok(&1), &1));
    assert_eq!(cell.set(3), Err(SetError::AlreadyInitializedError(3)));
}

#[test]
fn a_failure_or_a_panic_passes_the_turn_on() {
    let (cell, (value, received)) = (OnceCell::new(), oneshot::channel());
    let fails = Probe::waiting(cell.get_or_try_init(|| received));
    let panics = Probe::waiting(cell.get_or_init(async || panic!("no value")));
    let succeeds = Probe::waiting(cell.get_or_init(async || 3));
    drop(value);
    assert!(fails.finish().is_err());
    assert_eq!(panic_of(|| panics.finish()), "no value");
    assert_eq!(succeeds.finish(), &3);
}

#[test]
fn a_cell_that_was_made_full_refuses_a_value_until_it_is_taken() {
    static FULL: OnceCell<u8> = OnceCell::const_new_with(1);
    assert!(FULL.set(2).unwrap_err().is_already_init_err());
    assert_eq!(now(FULL.get_or_init(async || 2)), &1);
    let mut cell = FULL.clone();
    *cell.get_mut().unwrap() += 1;
    assert_eq!((cell.take(), cell.take()), (Some(2), None));
    assert_eq!(cell.set(1), Ok(()));
    assert_eq!(cell, FULL);
}

#[test]
fn a_value_wakes_all_who_still_wait() {
    static CELL: SetOnce<u8> = SetOnce::const_new();
    let [first, dropped, last] = [(); 3].map(|()| Probe::waiting(CELL.wait()));
    dropped.cancel();
    assert_eq!((CELL.set(1), CELL.set(2)), (Ok(()), Err(SetOnceError(2))));
    first.cancel();
    assert_eq!((last.finish(), now(CELL.wait())), (&1, &1));
    assert_eq!(format!("{CELL:?}"), "SetOnce { value: Some(1) }");
}

#[test]
fn each_value_is_dropped_once() {
    let value = Rc::new(());
    let (cell, once) = (OnceCell::new(), SetOnce::new_with(None));
    for _ in 0..2 {
        drop((cell.set(value.clone()), once.set(value.clone())));
    }
    assert_eq!(Rc::strong_count(&value), 3);
    drop((cell.clone().into_inner(), once.clone().into_inner(), cell, once));
    assert_eq!(Rc::strong_count(&value), 1);
}
