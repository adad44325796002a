//! A worker's check-ins against another's rounds.

use std::sync::Arc;

use rt_task::loom::{model, thread};

use crate::policy::tuning::{Nanos, STUCK_ON_WAKING};
use crate::scheduler::watchdog::{Watchdog, is_watched};

const FIRST: Nanos = 100;
/// By now a worker that was due at `FIRST`, and was reported then, is due its second report.
const RACE: Nanos = FIRST + STUCK_ON_WAKING;
const PROMISE: Nanos = 2 * RACE;

/// Runs `worker` against a round, from each state that worker 0 can be in. Then `check` is given the
/// watchdog, and whether that round reported the worker.
fn against_a_round(worker: fn(&Watchdog), check: fn(&Watchdog, bool)) {
    let starts: [fn(&Watchdog); 4] = [
        |_unlisted| {},
        |watched| assert!(watched.check_in(0, FIRST)),
        |excused| assert!(excused.check_in(0, FIRST) && excused.excuse(0, FIRST)),
        |stuck| assert!(stuck.check_in(0, FIRST) && stuck.round(FIRST) == [0]),
    ];
    for start in starts {
        model(move || {
            let watchdog = Arc::new(Watchdog::new(1));
            start(&watchdog);
            let theirs = Arc::clone(&watchdog);
            let round = thread::spawn(move || theirs.round(RACE));
            worker(&watchdog);
            check(&watchdog, round.join().unwrap() == [0]);
        });
    }
}

/// A round that took the worker for stuck has made the first of its two reports.
fn is_listed_once(watchdog: &Watchdog, was_reported: bool) {
    assert!(is_watched(watchdog.state_of(0)) || was_reported);
    assert!(watchdog.next_round() <= PROMISE);
    assert_eq!(watchdog.round(PROMISE), [0]);
    assert!(watchdog.round(2 * PROMISE).len() <= 1);
    assert_eq!(watchdog.next_round(), Nanos::MAX);
}

#[test]
fn a_worker_that_checks_in_during_a_round_is_listed_once() {
    against_a_round(|watchdog| _ = watchdog.check_in(0, PROMISE), is_listed_once);
}

#[test]
fn a_worker_that_is_excused_and_checks_in_during_a_round_is_listed_once() {
    against_a_round(
        |watchdog| _ = (watchdog.excuse(0, FIRST), watchdog.check_in(0, PROMISE)),
        is_listed_once,
    );
}

#[test]
fn a_worker_that_is_excused_during_a_round_is_gone_after_the_next() {
    against_a_round(
        |watchdog| _ = watchdog.excuse(0, PROMISE),
        |watchdog, _| {
            assert!(!is_watched(watchdog.state_of(0)) && watchdog.round(PROMISE).is_empty());
            assert_eq!(watchdog.next_round(), Nanos::MAX);
        },
    );
}
