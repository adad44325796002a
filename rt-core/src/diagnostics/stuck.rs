//! Whether a seeded run that is still busy will ever end.

#![forbid(unsafe_code)]

use std::time::Duration;

use rt_task::budget::Wait;

use super::dump::{Dump, TaskDump, TaskState};
use crate::scheduler::Scheduler;
use crate::scheduler::config::Diagnosis;

/// How long a run may go on with only *tickers*, the tasks that loop on timers. One of them may yet
/// end the wait, as after counting to a hundred, so this is longer than a test should take.
const TICKING: Duration = Duration::from_secs(20);

pub(crate) const DIAGNOSIS: Diagnosis =
    Diagnosis { describe: |scheduler| scheduler.dump().to_string(), why_stuck };

/// Why `block_on` will never return, if that is so. No task has begun or ended for `steady`.
fn why_stuck(scheduler: &Scheduler, steady: Duration) -> Option<String> {
    let listing = scheduler.list_tasks();
    if steady >= TICKING && only_tickers_run(&listing) {
        return Some(format!(
            "only tasks that loop on timers have run for {TICKING:?}, and the future of `block_on` \
             still waits\n{}",
            scheduler.dump()
        ));
    }
    // A dump polls the tasks, which would make a healthy run depend on real time. So one is taken
    // only if some task has waited long for a lock.
    let is_locked_out = |task: &TaskDump| {
        task.has_wait(Wait::Lock)
            && task.waited.is_some_and(|waited| waited >= Duration::from_secs(1))
    };
    let dump = listing.everything().any(is_locked_out).then(|| scheduler.dump())?;
    dump.block_on_is_stuck().then(|| format!("the future of `block_on` waits for ever\n{dump}"))
}

/// Whether each task either waits for a timer and has lately run, or has long waited for something else.
fn only_tickers_run(listing: &Dump) -> bool {
    let is_asleep = |task: &TaskDump| task.waited.is_some_and(|waited| waited >= TICKING);
    let fits = |task: &TaskDump| {
        matches!(task.state, TaskState::Waiting(_))
            && !task.has_wait(Wait::Blocking)
            && task.has_wait(Wait::Timer) != is_asleep(task)
    };
    listing.tasks().len() == listing.pending()
        && listing.block_ons().iter().any(is_asleep)
        && listing.everything().all(fits)
}
