//! Reports of polls that hold a worker too long, from a thread of their own.

#![forbid(unsafe_code)]

use std::ffi::OsStr;
use std::io::{self, Write};
use std::sync::Once;
use std::sync::mpsc::{self, SyncSender};
use std::time::{Duration, Instant};

use rt_task::Priority;

use super::names::name_of;
use crate::handle::Handle;
use crate::probes::stall::{Stall, StallHook};
use crate::scheduler::Scheduler;
use crate::setting::{setting, yes_or_no};
use crate::stack::Stack;
use crate::stack::sys::OsThread;

/// The threshold if `RT_STALL` only says yes.
const DEFAULT_THRESHOLD: Duration = Duration::from_millis(50);
/// How long the monitor waits for a thread to give its stack.
const PATIENCE: Duration = Duration::from_millis(100);
/// How many reports may wait to be printed. More are dropped.
const BACKLOG: usize = 1024;
/// The least time between two looks, whatever the threshold.
const MIN_PERIOD: Duration = Duration::from_micros(250);

/// The poll that a worker was last seen to have started.
#[derive(Clone, Copy)]
struct Sighting {
    polls: u64,
    /// When it was first seen in progress.
    since: Option<Instant>,
    /// How many of the hooks have been told of it.
    reported: usize,
}

/// The hook that `RT_STALL` asks for. A bad value is one line on stderr, and the program runs on.
pub(crate) fn from_environment() -> Option<StallHook> {
    static WARNING: Once = Once::new();
    let value = setting("RT_STALL")?;
    let warn = || {
        let advice = "set it to a time such as 50ms or 1.5s";
        _ = writeln!(
            io::stderr(),
            "rt: RT_STALL is {value:?}, so there are no stall reports: {advice}"
        );
    };
    let threshold = match yes_or_no(&value) {
        Some(yes) => yes.then_some(DEFAULT_THRESHOLD)?,
        None => parse_time(&value).ok_or_else(|| WARNING.call_once(warn)).ok()?,
    };
    Some(StallHook { threshold, report: None })
}

fn parse_time(text: &OsStr) -> Option<Duration> {
    humantime::parse_duration(&text.to_str()?.to_lowercase().replace('μ', "µ")).ok()
}

/// Starts the monitor's thread, if the runtime has a hook.
pub(crate) fn start(handle: &Handle) -> io::Result<()> {
    let (mut hooks, pool) = (handle.scheduler.config.on_stall.clone(), &handle.scheduler.pool);
    if hooks.is_empty() {
        return Ok(());
    }
    hooks.sort_by_key(|hook| hook.threshold);
    // Looking symbols up takes long enough for the monitor to miss a stall.
    let (printer, reports) = mpsc::sync_channel(BACKLOG);
    if hooks.iter().any(|hook| hook.report.is_none()) {
        pool.start(move || _ = reports.into_iter().fold(None, print))?;
    }
    let runtime = handle.clone();
    pool.start(move || monitor(&runtime.scheduler, &hooks, &printer))
}

type Report = (Stall, Option<Stack>);

/// Returns the stack, which keeps the symbols loaded for the next.
fn print(previous: Option<Stack>, (stall, stack): Report) -> Option<Stack> {
    let frames = stack.as_ref().filter(|stack| !stack.frames().is_empty());
    let frames = frames.map(|stack| format!("{stack:4}\n")).unwrap_or_default();
    _ = io::stderr().write_all(format!("rt: {stall}\n{frames}").as_bytes());
    stack.or(previous)
}

/// `hooks` are in the order of their thresholds.
fn monitor(scheduler: &Scheduler, hooks: &[StallHook], printer: &SyncSender<Report>) {
    let monitor = scheduler.stall_monitor.as_ref().expect("a hook comes with a monitor");
    let workers = &scheduler.workers;
    let mut seen = vec![Sighting { polls: 0, since: None, reported: 0 }; workers.len()];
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
        let mut next_look = hooks[0].threshold / 4;
        for (worker, (state, seen)) in workers.iter().zip(&mut seen).enumerate() {
            // A poll that is reported was in progress both before and after this is read.
            let priority = state.polling.task().map_or(Priority::Normal, |task| task.priority);
            let (now, polling, polls) =
                (Instant::now(), state.polling.get(), state.counters.polls.get());
            if polls != seen.polls || polling.is_none() {
                *seen = Sighting { polls, since: None, reported: 0 };
            }
            let Some(((id, site), hook)) = polling.zip(hooks.get(seen.reported)) else { continue };
            let elapsed = seen.since.map_or(Duration::ZERO, |since| now - since);
            match seen.since {
                Some(_) if elapsed >= hook.threshold => {
                    seen.reported += 1;
                    let name = id.and_then(name_of);
                    let (site, spawn_site) = (site.location(), site);
                    let stall = Stall { id, name, priority, site, worker, elapsed, spawn_site };
                    if let Some(report) = &hook.report {
                        rt_task::contain(|| report(&stall));
                    } else {
                        let stack = Stack::of_thread(OsThread(state.polling.thread()), PATIENCE);
                        let stack = stack.filter(|_| state.counters.polls.get() == polls);
                        _ = printer.try_send((stall, stack));
                    }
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
