//! The settings that a running scheduler consults.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::time::Duration;

use super::Scheduler;
use super::thread_token::ThreadToken;
use super::unhandled_panic::UnhandledPanic;
use crate::probes::hooks::HookSettings;
use crate::probes::stall::StallHook;
use crate::reactor::EventLimits;

/// Which scheduler a runtime has.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum RuntimeFlavor {
    /// Tasks run on whichever thread is in the runtime's `block_on`.
    CurrentThread,
    /// Tasks run on worker threads, which share work between them.
    MultiThread,
}

pub(crate) type Hook = Arc<dyn Fn() + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) flavor: RuntimeFlavor,
    pub(crate) workers: usize,
    pub(crate) name: Option<String>,
    /// The most polls between two looks at timers, sockets and the injection queue.
    pub(crate) polls_per_look: Option<u32>,
    pub(crate) io_events: EventLimits,
    pub(crate) start_paused: bool,
    pub(crate) on_park: Option<Hook>,
    pub(crate) on_unpark: Option<Hook>,
    pub(crate) on_stall: Vec<StallHook>,
    pub(crate) seed: Option<u64>,
    pub(crate) diagnosis: Diagnosis,
    pub(crate) unhandled_panic: UnhandledPanic,
    pub(crate) unstable: UnstableConfig,
    /// The thread of a `LocalRuntime`.
    pub(crate) local_to: Option<ThreadToken>,
}

/// The functions by which a seeded run takes dumps. They are pointers so that a program with no
/// seed need not link that code.
#[derive(Clone)]
pub(crate) struct Diagnosis {
    pub(crate) describe: fn(&Scheduler) -> String,
    /// Why `block_on` will never return, if that is so. It is told for how long no task has begun or ended.
    pub(crate) why_stuck: fn(&Scheduler, Duration) -> Option<String>,
}

impl Diagnosis {
    pub(crate) const NONE: Self = Self { describe: |_| String::new(), why_stuck: |_, _| None };
}

/// What only Tokio's unstable API can set.
#[derive(Clone, Default)]
pub(crate) struct UnstableConfig {
    pub(crate) hooks: HookSettings,
    pub(crate) disable_lifo_slot: bool,
    pub(crate) rng_seed: Option<u64>,
    pub(crate) on_work_available: Option<Hook>,
}

/// Calls a user's hook. Its panic is reported by the panic hook, and harms nothing else.
pub(crate) fn run_hook(hook: Option<&Hook>) {
    if let Some(hook) = hook {
        rt_task::contain(&**hook);
    }
}
