use std::future::{pending, ready};
use std::pin::pin;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::LocalSet;

use crate::probe::{OnDrop, now, panics, panics_here, waiting};
use crate::util::task::TaskTracker;

#[test]
fn a_wait_needs_the_tracker_closed_and_empty_at_once() {
    let tracker = TaskTracker::new();
    assert!(tracker.is_empty() && !tracker.is_closed() && !tracker.reopen());
    let (mut wait, token) = (waiting(tracker.wait()), tracker.token());
    assert_eq!([tracker.close(), tracker.close(), tracker.is_closed()], [true, false, true]);
    wait.still_waits();
    assert!(tracker.reopen());
    drop(token);
    wait.still_waits();
    tracker.clone().close();
    wait.finish();
    now(tracker.wait());
}

#[test]
fn a_wait_remembers_a_moment_that_it_was_not_polled_in() {
    for is_over_at_the_call in [false, true] {
        let tracker = TaskTracker::default();
        if is_over_at_the_call {
            tracker.close();
        }
        let mut unpolled = pin!(tracker.wait());
        tracker.close();
        let _token = tracker.token();
        tracker.reopen();
        (0..2).for_each(|_| now(unpolled.as_mut()));
        waiting(tracker.wait());
    }
}

#[test]
fn tokens_and_futures_count_until_they_are_dropped() {
    let tracker = TaskTracker::new();
    tracker.close();
    let (token, mut future) = (tracker.token(), Box::pin(tracker.track_future(ready(1))));
    let (wait, clone) = (waiting(tracker.wait()), token.clone());
    assert!(TaskTracker::ptr_eq(clone.task_tracker(), &tracker.clone()));
    assert!(!TaskTracker::ptr_eq(&tracker, &TaskTracker::new()));
    assert_eq!((now(&mut future), tracker.len(), tracker.is_empty()), (1, 3, false));
    drop((token, clone, future));
    wait.finish();
}

#[test]
fn a_future_still_counts_in_its_destructor() {
    let (tracker, mut counted) = (TaskTracker::new(), 0);
    let guard = OnDrop(|| counted = tracker.len());
    drop(tracker.track_future(ready(guard)));
    assert_eq!((counted, tracker.len()), (1, 0));
}

#[tokio::test]
async fn every_way_to_spawn_is_waited_for_even_after_a_close() {
    let (tracker, gate) = (TaskTracker::new(), Arc::new(Semaphore::new(0)));
    let task = || gate.clone().acquire_owned();
    let (handle, local, [a, b]) =
        (Handle::current(), LocalSet::new(), [gate.clone(), gate.clone()]);
    tracker.close();
    let run = async {
        tracker.spawn(task());
        tracker.spawn_on(task(), &handle);
        tracker.spawn_local(task());
        tracker.spawn_local_on(task(), &local);
        tracker.spawn_blocking(|| a.blocking_acquire_owned());
        tracker.spawn_blocking_on(|| b.blocking_acquire_owned(), &handle);
        assert_eq!(tracker.len(), 6);
        gate.add_permits(1);
        tracker.wait().await;
    };
    local.run_until(run).await;
    assert!(tracker.is_empty());
    panics(|| tracker.spawn_local(ready(())));
}

#[tokio::test]
async fn an_abort_or_a_panic_ends_the_tracking_and_a_dropped_tracker_ends_no_task() {
    let (tracker, (tx, rx)) = (TaskTracker::new(), oneshot::channel());
    tracker.spawn(pending::<()>()).abort();
    tracker.spawn(async { panic!("in a task") });
    tracker.close();
    tracker.wait().await;
    let task = tracker.spawn(rx);
    drop(tracker);
    tx.send(1).unwrap();
    assert_eq!(task.await.unwrap(), Ok(1));
}

#[test]
fn a_spawn_with_no_runtime_leaves_nothing_tracked() {
    let tracker = TaskTracker::new();
    panics_here(|| tracker.spawn(ready(())));
    panics_here(|| tracker.spawn_blocking(|| ()));
    assert!(tracker.is_empty());
}
