//! The seam through which a profiler hears of each spawn, wake and poll.

use std::any::Any;
use std::io::{self, Write};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Once, OnceLock};

use rt_task::budget::Wait;
use rt_task::{Id, Label, Ran};

use crate::Handle;
use crate::driver::Service;
use crate::scheduler::Scheduler;
use crate::setting::{setting, yes_or_no};

/// How a poll ended.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum PollEnd {
    /// The task is over.
    Finished,
    /// It waits until it is [woken](Observer::woken).
    Waiting(Wait),
    /// It was woken during the poll, and is back in a queue.
    Queued,
}

impl PollEnd {
    pub(crate) fn of(ran: &Ran) -> Self {
        match ran {
            Ran::Finished => Self::Finished,
            Ran::Waiting(wait) => Self::Waiting(*wait),
            Ran::Again { .. } => Self::Queued,
        }
    }
}

/// Hears of a runtime's tasks while [`set_observing`] is on. Its methods are called on the hottest
/// paths and perhaps under the caller's locks: they must not panic, spawn, wake or block.
///
/// `worker` is the worker that the calling thread holds. Two threads can report for one worker at
/// once, after a `block_in_place`. A task can be woken, and even polled, on another thread before
/// the end of its last poll is reported. On `current_thread` the future of `block_on` appears as a
/// task that was never spawned. Tasks that shutdown drops are not reported.
///
/// The tasks of a `LocalSet` have no worker. They are reported from when the set is first polled
/// inside the runtime, and their polls lie within those of whatever polls the set.
pub trait Observer: Any + Send + Sync {
    /// A new task is about to be queued.
    fn spawned(&self, worker: Option<usize>, task: Label);
    /// A waiting task is about to be queued.
    fn woken(&self, worker: Option<usize>, task: Label);
    /// A task is about to be polled, or dropped because it was aborted.
    fn poll_started(&self, worker: Option<usize>, task: Label);
    /// That poll is over.
    fn poll_ended(&self, worker: Option<usize>, task: Label, end: PollEnd);
    /// A task has a name. This comes during its first poll.
    fn named(&self, worker: Option<usize>, task: Id, name: &str);
    /// The runtime has ended. This comes whether or not observing is on.
    fn close(&self);
}

const OBSERVED: u8 = 1;
const MONITORED: u8 = 2;

/// Who wants to hear of polls. It is one byte, so that a poll that nobody attends costs one load.
pub(crate) struct Attended {
    by: AtomicU8,
    observer: OnceLock<Box<dyn Observer>>,
}

impl Attended {
    pub(crate) fn new(monitored: bool) -> Self {
        Self { by: AtomicU8::new(if monitored { MONITORED } else { 0 }), observer: OnceLock::new() }
    }

    pub(super) fn close(&self) {
        if let Some(observer) = self.observer.get() {
            rt_task::contain(|| observer.close());
        }
    }
}

impl Scheduler {
    #[inline]
    pub(crate) fn is_attended(&self) -> bool {
        self.attended.by.load(Relaxed) != 0
    }

    #[inline]
    pub(crate) fn observe(&self, tell: impl Fn(&dyn Observer)) {
        if self.attended.by.load(Relaxed) & OBSERVED != 0 {
            self.tell_observer(&tell);
        }
    }

    #[cold]
    #[inline(never)]
    fn tell_observer(&self, tell: &dyn Fn(&dyn Observer)) {
        if let Some(observer) = self.attended.observer.get() {
            rt_task::contain(|| tell(&**observer));
        }
    }
}

/// The runtime's observer, opened if this is its first use.
///
/// # Panics
/// If the runtime has one of another type.
pub fn observer<O: Observer + Service>(runtime: &Handle) -> &O {
    let open = || Box::new(O::open(runtime)) as Box<dyn Observer>;
    let observer: &dyn Any = &**runtime.scheduler.attended.observer.get_or_init(open);
    observer.downcast_ref().expect("a runtime has one observer, of another type")
}

/// Starts or stops the calls to the runtime's [`observer`]. A few may still come after a stop.
pub fn set_observing(runtime: &Handle, observing: bool) {
    let by = &runtime.scheduler.attended.by;
    if observing {
        by.fetch_or(OBSERVED, Relaxed)
    } else {
        by.fetch_and(!OBSERVED, Relaxed)
    };
}

static ON_BUILD: OnceLock<fn(&Handle)> = OnceLock::new();

/// Has `hook` called for each runtime that this process builds from now on, before it runs a task.
/// Only the first call has an effect.
pub fn on_every_build(hook: fn(&Handle)) {
    ON_BUILD.get_or_init(|| hook);
}

pub(crate) fn announce(runtime: &Handle) {
    static WARNING: Once = Once::new();
    match ON_BUILD.get() {
        Some(hook) => rt_task::contain(|| hook(runtime)),
        None => WARNING.call_once(warn_of_unread_variables),
    }
}

/// rt-trace reads these from its hook, so with no hook nothing else would say why there is no report.
fn warn_of_unread_variables() {
    for name in ["RT_PROFILE", "RT_TRACE"] {
        if setting(name).is_some_and(|value| yes_or_no(&value) != Some(false)) {
            let reason = "was built without the `trace` feature, or is set-user-ID";
            let _ = writeln!(io::stderr(), "rt: {name} is set, but this program {reason}");
        }
    }
}
