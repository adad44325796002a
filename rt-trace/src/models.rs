//! Loom models of the table of task states. The numbers are the rules in [`crate::profile::states`].
//!
//! # Protocols
//!
//! Paths are under `src/`. A model is given by its file, or by the start of its name.
//!
//! - A task's slot in the profile: its claim, a late end of a poll, its next tenant.
//!   Code: `profile/states.rs`. Models: `models.rs`.

use rt_core::Wait;
use rt_task::loom::{Arc, model, thread};

use crate::profile::states::{Heading, State, States};

fn live(states: &States) -> Vec<(u64, u32, State)> {
    let mut live: Vec<_> = states.live().collect();
    live.sort_by_key(|&(id, ..)| id);
    live
}

/// Runs `other` on a thread of its own while `this` runs.
fn race(states: &Arc<States>, other: impl FnOnce(&States) + 'static, this: impl FnOnce(&States)) {
    let theirs = Arc::clone(states);
    let other = thread::spawn(move || other(&theirs));
    this(states);
    other.join().unwrap();
}

#[test]
fn two_tasks_never_share_a_slot() {
    model(|| {
        let (states, queued) = (Arc::new(States::new(1)), State::new(Heading::QUEUED, 1));
        let claim =
            |id| move |states: &States| assert!(states.claim(id, id as u32, queued).is_some());
        race(&states, claim(1), claim(2));
        assert_eq!(live(&states), [(1, 1, queued), (2, 2, queued)]);
    });
}

/// Rule 2.
#[test]
fn the_late_end_of_a_poll_never_hides_a_wake() {
    model(|| {
        let (states, running) = (Arc::new(States::new(1)), State::new(Heading::RUNNING, 1));
        let waiting = State::new(Heading::waiting(Wait::Lock), 2);
        let queued = State::new(Heading::QUEUED, 3);
        let slot = states.claim(1, 0, running).unwrap();
        let wake = move |states: &States| {
            let (.., last) = states.advance(1, queued).unwrap();
            assert!(last == running || last == waiting);
        };
        race(&states, wake, |states| states.suspend(slot, running, waiting));
        assert_eq!(live(&states), [(1, 0, queued)]);
    });
}

/// Rule 3.
#[test]
fn a_new_tenant_never_sees_the_last_ones_state() {
    model(|| {
        let (states, queued) = (Arc::new(States::new(1)), State::new(Heading::QUEUED, 1));
        let finish = move |states: &States| {
            let slot = states.claim(1, 1, State::new(Heading::RUNNING, 2)).unwrap();
            states.free(slot);
        };
        race(&states, finish, |states| assert!(states.claim(2, 2, queued).is_some()));
        assert_eq!(live(&states), [(2, 2, queued)]);
    });
}
