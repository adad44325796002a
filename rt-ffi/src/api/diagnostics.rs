//! Metrics, dumps and stall reports

use std::ffi::{CString, c_char};
use std::time::Duration;

use rt_core::{Id, Priority, RuntimeMetrics};

use super::task::priority_in_c;
use crate::boundary::entry::{call, call_or_default, create};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, Opaque, Out, OwnedText, VersionedOut};
use crate::boundary::status::Status;
use crate::host::no_wait::without_waits;
use crate::runtime::Runtime;
use crate::wait::timeout::WaitTimeout;

/// A runtime's counters. Those of its workers are added up.
#[repr(C)]
#[doc(alias = "rt_metrics")]
pub struct Metrics {
    /// The caller sets this to `sizeof(rt_metrics)`. A later library accepts this header's size.
    pub size: usize,
    /// Worker threads, or 1 for a current-thread runtime.
    pub workers: u64,
    /// Tasks that have not ended.
    pub alive_tasks: u64,
    /// Tasks spawned so far.
    pub spawned_tasks: u64,
    /// Tasks that are ready to run, and wait for a worker.
    pub queued_tasks: u64,
    /// Polls started so far.
    pub polls: u64,
    /// The time spent running tasks.
    pub busy_ns: u64,
    /// How often a worker has gone to sleep.
    pub parks: u64,
    /// Tasks that an idle worker took from a busy one.
    pub steals: u64,
    /// Tasks that were taken from behind a long poll. If this grows, some poll blocks its thread.
    pub rescues: u64,
    /// How often a task whose ops were always ready was made to give others a turn.
    pub budget_yields: u64,
    /// Timers that are being waited for.
    pub timers: u64,
    /// Threads in the blocking pool.
    pub blocking_threads: u64,
    /// Those of them that have no job.
    pub idle_blocking_threads: u64,
    /// Blocking jobs that have not started.
    pub queued_blocking_jobs: u64,
    /// `queued_tasks`, by `RT_PRIORITY_` constant. That at `RT_PRIORITY_INHERIT` is 0.
    pub queued_tasks_by_priority: [u64; 4],
    /// `busy_ns` likewise, as of each worker's last look at timers and sockets.
    pub busy_ns_by_priority: [u64; 4],
}

/// A task or a blocking job in a report. It and its strings are valid during the call.
#[repr(C)]
#[doc(alias = "rt_task_info")]
pub struct TaskInfo {
    /// As `rt_task_id` gives it.
    pub id: u64,
    /// The name that it was spawned with, or else "".
    pub name: *const c_char,
    /// What it is doing, in English: "running", "blocking job", or "waiting: " and what for.
    pub state: *const c_char,
    /// In a stall report, how long the poll has lasted. For a waiting task, the time since it first
    /// waited, to the millisecond. Otherwise 0.
    pub age_ns: i64,
    /// An `RT_PRIORITY_` constant.
    pub priority: u32,
}

/// Receives a report on one task. It must not block.
#[doc(alias = "rt_report_fn")]
pub type ReportFn = Option<extern "C" fn(arg: Opaque, task: *const TaskInfo)>;

/// Text that has no NUL, as C's own names and our messages have none.
pub(crate) fn c_text(text: impl Into<Vec<u8>>) -> CString {
    CString::new(text).unwrap_or_default()
}

/// A function and its argument.
type Reporter = (extern "C" fn(Opaque, *const TaskInfo), Opaque);

pub(crate) fn report(
    (function, arg): Reporter,
    id: Id,
    name: Option<&str>,
    priority: Priority,
    state: &str,
    age: Duration,
) {
    let (name, state) = (c_text(name.unwrap_or_default()), c_text(state));
    let (age_ns, priority) = (age.as_nanos() as i64, priority_in_c(priority));
    let info =
        TaskInfo { id: id.as_u64(), name: name.as_ptr(), state: state.as_ptr(), age_ns, priority };
    without_waits(|| function(arg, &info));
}

/// Reads a runtime's counters into `metrics`, whose `size` must be set.
///
/// Returns `RT_OK`, or `RT_E_INVALID`, leaving `metrics` as it was, for an unknown size.
#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_metrics(
    runtime: Counted<Runtime>,
    metrics: VersionedOut<Metrics>,
) -> Status {
    call(|| {
        let all = runtime.get()?.core.handle().metrics();
        let sum = |read: fn(&RuntimeMetrics, usize) -> u64| -> u64 {
            (0..all.num_workers()).map(|worker| read(&all, worker)).sum()
        };
        let by_priority = |read: fn(&RuntimeMetrics, Priority) -> u64| {
            let mut counts = [0; 4];
            for priority in Priority::ALL {
                counts[priority_in_c(priority) as usize] = read(&all, priority);
            }
            counts
        };
        metrics.write(|size| Metrics {
            size,
            workers: all.num_workers() as u64,
            alive_tasks: all.num_alive_tasks() as u64,
            spawned_tasks: all.spawned_tasks_count(),
            queued_tasks: all.global_queue_depth() as u64
                + sum(|all, worker| all.worker_local_queue_depth(worker) as u64),
            polls: sum(RuntimeMetrics::worker_poll_count),
            busy_ns: sum(|all, worker| all.worker_total_busy_duration(worker).as_nanos() as u64),
            parks: sum(RuntimeMetrics::worker_park_count),
            steals: sum(RuntimeMetrics::worker_steal_count),
            rescues: sum(RuntimeMetrics::worker_rescue_count),
            budget_yields: all.budget_forced_yield_count(),
            timers: all.num_timers() as u64,
            blocking_threads: all.num_blocking_threads() as u64,
            idle_blocking_threads: all.num_idle_blocking_threads() as u64,
            queued_blocking_jobs: all.blocking_queue_depth() as u64,
            queued_tasks_by_priority: by_priority(|all, it| all.priority_queue_depth(it) as u64),
            busy_ns_by_priority: by_priority(|all, it| {
                all.priority_busy_duration(it).as_nanos() as u64
            }),
        })
    })
}

/// Calls `visit`, inside this call, for each waiting task, oldest first, and then for each running
/// task and blocking job. Tasks that are only queued are left out. Returns `RT_OK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_visit(
    runtime: Counted<Runtime>,
    visit: ReportFn,
    arg: Opaque,
) -> Status {
    call(|| {
        let visit = (visit.ok_or(Invalid::NullFunction)?, arg);
        for task in rt_core::driver::list_tasks(runtime.get()?.core.handle()).tasks() {
            let (name, state) = (task.name.as_deref(), task.state.to_string());
            report(visit, task.id, name, task.priority, &state, task.age.unwrap_or_default());
        }
        Ok(())
    })
}

/// Describes what the tasks are doing: any deadlock, and then each group of tasks that are alike, with
/// its size, its function, its oldest task and what that waits for. A fiber, and a poll that is stuck, show
/// their stacks. No task's `poll` is called. After a shutdown that timed out, this tells what holds it up.
///
/// It may take a second to read a large program's symbols. The caller frees `*text` with `rt_text_free`.
///
/// Returns `RT_OK`, or in a fiber `RT_E_CANCELLED`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_dump(runtime: Counted<Runtime>, text: Out<*mut c_char>) -> Status {
    create(text, || {
        let handle = runtime.get()?.core.handle().clone();
        let dump = WaitTimeout(None).run_blocking(move |_| format!("{}\n", handle.dump()))?;
        Ok(c_text(dump).into_raw())
    })
}

/// Frees text that this library made, and whose length has not been changed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_text_free(text: OwnedText) {
    call_or_default(|| text.take().map(drop));
}
