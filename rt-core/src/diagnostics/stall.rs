//! Reports of polls that hold a worker too long, from a thread of their own.

use std::io;
use std::time::{Duration, Instant};

use rt_task::Priority;

use super::names::name_of;
use crate::handle::Handle;
use crate::probes::stall::{Stall, StallHook};
use crate::scheduler::Scheduler;

/// The least time between two looks, whatever the threshold.
const MIN_PERIOD: Duration = Duration::from_micros(250);

/// The poll that a worker was last seen to have started.
#[derive(Clone, Copy)]
struct Sighting {
    polls: u64,
    /// When it was first seen in progress.
    since: Option<Instant>,
    reported: bool,
}

/// Starts the monitor's thread, if the runtime has a hook.
pub(crate) fn start(handle: &Handle) -> io::Result<()> {
    let Some(hook) = handle.scheduler.config.on_stall.clone() else { return Ok(()) };
    let runtime = handle.clone();
    handle.scheduler.pool.start(move || monitor(&runtime.scheduler, &hook))
}

fn monitor(scheduler: &Scheduler, hook: &StallHook) {
    let monitor = scheduler.stall_monitor.as_ref().expect("a hook comes with a monitor");
    let workers = &scheduler.workers;
    let mut seen = vec![Sighting { polls: 0, since: None, reported: false }; workers.len()];
    loop {
        let quiet = |seen: &[Sighting]| {
            let mut all = workers.iter().zip(seen);
            all.all(|(at, seen)| {
                at.counters.polls.get() == seen.polls && at.polling.get().is_none()
            })
        };
        if quiet(&seen) {
            monitor.sleep_if(|| quiet(&seen));
        }
        let mut next_look = hook.threshold / 4;
        for (worker, (state, seen)) in workers.iter().zip(&mut seen).enumerate() {
            // A poll that is reported was in progress both before and after this is read.
            let priority = state.polling.task().map_or(Priority::Normal, |task| task.priority);
            let (now, polling, polls) =
                (Instant::now(), state.polling.get(), state.counters.polls.get());
            if polls != seen.polls || polling.is_none() {
                *seen = Sighting { polls, since: None, reported: false };
            }
            let Some((id, site)) = polling.filter(|_| !seen.reported) else { continue };
            let elapsed = seen.since.map_or(Duration::ZERO, |since| now - since);
            match seen.since {
                Some(_) if elapsed >= hook.threshold => {
                    seen.reported = true;
                    let name = id.and_then(name_of);
                    let stall = Stall { id, name, priority, site, worker, elapsed };
                    rt_task::contain(|| (hook.report)(&stall));
                }
                Some(_) => next_look = next_look.min(hook.threshold - elapsed),
                None => seen.since = Some(Instant::now()),
            }
        }
        if !monitor.pause(next_look.max(MIN_PERIOD)) {
            return;
        }
    }
}
