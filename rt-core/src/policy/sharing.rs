//! When work moves to another worker, and how much of it.

use super::tuning::{
    Nanos, PINNED_GROUP, READY_LIMIT, SLICE, STUCK, STUCK_ON_WAKING, WORTH_A_WAKE_UP,
};

/// How many siblings should search for work, given `tasks` queued here, of which the last is
/// predicted to `wait` that long.
#[inline]
pub(crate) fn helpers(tasks: usize, wait: Nanos) -> usize {
    if wait < WORTH_A_WAKE_UP { 0 } else { tasks.min((wait / SLICE).max(1) as usize) }
}

/// How many of a sibling's tasks to take, from a lane that has `theirs` there and `ours` here.
///
/// If theirs is over 1.5 times as long, enough to make the two equal. From a sibling that has been
/// `stuck` for some time, at least as many as we could start within that time, if each of our polls
/// takes `poll`.
pub(crate) fn to_steal(theirs: usize, ours: usize, stuck: Nanos, poll: Nanos) -> usize {
    let evening = if theirs > ours + ours / 2 { (theirs - ours).div_ceil(2) } else { 0 };
    let reachable = ((stuck / poll.max(1)) as usize).saturating_sub(ours);
    // A huge move would hold the victim's lock, and delay our own events.
    evening.max(reachable).min(theirs).min(4 * READY_LIMIT)
}

/// Whether a worker that has `ours` pinned tasks sends a new one to a sibling that has `theirs`. If
/// the last task that it pinned has ended already, the new one is assumed to be short too, and
/// stays.
#[inline]
pub(crate) fn pins_elsewhere(
    ours: usize,
    last_is_alive: impl FnOnce() -> bool,
    theirs: impl FnOnce() -> usize,
) -> bool {
    ours >= PINNED_GROUP && last_is_alive() && theirs() < ours
}

/// How soon a worker must next check in with the watchdog, if it woke from a park this long `ago`.
#[inline]
pub(crate) fn time_to_check_in(ago: Nanos, is_wary: bool) -> Nanos {
    if ago < SLICE && !is_wary { STUCK_ON_WAKING } else { STUCK }
}

/// When to set the alarm for, given the earliest timer `deadline` that workers have posted, and the
/// time of the watchdog's next `round` of checks. If that round is near, some worker is busy, and
/// it will fire the timer between polls for less than a wake-up costs.
#[inline]
pub(crate) fn alarm(deadline: Nanos, round: Nanos, now: impl FnOnce() -> Nanos) -> Nanos {
    if round < Nanos::MAX && round <= now() + STUCK { round } else { deadline.min(round) }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_worker_is_woken_for_each_slice_of_waiting_but_not_for_less_than_it_costs() {
        let waits = [0, WORTH_A_WAKE_UP - 1, WORTH_A_WAKE_UP, 3 * SLICE, 100 * SLICE];
        assert_eq!(waits.map(|wait| helpers(8, wait)), [0, 0, 1, 3, 8]);
        assert_eq!(helpers(0, SLICE), 0);
    }

    #[test]
    fn stealing_evens_out_lanes_and_leaves_those_that_are_nearly_even() {
        let lanes = [(0, 0), (1, 0), (9, 0), (1, 1), (2, 1), (150, 100), (160, 100), (1 << 20, 0)];
        let stolen = lanes.map(|(theirs, ours)| to_steal(theirs, ours, 0, SLICE));
        assert_eq!(stolen, [0, 1, 5, 0, 1, 0, 30, 1024]);
    }

    #[test]
    fn no_task_stays_behind_a_stuck_worker_for_longer_than_it_would_wait_here() {
        let stolen = [10, 100, 103, 1000].map(|polls| to_steal(20, 100, polls * SLICE, SLICE));
        assert_eq!(stolen, [0, 0, 3, 20]);
    }

    #[test]
    fn a_deadline_is_left_to_a_busy_worker_only_if_that_is_watched_closely() {
        let rounds = [5, STUCK, STUCK_ON_WAKING, Nanos::MAX];
        assert_eq!(rounds.map(|round| alarm(10, round, || 0)), [5, STUCK, 10, 10]);
    }

    #[test]
    fn only_a_trickle_of_work_that_has_kept_its_word_is_watched_loosely() {
        let times = [(0, false), (0, true), (SLICE, false)].map(|it| time_to_check_in(it.0, it.1));
        assert_eq!(times, [STUCK_ON_WAKING, STUCK, STUCK]);
    }
}
