//! `task_local!`, `LocalKey` and `TaskLocalFuture`.

use std::cell::Cell;
use std::future::ready;
use std::pin::pin;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::task::Poll;

use tokio::task::{LocalKey, yield_now};

use crate::probes::*;

mod keys {
    tokio::task_local! {}
    tokio::task_local! {
        /// Attributes and visibility are kept.
        pub static NUMBER: u8;
        #[cfg(false)]
        static ABSENT: Unknown;
        #[allow(non_upper_case_globals)]
        pub(crate) static text: &'static str;
        pub(super) static SHARED: std::sync::Arc<()>
    }
}
use keys::*;

#[test]
fn a_value_is_there_only_inside_its_scope_and_the_innermost_wins() {
    let key: &'static LocalKey<u8> = &NUMBER;
    let error = key.try_get().unwrap_err();
    assert_eq!(key.try_with(|_| ()), Err(error));
    assert_eq!(format!("{error}, {error:?}"), "task-local value not set, AccessError");
    key.sync_scope(1, || {
        assert_eq!(key.sync_scope(2, || (key.get(), text.try_get().ok())), (2, None));
        assert!(panics(|| key.sync_scope(3, || panic!())));
        assert_eq!(key.with(|outer| key.with(|inner| outer + inner)), 2);
        assert_eq!(key.with(|_| text.sync_scope("other", || text.get())), "other");
    });
    assert!(key.try_get().is_err());
}

#[test]
fn each_task_keeps_its_own_across_awaits_and_a_child_inherits_none() {
    on_both(async || {
        let task = |n| {
            tokio::spawn(NUMBER.scope(n, async {
                yield_now().await;
                (NUMBER.get(), tokio::spawn(async { NUMBER.try_get().ok() }).await.unwrap())
            }))
        };
        assert_eq!(tokio::try_join!(task(1), task(2)).unwrap(), ((1, None), (2, None)));
    });
}

#[test]
fn a_value_need_not_be_send_or_clone() {
    tokio::task_local!(static CELL: Rc<Cell<u8>>);
    let cell = Rc::new(Cell::new(0));
    assert!(
        poll_once(pin!(CELL.scope(cell.clone(), async { CELL.with(|it| it.set(1)) }))).is_ready()
    );
    assert_eq!(cell.get(), 1);
}

#[tokio::test]
async fn the_value_is_dropped_with_its_scope_and_the_futures_destructor_sees_it() {
    let value = Arc::new(());
    SHARED.sync_scope(value.clone(), || ());
    SHARED.scope(value.clone(), yield_now()).await;
    assert_eq!(Arc::strong_count(&value), 1);

    let (sender, seen) = mpsc::channel();
    drop(NUMBER.scope(7, hold(OnDrop(move || sender.send(NUMBER.try_get()).unwrap()))));
    assert_eq!(receive(&seen), Ok(7));
}

#[test]
fn the_value_can_be_taken_once_after_the_end_or_before() {
    let mut done = pin!(NUMBER.scope(1, ready(())));
    assert!(poll_once(done.as_mut()).is_ready());
    assert_eq!(format!("{done:?}"), "TaskLocalFuture { value: 1 }");
    assert_eq!([done.as_mut().take_value(), done.take_value()], [Some(1), None]);

    let mut early = pin!(NUMBER.scope(2, async { NUMBER.try_get().ok() }));
    assert_eq!(early.as_mut().take_value(), Some(2));
    assert_eq!(NUMBER.sync_scope(3, || poll_once(early)), Poll::Ready(None));
}
