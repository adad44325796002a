//! Runtimes

use std::error::Error as _;
use std::ffi::c_int;
use std::io::{self, Write};
use std::mem::offset_of;
use std::pin::pin;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use rt_core::Handle;
use rt_core::driver::{self, Service};
use rt_task::park::Driving;
use rt_task::spawner::spawn_thread;

use super::options::Options;
use crate::boundary::entry::{call, call_or_default, call_with_out, create};
use crate::boundary::error::{Error, ensure};
use crate::boundary::fork::LiveRuntime;
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, Opaque, Out, VersionedIn};
use crate::boundary::status::*;
use crate::memory::block::CachedArc;
use crate::memory::recycling;
use crate::runtime::{Runtime, registry};
use crate::sys::Uncancellable;
use crate::wait::timeout::{WaitTimeout, park, title_of};
use crate::{fiber, sys};

/// Returns whether every thread has ended. It may follow a cancelled wait, and so must not be
/// inlined (rule 4 of [`crate::host::current_fiber`]).
#[inline(never)]
fn shut_down(runtime: &Runtime, mut timeout: Option<Duration>) -> bool {
    let _uncancellable = Uncancellable::new();
    registry::exclusively(|| runtime.closed.store(true, Relaxed));
    runtime.shutdown_pending.store(true, Relaxed);
    if runtime.affinity.delegate_shutdown() {
        let deadline = timeout.and_then(|limit| Instant::now().checked_add(limit));
        if runtime.affinity.is_here() || park(pin!(runtime.affinity.released()), deadline).is_none()
        {
            return false;
        }
        timeout = deadline.map(|at| at.saturating_duration_since(Instant::now()));
    }
    let ended = runtime.core.shutdown_within(timeout);
    runtime.shutdown_pending.store(!ended, Relaxed);
    ended
}

/// The `rt_runtime *` of a runtime, stored in that runtime for `rt_runtime_current`.
struct RuntimePointer(OnceLock<Opaque>);

impl Service for RuntimePointer {
    fn open(_: &Handle) -> Self {
        Self(OnceLock::new())
    }
}

/// Makes a runtime, which the caller frees. NULL `options` give a multi-thread one with defaults.
///
/// Returns `RT_OK`; `RT_E_INVALID` for a bad option, an unknown size or a bad `RT_WORKER_THREADS`;
/// `RT_E_IO` if the system refuses a thread or a descriptor.
#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_new(options: VersionedIn<Options>, out: Out<*mut Runtime>) -> Status {
    create(out, || {
        let alive = LiveRuntime::new();
        let mut builder = options.read(offset_of!(Options, max_blocking_threads))?.builder()?;
        rt_trace::group_by_name(title_of);
        // `rt_last_error` gives static text, which cannot name the variable that is wrong.
        let core = builder.build().map_err(|error| {
            if error.kind() == io::ErrorKind::InvalidInput && error.source().is_none() {
                _ = writeln!(io::stderr(), "rt: {error}");
                return Invalid::Environment.into();
            }
            Error::from(error)
        })?;
        let runtime = CachedArc::new(|| Runtime::new(core));
        let pointer = driver::service::<RuntimePointer>(runtime.core.handle());
        pointer.0.get_or_init(|| Opaque(runtime.as_ptr().cast()));
        registry::insert(runtime.clone(), alive);
        Ok(runtime.into_raw())
    })
}

/// Refuses new tasks, cancels unfinished tasks and the blocking jobs that wait for the cap, and
/// waits for running polls and the other jobs. Those jobs' timers fire for one more second, and then
/// give `RT_E_SHUTDOWN`. A timeout of 0 begins this without waiting. The handle stays the caller's.
///
/// Returns `RT_OK` once every thread has ended; `RT_E_TIMEOUT`, after which it may be called again;
/// `RT_E_WOULD_DEADLOCK`, having done nothing, inside a poll or one of the runtime's own jobs.
#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_shutdown(runtime: Counted<Runtime>, timeout_ns: i64) -> Status {
    call(|| {
        let (runtime, timeout) = (runtime.share()?, WaitTimeout::new(timeout_ns)?);
        let may_wait = !runtime.core.handle().owns_current_thread();
        ensure(may_wait || timeout.is_zero(), RT_E_WOULD_DEADLOCK)?;
        ensure(timeout.run_blocking(move |limit| shut_down(&runtime, limit))?, RT_E_TIMEOUT)
    })
}

/// Shuts the runtime down, waits for that, and frees it. After the wait no poll, job, callback or
/// `drop_state` runs. Other handles, such as tasks and wakers, stay valid until they are freed.
///
/// On the runtime's own threads, or after a shutdown that timed out, it does not wait. The rest then
/// happens in the background, and the tasks and jobs that are still running may use the pointer.
#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_free(runtime: Counted<Runtime>) {
    call_or_default(|| {
        let runtime = runtime.take()?;
        recycling::stop();
        let may_wait =
            !runtime.shutdown_pending.load(Relaxed) && !runtime.core.handle().owns_current_thread();
        let timeout = WaitTimeout((!may_wait).then_some(Duration::ZERO));
        let shared = runtime.clone();
        // A fiber that is cancelled cannot suspend, and has to block.
        let ended = timeout.run_blocking(move |limit| shut_down(&shared, limit));
        let ended = ended.unwrap_or_else(|_| shut_down(&runtime, timeout.0));
        fiber::thread::trim();
        if ended {
            registry::remove(runtime);
            return Ok(());
        }
        // If the OS refuses the thread, the registry keeps the runtime for good.
        spawn_thread(thread::Builder::new().name("rt-shutdown".into()), move || {
            if shut_down(&runtime, None) {
                registry::remove(runtime);
            }
        })?;
        Ok(())
    });
}

/// The runtime whose poll, blocking job or callback this thread is in, or else NULL. The pointer is
/// borrowed: it is valid for as long as that task or job lives.
#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_current() -> *mut Runtime {
    let pointer = |handle: &Handle, _| driver::service::<RuntimePointer>(handle).0.get().copied();
    call_or_default(|| Ok(driver::with_current(pointer).flatten()))
        .map_or(ptr::null_mut(), |it| it.0.cast())
}

/// Gives a descriptor that is readable whenever a current-thread runtime needs `rt_runtime_tick`.
/// It belongs to the runtime: only watch it, and stop before `rt_runtime_free`.
///
/// After this call or a tick, tasks run only on the thread that made the latest of them. A wait on
/// any other thread leaves the runtime to that one.
///
/// Returns `RT_OK`; `RT_E_SHUTDOWN`; `RT_E_IO`; `RT_E_INVALID` for a multi-thread runtime, or one that
/// has started fibers on another thread.
#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_fd(runtime: Counted<Runtime>, fd: Out<c_int>) -> Status {
    call_with_out(fd, -1, || {
        let runtime = runtime.get()?;
        runtime.attach_event_loop()?;
        if let Some(descriptor) = runtime.descriptor.get() {
            return Ok(sys::number_of(descriptor));
        }
        let descriptor = sys::descriptor_of(&runtime.core)?;
        Ok(sys::number_of(runtime.descriptor.get_or_init(|| descriptor)))
    })
}

/// Runs a bounded batch of a current-thread runtime's tasks, timers and sockets, without waiting.
///
/// Returns `RT_OK`; `RT_PENDING` if more is ready, and the descriptor then stays readable;
/// `RT_E_INVALID` as for `rt_runtime_fd`; `RT_E_SHUTDOWN`; `RT_E_WOULD_DEADLOCK` inside a poll.
#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_tick(runtime: Counted<Runtime>) -> Status {
    call(|| {
        // A task may free the handle.
        let runtime = runtime.share()?;
        ensure(!Driving::is_active(), RT_E_WOULD_DEADLOCK)?;
        runtime.attach_event_loop()?;
        let _uncancellable = Uncancellable::new();
        ensure(!runtime.affinity.drive(&runtime, || runtime.core.tick()), RT_PENDING)
    })
}
