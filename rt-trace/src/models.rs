//! Loom models of the table of task states. The numbers are the rules in [`crate::profile::table`].
//!
//! # Protocols
//!
//! Paths are under `src/`. A model is given by its file, or by the start of its name.
//!
//! - A task's slot in the profile: its claim, a late end of a poll, its reuse.
//!   Code: `profile/table.rs`. Models: `models.rs`.

use rt_core::Wait;
use rt_task::loom::{Arc, model, thread};

use crate::profile::table::{Activity, TaskTable, TimedActivity};

fn live(states: &TaskTable) -> Vec<(u64, u32, TimedActivity)> {
    let mut live: Vec<_> = states.live().collect();
    live.sort_by_key(|&(id, ..)| id);
    live
}

/// Runs `other` on a thread of its own while `this` runs.
fn race(
    states: &Arc<TaskTable>,
    other: impl FnOnce(&TaskTable) + 'static,
    this: impl FnOnce(&TaskTable),
) {
    let theirs = Arc::clone(states);
    let other = thread::spawn(move || other(&theirs));
    this(states);
    other.join().unwrap();
}

#[test]
fn two_tasks_never_share_a_slot() {
    model(|| {
        let (states, queued) =
            (Arc::new(TaskTable::new(1)), TimedActivity::new(Activity::QUEUED, 1));
        let claim =
            |id| move |states: &TaskTable| assert!(states.claim(id, id as u32, queued).is_some());
        race(&states, claim(1), claim(2));
        assert_eq!(live(&states), [(1, 1, queued), (2, 2, queued)]);
    });
}

/// Rule 2.
#[test]
fn the_late_end_of_a_poll_never_hides_a_wake() {
    model(|| {
        let (states, running) =
            (Arc::new(TaskTable::new(1)), TimedActivity::new(Activity::RUNNING, 1));
        let waiting = TimedActivity::new(Activity::waiting(Wait::Lock), 2);
        let queued = TimedActivity::new(Activity::QUEUED, 3);
        let slot = states.claim(1, 0, running).unwrap();
        let wake = move |states: &TaskTable| {
            let (.., last) = states.advance(1, queued).unwrap();
            assert!(last == running || last == waiting);
        };
        race(&states, wake, |states| states.suspend(slot, running, waiting));
        assert_eq!(live(&states), [(1, 0, queued)]);
    });
}

/// Rule 3.
#[test]
fn a_reused_slot_never_shows_the_last_tasks_state() {
    model(|| {
        let (states, queued) =
            (Arc::new(TaskTable::new(1)), TimedActivity::new(Activity::QUEUED, 1));
        let finish = move |states: &TaskTable| {
            let slot = states.claim(1, 1, TimedActivity::new(Activity::RUNNING, 2)).unwrap();
            states.free(slot);
        };
        race(&states, finish, |states| assert!(states.claim(2, 2, queued).is_some()));
        assert_eq!(live(&states), [(2, 2, queued)]);
    });
}
