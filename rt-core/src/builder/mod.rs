//! A runtime's settings.

#![forbid(unsafe_code)]

mod start;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use rt_task::Contained;

use self::start::default_workers;
use crate::diagnostics::stuck;
use crate::local_runtime::{LocalOptions, LocalRuntime};
use crate::probes::stall::{Stall, StallHook};
use crate::reactor::EventLimits;
use crate::runtime::Runtime;
use crate::scheduler::config::{Config, Diagnosis, Hook, RuntimeFlavor, UnstableConfig};
use crate::scheduler::thread_token::ThreadToken;
use crate::scheduler::unhandled_panic::UnhandledPanic;

/// Each poller allocates room for its limit on events, so a larger one counts as this.
const MAX_EVENTS: usize = 1 << 16;

type AroundSpawn = Arc<dyn Fn(&mut dyn FnMut()) + Send + Sync>;

/// Builds a [`Runtime`].
///
/// Timers and sockets need no enabling: they open on first use, so a library cannot fail because its
/// application forgot a flag.
///
/// [`Builder::new`] builds a task instead.
pub struct Builder {
    /// See [`keep_internal`](crate::driver::keep_internal).
    pub(crate) is_internal: bool,
    pub(crate) config: Config,
    workers: Option<usize>,
    global_queue_interval: Option<u32>,
    event_interval: Option<u32>,
    open_io: bool,
    open_time: bool,
    max_blocking_threads: usize,
    keep_alive: Duration,
    thread_name: Option<Arc<dyn Fn() -> String + Send + Sync>>,
    stack_size: Option<usize>,
    on_start: Option<Hook>,
    on_stop: Option<Hook>,
    around_spawn: Option<AroundSpawn>,
    around_jobs: Option<AroundSpawn>,
}

#[track_caller]
pub(crate) fn positive<N: Default + PartialEq>(setting: &str, value: N) -> N {
    assert!(value != N::default(), "`{setting}` cannot be 0: pass 1 or more, or leave it unset");
    value
}

/// Hooks are dropped together, on whichever thread lets go of the runtime last. So each is
/// [`Contained`].
pub(crate) fn hook(f: impl Fn() + Send + Sync + 'static) -> Option<Hook> {
    let f = Contained::new(f);
    Some(Arc::new(move || (*f)()))
}

impl Builder {
    /// A runtime whose tasks run on the thread that is in its `block_on`.
    pub fn new_current_thread() -> Self {
        Self::with_flavor(RuntimeFlavor::CurrentThread)
    }

    /// A runtime whose tasks run on worker threads.
    pub fn new_multi_thread() -> Self {
        Self::with_flavor(RuntimeFlavor::MultiThread)
    }

    fn with_flavor(flavor: RuntimeFlavor) -> Self {
        Self {
            config: Config {
                flavor,
                workers: 1,
                name: None,
                polls_per_look: None,
                io_events: EventLimits { idle: 1024, busy: None },
                start_paused: false,
                on_park: None,
                on_unpark: None,
                on_stall: Vec::new(),
                seed: None,
                diagnosis: Diagnosis::NONE,
                unhandled_panic: UnhandledPanic::Ignore,
                unstable: UnstableConfig::default(),
                local_to: None,
            },
            is_internal: false,
            workers: None,
            global_queue_interval: None,
            event_interval: None,
            open_io: false,
            open_time: false,
            max_blocking_threads: 512,
            keep_alive: Duration::from_secs(10),
            thread_name: None,
            stack_size: None,
            on_start: None,
            on_stop: None,
            around_spawn: None,
            around_jobs: None,
        }
    }

    /// The number of workers of a `multi_thread` runtime.
    ///
    /// The default is `RT_WORKER_THREADS` or, if that is unset, `TOKIO_WORKER_THREADS`. With neither
    /// it is the number of CPUs that the process may use, given its affinity and cgroup quota.
    ///
    /// # Panics
    /// If `val` is 0.
    #[track_caller]
    pub fn worker_threads(&mut self, val: usize) -> &mut Self {
        self.workers = Some(positive("worker_threads", val));
        self
    }

    /// The most threads that the blocking pool starts, 512 by default. Further jobs queue.
    ///
    /// # Panics
    /// If `val` is 0.
    #[track_caller]
    pub fn max_blocking_threads(&mut self, val: usize) -> &mut Self {
        self.max_blocking_threads = positive("max_blocking_threads", val);
        self
    }

    /// How long an idle thread of the blocking pool lives, 10 seconds by default.
    pub fn thread_keep_alive(&mut self, duration: Duration) -> &mut Self {
        self.keep_alive = duration;
        self
    }

    /// Names the runtime, for [`Handle::name`](crate::Handle::name).
    ///
    /// # Panics
    /// If the name is empty or only whitespace.
    #[track_caller]
    pub fn name(&mut self, val: impl Into<String>) -> &mut Self {
        let name = val.into();
        assert!(!name.trim().is_empty(), "a runtime's name cannot be empty: leave it unset");
        self.config.name = Some(name);
        self
    }

    /// The name of every thread that the runtime starts, `rt-worker` by default.
    pub fn thread_name(&mut self, val: impl Into<String>) -> &mut Self {
        let name = val.into();
        self.thread_name_fn(move || name.clone())
    }

    /// Names each thread that the runtime starts by calling `f`.
    pub fn thread_name_fn<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn() -> String + Send + Sync + 'static,
    {
        let f = Contained::new(f);
        self.thread_name = Some(Arc::new(move || (*f)()));
        self
    }

    /// The stack size, in bytes, of the runtime's threads. The default is `RUST_MIN_STACK` if that
    /// is set, and otherwise 8 MiB.
    pub fn thread_stack_size(&mut self, val: usize) -> &mut Self {
        self.stack_size = Some(val);
        self
    }

    /// Calls `f` on each worker or blocking thread, inside the runtime, before it does any work.
    pub fn on_thread_start<F: Fn() + Send + Sync + 'static>(&mut self, f: F) -> &mut Self {
        self.on_start = hook(f);
        self
    }

    /// Calls `f` on each worker or blocking thread, inside the runtime, before it ends.
    pub fn on_thread_stop<F: Fn() + Send + Sync + 'static>(&mut self, f: F) -> &mut Self {
        self.on_stop = hook(f);
        self
    }

    /// Wraps the creation of each thread, on the thread that creates it, to set what the new one
    /// inherits, such as its signal mask. `f` must call its argument, and not use the runtime.
    pub fn around_thread_spawn<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn(&mut dyn FnMut()) + Send + Sync + 'static,
    {
        let f = Contained::new(f);
        self.around_spawn = Some(Arc::new(move |spawn| f(spawn)));
        self
    }

    /// Wraps each run of blocking jobs on a thread. A thread may run both jobs and a worker, so
    /// this is the place to set what only jobs need, such as a signal mask. `f` must call its
    /// argument.
    pub fn around_blocking_jobs<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn(&mut dyn FnMut()) + Send + Sync + 'static,
    {
        let f = Contained::new(f);
        self.around_jobs = Some(Arc::new(move |jobs| f(jobs)));
        self
    }

    /// Calls `f` on a worker that is about to sleep. If `f` spawns or wakes a task, it stays awake.
    pub fn on_thread_park<F: Fn() + Send + Sync + 'static>(&mut self, f: F) -> &mut Self {
        self.config.on_park = hook(f);
        self
    }

    /// Calls `f` on a worker after each call of [`on_thread_park`](Self::on_thread_park)'s hook,
    /// once it has woken or has stayed awake.
    pub fn on_thread_unpark<F: Fn() + Send + Sync + 'static>(&mut self, f: F) -> &mut Self {
        self.config.on_unpark = hook(f);
        self
    }

    /// The most polls between a worker's checks for tasks that other threads have spawned or woken.
    ///
    /// By default it checks after each poll, or after every fourth if they take under about a
    /// microsecond. So a value of 4 or more changes nothing. A lower one also acts as an
    /// [`event_interval`](Self::event_interval).
    ///
    /// # Panics
    /// If `val` is 0.
    #[track_caller]
    pub fn global_queue_interval(&mut self, val: u32) -> &mut Self {
        self.global_queue_interval = Some(positive("global_queue_interval", val));
        self
    }

    /// The most polls between a worker's checks of its timers and sockets.
    ///
    /// By default there is no such limit: a worker checks after the first poll that ends about
    /// 20 µs or more after its last check. It still does with this set, so the setting can only add
    /// checks. Any value also makes the worker read the clock at every poll, which slows the
    /// shortest tasks.
    ///
    /// With over 8 workers the sockets may be split into groups, of which each check covers one. A
    /// run of a `LocalSet`'s tasks counts as one poll.
    ///
    /// # Panics
    /// If `val` is 0.
    #[track_caller]
    pub fn event_interval(&mut self, val: u32) -> &mut Self {
        self.event_interval = Some(positive("event_interval", val));
        self
    }

    /// The most socket events that a worker takes from the kernel at once: 1024 by default, and
    /// never more than 65,536.
    ///
    /// # Panics
    /// If `capacity` is 0.
    #[track_caller]
    pub fn max_io_events_per_tick(&mut self, capacity: usize) -> &mut Self {
        self.config.io_events.idle = positive("max_io_events_per_tick", capacity).min(MAX_EVENTS);
        self
    }

    /// Like [`max_io_events_per_tick`](Self::max_io_events_per_tick), which is its default, for a
    /// worker that has tasks to run.
    ///
    /// # Panics
    /// If `capacity` is 0.
    #[track_caller]
    pub fn max_io_events_per_busy_tick(&mut self, capacity: usize) -> &mut Self {
        self.config.io_events.busy =
            Some(positive("max_io_events_per_busy_tick", capacity).min(MAX_EVENTS));
        self
    }

    /// Opens at `build` the descriptors that sockets would open on first use.
    pub fn enable_io(&mut self) -> &mut Self {
        self.open_io = true;
        self
    }

    /// Opens at `build` the descriptors that the runtime waits in, for timers and for anything
    /// else. Otherwise the first worker to wait opens them.
    pub fn enable_time(&mut self) -> &mut Self {
        self.open_time = true;
        self
    }

    /// Calls [`enable_io`](Self::enable_io) and [`enable_time`](Self::enable_time).
    pub fn enable_all(&mut self) -> &mut Self {
        self.enable_io().enable_time()
    }

    /// Starts a `current_thread` runtime with its clock paused, for tests.
    pub fn start_paused(&mut self, start_paused: bool) -> &mut Self {
        self.config.start_paused = start_paused;
        self
    }

    /// Calls `report` when one poll has held a worker for `threshold`, while it is still stuck.
    ///
    /// Each such poll is reported once, on a thread that the runtime starts for this. That looks
    /// four times in a `threshold`, but at most every 250 µs, and a report can be late by that
    /// period. `block_in_place` holds no worker, and is not reported.
    pub fn on_stall<F>(&mut self, threshold: Duration, report: F) -> &mut Self
    where
        F: Fn(&Stall) + Send + Sync + 'static,
    {
        let report = Contained::new(report);
        let report = Arc::new(move |stall: &Stall| report(stall));
        self.config.on_stall = vec![StallHook { threshold, report: Some(report) }];
        self
    }

    /// Makes a `current_thread` runtime pick each next task, and each `select!` branch, at random
    /// from `seed`, for tests. The same seed gives the same run, as far as real timers, sockets and
    /// other threads allow.
    ///
    /// If nothing runs for 3 seconds, with no timer or blocking job pending, `block_on` panics with
    /// a [dump](crate::Handle::dump). So it does, whatever else runs, if its future depends on a
    /// deadlock, or if for 20 seconds only tasks that loop on timers have run.
    pub fn seed(&mut self, seed: u64) -> &mut Self {
        self.config.seed = Some(seed);
        self.config.diagnosis = stuck::DIAGNOSIS;
        self
    }

    /// Says what a task's panic does besides failing its `JoinHandle`. By default it does nothing.
    ///
    /// With [`ShutdownRuntime`](UnhandledPanic::ShutdownRuntime) every other task is dropped, and this
    /// and each later `block_on` panics, with the task's spawn site and message. That does not cover
    /// blocking jobs, nor the tasks of a [`LocalSet`](crate::LocalSet::unhandled_panic).
    ///
    /// # Panics
    /// If a `multi_thread` runtime is to shut down.
    #[track_caller]
    pub fn unhandled_panic(&mut self, behavior: UnhandledPanic) -> &mut Self {
        assert!(
            !behavior.shuts_down() || self.config.flavor == RuntimeFlavor::CurrentThread,
            "UnhandledPanic::ShutdownRuntime is only supported in current thread runtime: use \
             `Builder::new_current_thread`"
        );
        self.config.unhandled_panic = behavior;
        self
    }

    /// Starts the runtime.
    ///
    /// # Errors
    /// If the OS refuses a thread, or a descriptor that [`enable_io`](Self::enable_io) or
    /// [`enable_time`](Self::enable_time) asked for. Also if the number of workers comes from a
    /// variable that is not a positive number, or is over 65,536. Nothing is left behind.
    ///
    /// # Panics
    /// If a `multi_thread` runtime is to start paused, or has a seed.
    #[track_caller]
    pub fn build(&mut self) -> io::Result<Runtime> {
        self.assert_has_no_host();
        if self.config.flavor == RuntimeFlavor::CurrentThread {
            return self.start(1, None);
        }
        assert!(
            !self.config.start_paused && self.config.seed.is_none(),
            "only a `current_thread` runtime can pause time or follow a seed: use \
             `Builder::new_current_thread`"
        );
        self.start(self.workers.map_or_else(default_workers, Ok)?, None)
    }

    /// Starts a [`LocalRuntime`] on this thread.
    ///
    /// # Errors
    /// If the OS refuses a descriptor that [`enable_io`](Self::enable_io) or
    /// [`enable_time`](Self::enable_time) asked for.
    ///
    /// # Panics
    /// If this is a `multi_thread` builder.
    #[track_caller]
    pub fn build_local(&mut self, _options: LocalOptions) -> io::Result<LocalRuntime> {
        self.assert_has_no_host();
        assert!(
            self.config.flavor == RuntimeFlavor::CurrentThread,
            "a `LocalRuntime` has one thread: use `Builder::new_current_thread`"
        );
        self.start(1, Some(ThreadToken::current())).map(LocalRuntime::owning)
    }

    #[track_caller]
    fn assert_has_no_host(&self) {
        assert!(
            self.config.unstable.on_work_available.is_none(),
            "`on_work_available` is only for an event loop: use `build_event_loop`"
        );
    }
}

impl Runtime {
    /// A `multi_thread` runtime with the default settings.
    pub fn new() -> io::Result<Self> {
        Builder::new_multi_thread().build()
    }
}

impl LocalRuntime {
    /// A local runtime with the default settings.
    pub fn new() -> io::Result<Self> {
        Builder::new_current_thread().build_local(LocalOptions::default())
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("flavor", &self.config.flavor)
            .field("worker_threads", &self.workers)
            .field("max_blocking_threads", &self.max_blocking_threads)
            .field("thread_stack_size", &self.stack_size)
            .finish_non_exhaustive()
    }
}
