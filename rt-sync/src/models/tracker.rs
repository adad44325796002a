use std::sync::Arc;

use rt_task::loom::{model, thread};

use super::race::{Probe, Spare, check_publication, check_release, check_succession, fork};
use crate::TaskTracker;
use crate::task_tracker::TaskTrackerToken;

/// A tracker with one task, which any thread can end.
struct OneTask(TaskTracker, Spare<TaskTrackerToken>);

impl OneTask {
    fn open() -> Self {
        let tracker = TaskTracker::new();
        let token = Spare::new(tracker.token());
        Self(tracker, token)
    }

    fn closed() -> Self {
        let this = Self::open();
        this.0.close();
        this
    }

    fn end(&self) {
        drop(self.1.take());
    }
}

#[test]
fn the_end_of_a_task_and_a_close_are_published() {
    check_publication(OneTask::open, OneTask::end, |it| it.0.is_empty());
    check_publication(OneTask::closed, OneTask::end, |it| it.0.is_empty());
    check_publication(TaskTracker::new, |it| assert!(it.close()), TaskTracker::is_closed);
}

#[test]
fn the_last_task_reaches_a_waiter_at_every_stage() {
    check_release(OneTask::closed, OneTask::end, async |it| it.0.wait().await);
    check_release(OneTask::open, OneTask::end, async |it| {
        it.0.close();
        it.0.wait().await;
    });
}

#[test]
fn an_earlier_finish_does_not_end_a_later_wait() {
    model(|| {
        let shared = Arc::new(OneTask::closed());
        let thread = fork(&shared, OneTask::end);
        let task = shared.0.token();
        let mut waiting = Probe::waiting(shared.0.wait());
        thread.join().unwrap();
        assert!(!waiting.poll());
        drop(task);
        waiting.finish();
    });
}

/// Loom reports a reference that is leaked, or used after the last one was dropped.
#[test]
fn tokens_keep_the_tracker_alive_and_then_free_it() {
    for closed in [false, true] {
        model(move || {
            let tracker = TaskTracker::new();
            if closed {
                tracker.close();
            }
            let run = |tracker: TaskTracker| {
                let token = tracker.token();
                drop(tracker);
                assert!(!token.task_tracker().clone().is_empty());
            };
            let other = tracker.clone();
            let thread = thread::spawn(move || run(other));
            run(tracker);
            thread.join().unwrap();
        });
    }
}

#[test]
fn a_reopening_that_races_with_the_last_task_ends_the_wait_only_if_it_came_second() {
    model(|| {
        let shared = Arc::new(OneTask::closed());
        let mut waiting = Probe::waiting(shared.0.wait());
        let thread = fork(&shared, OneTask::end);
        shared.0.reopen();
        let came_first = !shared.0.is_empty();
        thread.join().unwrap();
        assert!(!(came_first && waiting.poll()));
        assert!(shared.0.close());
        waiting.finish();
    });
}

/// It frees the tracker, or tells the waiters that all have ended.
#[test]
fn the_last_task_sees_what_the_others_did() {
    fn with_another(one: OneTask) -> (Spare<TaskTrackerToken>, OneTask) {
        (Spare::new(one.0.token()), one)
    }
    for new in [|| with_another(OneTask::open()), || with_another(OneTask::closed())] {
        check_succession(new, |it| it.1.end(), |it| (drop(it.0.take()), true).1);
    }
}
