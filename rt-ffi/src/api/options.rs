//! A runtime's settings

use std::time::Duration;

use rt_core::Builder;

use super::diagnostics::{ReportFn, report};
use crate::boundary::error::{Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Opaque, Text};
use crate::host::no_wait::without_waits;
use crate::runtime::threads;

/// Tasks run on worker threads that the runtime starts.
pub const RT_FLAVOR_MULTI_THREAD: u32 = 0;
/// Tasks run on the host's threads: inside `rt_runtime_tick`, and inside calls that wait.
///
/// A wait for one of the runtime's tasks, timers or sockets runs it, on any thread. Any other wait
/// runs the newest such runtime that the calling thread made. A timeout of 0 runs nothing.
pub const RT_FLAVOR_CURRENT_THREAD: u32 = 1;

const DEFAULT_STACK: usize = 8 << 20;
const MIN_STACK: usize = 64 << 10;
const DEFAULT_STALL: Duration = Duration::from_millis(100);
const MAX_WORKERS: u32 = 4096;

/// Is told that the thread which calls it starts or stops.
#[doc(alias = "rt_thread_fn")]
pub type ThreadFn = Option<extern "C" fn(arg: Opaque)>;

/// A runtime's settings. Zero all of it, set `size`, then set what should not have its default.
#[repr(C)]
#[doc(alias = "rt_options")]
pub struct Options {
    /// `sizeof(rt_options)`. A later library accepts the size that this header gives.
    pub size: usize,
    /// An `RT_FLAVOR_` constant.
    pub flavor: u32,
    /// At most 4096. By default `RT_WORKER_THREADS` from the environment, or else one for each CPU
    /// that the process may use. A current-thread runtime has none.
    pub worker_threads: u32,
    /// How many blocking jobs may run at once. By default 512.
    pub max_blocking_threads: usize,
    /// The bytes of stack for each thread, at least 64 KiB. By default 8 MiB.
    pub stack_size: usize,
    /// The name of each thread, in UTF-8. It is copied. By default "rt-worker".
    pub thread_name: Text,
    /// Called once for each poll that holds its thread too long, while that is still stuck, on a
    /// thread that the runtime starts for this. By default none.
    pub on_stall: ReportFn,
    /// Passed to `on_stall`. It must last until shutdown has ended.
    pub stall_arg: Opaque,
    /// How long is too long. By default 100 ms.
    pub stall_threshold_ns: i64,
    /// Called on each thread that the runtime starts for tasks, jobs or `on_stall`, before it runs
    /// any. As in a poll, waits are refused. `rt_runtime_current` may give NULL. By default none.
    pub on_thread_start: ThreadFn,
    /// Like `on_thread_start`, as the last thing that the thread does. Shutdown waits for it.
    pub on_thread_stop: ThreadFn,
    /// Passed to both. It must last until shutdown has ended.
    pub thread_arg: Opaque,
}

impl Options {
    pub(crate) fn builder(&self) -> Result<Builder> {
        let mut builder = match self.flavor {
            RT_FLAVOR_MULTI_THREAD => Builder::new_multi_thread(),
            RT_FLAVOR_CURRENT_THREAD => Builder::new_current_thread(),
            _ => return Err(Invalid::Flavor.into()),
        };
        // This opens the runtime's descriptors now, so that a lack of them fails this call, and the
        // first `rt_runtime_tick` finds nothing to do.
        builder.enable_time();
        let stack = if self.stack_size == 0 { DEFAULT_STACK } else { self.stack_size };
        ensure(self.worker_threads <= MAX_WORKERS, Invalid::Workers)?;
        ensure((MIN_STACK..=usize::MAX / 2).contains(&stack), Invalid::Stack)?;
        builder.thread_stack_size(stack);
        threads::configure(&mut builder);
        let hook = |function: ThreadFn| {
            let arg = self.thread_arg;
            move || function.map_or((), |function| without_waits(|| function(arg)))
        };
        builder
            .on_thread_start(hook(self.on_thread_start))
            .on_thread_stop(hook(self.on_thread_stop));
        if self.worker_threads != 0 {
            builder.worker_threads(self.worker_threads as usize);
        }
        if self.max_blocking_threads != 0 {
            builder.max_blocking_threads(self.max_blocking_threads);
        }
        if let Some(name) = self.thread_name.get()? {
            builder.thread_name(name);
        }
        let threshold =
            match u64::try_from(self.stall_threshold_ns).map_err(|_| Invalid::StallThreshold)? {
                0 => DEFAULT_STALL,
                nanos => Duration::from_nanos(nanos),
            };
        if let Some(hook) = self.on_stall.map(|function| (function, self.stall_arg)) {
            builder.on_stall(threshold, move |stall| {
                // A stall with no task is in the library's own `block_on`, and not in the host's
                // code.
                if let Some(id) = stall.id {
                    let name = stall.name.as_deref();
                    report(hook, id, name, stall.priority, "running", stall.elapsed);
                }
            });
        }
        Ok(builder)
    }
}
