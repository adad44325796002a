//! Runtimes

use std::cell::Cell;
use std::error::Error as _;
use std::ffi::c_int;
use std::fs::File;
use std::io::{self, Write};
use std::mem::offset_of;
use std::pin::pin;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use rt_core::driver::{self, Service};
use rt_core::{Handle, RuntimeFlavor};
use rt_task::park::Driving;
use rt_task::spawner::spawn_thread;

use super::options::Options;
use super::status::*;
use crate::block::Shared;
use crate::boundary::{Error, Result, answer, call, create, ensure, quietly};
use crate::census::{self, Alive};
use crate::fiber::affinity::Affinity;
use crate::invalid::Invalid;
use crate::pointer::{Counted, Growing, Opaque, Out};
use crate::sys::{self, Uncancellable};
use crate::timer::Epoch;
use crate::wait::{Home, Timeout, park, title_of};
use crate::{fiber, recycling};

/// A scheduler, with its timers, its sockets and its pool for blocking jobs.
#[doc(alias = "rt_runtime")]
pub struct Runtime {
    pub(crate) core: rt_core::Runtime,
    pub(crate) epoch: Epoch,
    pub(crate) affinity: Affinity,
    /// Shutdown has begun.
    closed: AtomicBool,
    /// A shutdown has timed out, or is still waiting.
    lagging: AtomicBool,
    /// The thread that made the runtime, or else that last ticked it.
    host: AtomicU64,
    /// An event loop drives the runtime, and expects tasks on no other thread.
    hosted: AtomicBool,
    descriptor: OnceLock<File>,
}

/// Tells threads apart, even from ones that have ended. `ThreadId` would allocate on the host's.
pub(crate) fn this_thread() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    thread_local!(static ID: Cell<u64> = const { Cell::new(0) });
    if ID.get() == 0 {
        ID.set(NEXT.fetch_add(1, Relaxed));
    }
    ID.get()
}

impl Runtime {
    #[inline]
    pub(crate) fn home(&self) -> Home {
        Some(self.core.handle().id())
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    /// The runtime's handle, until shutdown begins.
    #[inline]
    pub(crate) fn open_handle(&self) -> Result<&Handle> {
        ensure(!self.is_closed(), RT_E_SHUTDOWN).map(|()| self.core.handle())
    }

    pub(crate) fn is_current_thread(&self) -> bool {
        self.core.handle().runtime_flavor() == RuntimeFlavor::CurrentThread
    }

    /// Whether this thread is to run the runtime's tasks while it waits for something of `home`.
    pub(crate) fn is_driven_for(&self, home: Home) -> bool {
        if !self.is_current_thread() || self.is_closed() {
            return false;
        }
        if self.host.load(Relaxed) == this_thread() || self.affinity.is_here() {
            return home.is_none() || home == self.home();
        }
        home == self.home()
            && !self.hosted.load(Relaxed)
            && !self.core.handle().owns_current_thread()
    }

    /// Leaves the running of tasks to this thread.
    fn adopt(&self) -> Result<()> {
        ensure(self.is_current_thread(), Invalid::MultiThread)?;
        self.open_handle()?;
        ensure(!self.affinity.is_elsewhere(), Invalid::FibersElsewhere)?;
        self.host.store(this_thread(), Relaxed);
        self.hosted.store(true, Relaxed);
        Ok(())
    }

    /// It may follow a cancelled wait, and so is a call of its own (rule 4 of [`fiber::current`]).
    #[inline(never)]
    fn shut_down(&self, mut timeout: Option<Duration>) -> bool {
        let _uncancellable = Uncancellable::new();
        census::exclusively(|| self.closed.store(true, Relaxed));
        self.lagging.store(true, Relaxed);
        if self.affinity.delegate_shutdown() {
            let deadline = timeout.and_then(|limit| Instant::now().checked_add(limit));
            if self.affinity.is_here() || park(pin!(self.affinity.released()), deadline).is_none() {
                return false;
            }
            timeout = deadline.map(|at| at.saturating_duration_since(Instant::now()));
        }
        let ended = self.core.shutdown_within(timeout);
        self.lagging.store(!ended, Relaxed);
        ended
    }
}

/// Runs `run` with `handle` as the current runtime. Entering takes a count, which tasks are spared.
#[inline]
pub(crate) fn inside<R>(handle: &Handle, run: impl FnOnce() -> R) -> R {
    let is_current = driver::with_current(|current, _| current.id() == handle.id());
    let _entered = (is_current != Some(true)).then(|| handle.enter());
    run()
}

/// Whether this thread holds one of `home`'s workers, and so keeps it from ending.
#[inline]
pub(crate) fn is_on_worker(home: Home) -> bool {
    driver::with_current(|current, worker| worker.and(Some(current.id())) == home) == Some(true)
}

/// Leads from a thread's current runtime back to the handle that C has.
struct Owner(OnceLock<Opaque>);

impl Service for Owner {
    fn open(_: &Handle) -> Self {
        Self(OnceLock::new())
    }
}

/// Makes a runtime, which the caller frees. NULL `options` give a multi-thread one with defaults.
///
/// Returns `RT_OK`; `RT_E_INVALID` for a bad option, an unknown size or a bad `RT_WORKER_THREADS`;
/// `RT_E_IO` if the system refuses a thread or a descriptor.
#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_new(options: Growing<Options>, out: Out<*mut Runtime>) -> Status {
    create(out, || {
        let alive = Alive::new();
        let mut builder = options.read(offset_of!(Options, max_blocking_threads))?.builder()?;
        rt_trace::group_by_name(title_of);
        // Static text cannot say which variable is wrong, and the host's code is not at fault.
        let core = builder.build().map_err(|error| {
            if error.kind() == io::ErrorKind::InvalidInput && error.source().is_none() {
                _ = writeln!(io::stderr(), "rt: {error}");
                return Invalid::Environment.into();
            }
            Error::from(error)
        })?;
        let runtime = Shared::new(|| Runtime {
            core,
            epoch: Epoch::new(),
            affinity: Affinity::new(),
            closed: false.into(),
            lagging: false.into(),
            host: this_thread().into(),
            hosted: false.into(),
            descriptor: OnceLock::new(),
        });
        let owner = driver::service::<Owner>(runtime.core.handle());
        owner.0.get_or_init(|| Opaque(runtime.as_ptr().cast()));
        alive.list(runtime.clone());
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
        let (runtime, timeout) = (runtime.share()?, Timeout::new(timeout_ns)?);
        let may_wait = !runtime.core.handle().owns_current_thread();
        ensure(may_wait || timeout.only_looks(), RT_E_WOULD_DEADLOCK)?;
        ensure(timeout.run_blocking(move |limit| runtime.shut_down(limit))?, RT_E_TIMEOUT)
    })
}

/// Shuts the runtime down, waits for that, and frees it. After the wait no poll, job, callback or
/// `drop_state` runs. Other handles, such as tasks and wakers, stay valid until they are freed.
///
/// On the runtime's own threads, or after a shutdown that timed out, it does not wait. The rest then
/// happens in the background, and the tasks and jobs that are still running may use the pointer.
#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_free(runtime: Counted<Runtime>) {
    quietly(|| {
        let runtime = runtime.take()?;
        recycling::stop();
        let may_wait =
            !runtime.lagging.load(Relaxed) && !runtime.core.handle().owns_current_thread();
        let timeout = Timeout((!may_wait).then_some(Duration::ZERO));
        let shared = runtime.clone();
        // A fiber that is cancelled cannot suspend, and has to block.
        let ended = timeout.run_blocking(move |limit| shared.shut_down(limit));
        let ended = ended.unwrap_or_else(|_| runtime.shut_down(timeout.0));
        fiber::thread::trim();
        if ended {
            census::retire(runtime);
            return Ok(());
        }
        // If the OS refuses the thread, the census keeps the runtime for good.
        spawn_thread(thread::Builder::new().name("rt-shutdown".into()), move || {
            if runtime.shut_down(None) {
                census::retire(runtime);
            }
        })?;
        Ok(())
    });
}

/// The runtime whose poll, blocking job or callback this thread is in, or else NULL. The pointer is
/// borrowed: it is valid for as long as that task or job lives.
#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_current() -> *mut Runtime {
    let owner = |handle: &Handle, _| driver::service::<Owner>(handle).0.get().copied();
    quietly(|| Ok(driver::with_current(owner).flatten())).map_or(ptr::null_mut(), |it| it.0.cast())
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
    answer(fd, -1, || {
        let runtime = runtime.get()?;
        runtime.adopt()?;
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
        runtime.adopt()?;
        let _uncancellable = Uncancellable::new();
        ensure(!runtime.affinity.drive(&runtime, || runtime.core.tick()), RT_PENDING)
    })
}
