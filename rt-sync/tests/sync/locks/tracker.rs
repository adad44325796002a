use rt_sync::TaskTracker;

use crate::probe::{Probe, now};

#[test]
fn a_future_counts_until_its_destructors_have_run() {
    struct StillCounted(TaskTracker);
    impl Drop for StillCounted {
        fn drop(&mut self) {
            assert_eq!(self.0.len(), 1);
        }
    }
    let tracker = TaskTracker::new();
    let witness = StillCounted(tracker.clone());
    let mut task = Box::pin(
        tracker
            .track_future(std::future::poll_fn(move |_| std::task::Poll::Ready(witness.0.len()))),
    );
    tracker.close();
    let mut waiting = Probe::waiting(tracker.wait());
    assert_eq!(now(&mut task), 1);
    waiting.assert_waits();
    drop(task);
    waiting.finish();
}

#[test]
fn a_closed_tracker_takes_new_tasks_and_waits_for_them() {
    let tracker = TaskTracker::new();
    assert!(tracker.close() && !tracker.close());
    let task = tracker.token();
    Probe::waiting(tracker.wait()).cancel();
    let waiting = Probe::waiting(tracker.wait());
    drop(task);
    waiting.finish();
}

#[test]
fn a_token_outlives_its_tracker() {
    let token = TaskTracker::new().token();
    let (second, tracker) = (token.clone(), token.task_tracker().clone());
    assert!(TaskTracker::ptr_eq(&tracker, second.task_tracker()));
    assert!(!TaskTracker::ptr_eq(&tracker, &TaskTracker::default()));
    drop((tracker, token));
    assert_eq!(second.task_tracker().len(), 1);
}
