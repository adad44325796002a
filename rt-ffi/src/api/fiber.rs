//! Fibers, and the waits that need no op

use std::future::pending;

use super::task::{PlainFn, SpawnOptions, start};
use crate::boundary::entry::call;
use crate::boundary::error::{Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, Opaque, Out, VersionedIn};
use crate::boundary::status::*;
use crate::fiber::task::FiberTask;
use crate::host::current_fiber;
use crate::op::join::JoinableTask;
use crate::runtime::Runtime;
use crate::wait::timeout::WaitTimeout;

/// Starts a fiber: a task that calls `run(arg)` on a stack of its own. There, every call that waits
/// suspends the fiber and holds no thread. Any other call that blocks holds up its thread's tasks.
///
/// After an abort or a shutdown, its present wait and every later one give `RT_E_CANCELLED`, unless
/// their timeout is 0. It must then clean up and return, and its join gives `RT_E_CANCELLED`. One
/// that has not started never does, and its `arg` goes to the options' `drop_arg`. Nothing frees a value
/// that is not taken. No `longjmp`, `pthread_exit` or exception may leave `run`.
///
/// Once started it stays on its thread, and a wait that succeeds keeps its `errno`. It shares other
/// thread-local data with that thread's fibers, so it must not wait while it holds a pthread mutex.
/// While a current-thread runtime has started fibers, only their thread runs it, and they are
/// cancelled if that thread ends. If another thread shuts the runtime down while theirs is in no
/// wait or tick, they clean up on that other thread.
///
/// Unlike a thread's wait, a fiber's does not run another current-thread runtime.
///
/// A stack overflow ends the process with a message. For that, the first call installs a handler
/// for `SIGSEGV`, which passes other faults on to the handler that it found. If the system refuses
/// the stack, the join gives `RT_E_FAILED`, and the cause is on stderr.
///
/// `options` may be NULL, and `out` is as for `rt_spawn`. Returns `RT_OK`; `RT_E_SHUTDOWN`;
/// `RT_E_INVALID` for a bad option; `RT_E_IO` if the process has no key left for thread-specific data.
#[unsafe(no_mangle)]
pub extern "C" fn rt_spawn_fiber(
    runtime: Counted<Runtime>,
    options: VersionedIn<SpawnOptions>,
    run: PlainFn,
    arg: Opaque,
    out: Out<*mut JoinableTask>,
) -> Status {
    start(&runtime, out, |runtime, handle_out| {
        let (options, run) = (SpawnOptions::read(&options)?, run.ok_or(Invalid::NullFunction)?);
        let (builder, name) = (options.builder()?, options.name.get()?);
        let stack_size = FiberTask::prepare(options.stack_size)?;
        let _site = options.site(run as usize);
        // SAFETY: the next line spawns it on that runtime, or drops it.
        let task =
            unsafe { FiberTask::new(runtime, name, stack_size, (run, arg), options.drop_arg) };
        let spawned = builder.try_spawn_on(task, runtime.core.handle(), |it| handle_out.store(it));
        spawned.map_err(|refused| {
            refused.disown_arg();
            RT_E_SHUTDOWN.into()
        })
    })
}

#[inline(always)]
fn yield_now() -> Result<()> {
    match current_fiber::get() {
        Some(fiber) => fiber.yield_now(),
        None => WaitTimeout::new(RT_FOREVER).map(|_| std::thread::yield_now()),
    }
}

/// Lets the other tasks have a turn before a fiber goes on. On a thread or in a job it is
/// `sched_yield`.
///
/// Returns `RT_OK`; `RT_E_CANCELLED` in a fiber; `RT_E_WOULD_DEADLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_yield() -> Status {
    call(yield_now)
}

/// Waits for `duration_ns`, never less, in a fiber, in a job or on a thread. 0 is `rt_yield`.
///
/// Returns `RT_OK`; `RT_E_CANCELLED` in a fiber; `RT_E_WOULD_DEADLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_sleep_wait(duration_ns: i64) -> Status {
    call(|| {
        if duration_ns == 0 {
            return yield_now();
        }
        let slept = WaitTimeout::new(duration_ns)?.block_on(None, pending());
        slept.or_else(|end| ensure(end.status() == RT_E_TIMEOUT, end))
    })
}
