//! What a runtime's threads share.

pub(crate) mod config;
pub(crate) mod gate;
pub(crate) mod idle;
pub(crate) mod lobby;
pub(crate) mod offers;
pub(crate) mod patrol;
pub(crate) mod queue;
pub(crate) mod relief;
pub(crate) mod services;
pub(crate) mod shutdown;
pub(crate) mod station;
pub(crate) mod submit;

use std::io;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::task::Waker;
use std::time::Instant;

use crossbeam_utils::CachePadded;
use rt_blocking::Pool;
use rt_task::Task;
use rt_task::loom::atomic::AtomicBool;
use rt_task::loom::atomic::Ordering::Relaxed;
use rt_task::loom::{Mutex, Queue};

use self::config::{Config, RuntimeFlavor};
use self::gate::Gate;
use self::idle::{Call, Idle};
use self::lobby::Lobby;
use self::offers::Offers;
use self::patrol::Patrol;
use self::services::Services;
use self::shutdown::Shutdown;
use self::station::Station;
use crate::diagnostics::metrics::Outside;
use crate::diagnostics::observer::Attended;
use crate::diagnostics::stall::StallMonitor;
use crate::handle::WeakHandle;
use crate::reactor::{Flows, now};
use crate::worker::Worker;
use crate::{Handle, context};

/// How many threads can run at once, as it stood when first asked.
pub(crate) static PROCESSORS: LazyLock<u64> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, |count| count.get() as u64));

pub(crate) struct Scheduler {
    this: WeakHandle,
    pub(crate) id: u64,
    pub(crate) config: Config,
    pub(crate) started: Instant,
    pub(crate) stations: Box<[Station]>,
    /// Tasks spawned or woken by threads that hold no worker.
    pub(crate) injected: Queue<Task>,
    pub(crate) lobby: CachePadded<Lobby>,
    /// The threads that are pushing to `injected`, or calling a worker for what they pushed.
    pub(crate) injectors: CachePadded<Gate>,
    /// The threads that may be polling tasks.
    pub(crate) runners: CachePadded<Gate>,
    /// A copy of the gates' state that hot paths can read without sharing a written cache line.
    closed: AtomicBool,
    pub(crate) idle: Idle,
    pub(crate) offers: CachePadded<Offers>,
    pub(crate) patrol: CachePadded<Patrol>,
    pub(crate) flows: CachePadded<Flows>,
    /// On `current_thread`, the `block_on` calls that would like the worker when it is free.
    pub(crate) understudies: Mutex<Vec<Waker>>,
    pub(crate) services: Services,
    /// Whether each poll must tell an observer or the stall monitor.
    pub(crate) attended: Attended,
    pub(crate) stall_monitor: Option<StallMonitor>,
    pub(crate) outside: CachePadded<Outside>,
    /// In a seeded run, where its random numbers have got to.
    pub(crate) seed: Option<AtomicU64>,
    shutdown: Shutdown,
    pub(crate) blocking: Pool,
    /// The threads that hold workers. A pool lets `block_in_place` reuse them.
    pub(crate) threads: Pool,
}

/// Opens every descriptor that the scheduler needs, which is all that can fail in making one.
pub(crate) fn open_stations(config: &Config) -> io::Result<Box<[Station]>> {
    (0..config.workers).map(|index| Station::new(index, config)).collect()
}

/// An id for a runtime or a `LocalSet`.
pub(crate) fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

impl Scheduler {
    pub(crate) fn new(
        this: WeakHandle,
        config: Config,
        stations: Box<[Station]>,
        blocking: Pool,
        threads: Pool,
    ) -> Self {
        Self {
            this,
            id: next_id(),
            started: now(),
            injected: Queue::new(),
            lobby: CachePadded::new(Lobby::new()),
            injectors: CachePadded::new(Gate::new()),
            runners: CachePadded::new(Gate::new()),
            closed: AtomicBool::new(false),
            idle: Idle::new(config.workers),
            offers: CachePadded::default(),
            patrol: CachePadded::new(Patrol::new(config.workers)),
            flows: CachePadded::new(Flows::new()),
            understudies: Mutex::new(Vec::new()),
            services: Services::default(),
            attended: Attended::new(config.on_stall.is_some()),
            stall_monitor: config.on_stall.as_ref().map(|_| StallMonitor::new()),
            outside: CachePadded::default(),
            seed: config.seed.map(AtomicU64::new),
            shutdown: Shutdown::new(),
            config,
            stations,
            blocking,
            threads,
        }
    }

    pub(crate) fn handle(&self) -> Handle {
        self.this.upgrade().expect("whoever uses a scheduler holds it")
    }

    /// The index of our worker that this thread holds.
    #[inline]
    pub(crate) fn current_worker(&self) -> Option<usize> {
        self.with_own_worker(|worker| worker.index)
    }

    /// Calls `f` with our worker that this thread holds.
    #[inline]
    pub(crate) fn with_own_worker<R>(&self, f: impl FnOnce(&Worker<'_>) -> R) -> Option<R> {
        context::with_worker(|worker| {
            worker.filter(|worker| std::ptr::eq(worker.scheduler, self)).map(f)
        })
    }

    /// The clock of the rosters. It wraps after 49 days.
    pub(crate) fn uptime_millis(&self, now: Instant) -> u32 {
        now.saturating_duration_since(self.started).as_millis() as u32
    }

    /// Whether shutdown has begun.
    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_current_thread(&self) -> bool {
        self.config.flavor == RuntimeFlavor::CurrentThread
    }

    /// Makes sure that someone will see what the caller has just published: a worker, or during
    /// shutdown the thread that cancels tasks.
    #[inline]
    pub(crate) fn notify(&self) {
        if let Some(call) = self.idle.call() {
            self.wake(call);
        }
        // The fence in `call` pairs with the one in `close`.
        if self.is_closed() {
            self.shutdown.stir();
        }
    }

    pub(crate) fn wake(&self, call: Call) {
        self.stations[call.worker].poller.wake();
        self.update_watch(call.new_watcher);
    }

    /// Sets or clears the alarm of a worker that `Idle` appointed or dismissed as the watcher.
    pub(crate) fn update_watch(&self, worker: Option<usize>) {
        if let Some(worker) = worker {
            self.stations[worker].poller.update_watch(|| self.idle.is_watcher(worker));
        }
    }

    /// Whether `worker` would find anything if it searched. It visits every other worker, so it is
    /// for the moments when a search ends.
    pub(crate) fn has_work_for(&self, worker: usize) -> bool {
        let shares =
            |(index, station): (usize, &Station)| index != worker && station.has_work_to_share();
        !self.injected.is_empty() || self.stations.iter().enumerate().any(shares)
    }

    /// Whether a thread that spins would take a processor from a worker that needs it.
    pub(crate) fn is_saturated(&self) -> bool {
        self.idle.awake() >= *PROCESSORS
    }

    /// Stops counting `worker` as a searcher, and passes on the calls that it was absorbing.
    pub(crate) fn stop_searching(&self, worker: usize) {
        if self.idle.stop_searching(worker) && self.has_work_for(worker) {
            self.notify();
        }
    }

    /// The last blocking job has ended, which a paused clock and a shutdown both wait for.
    pub(crate) fn pool_went_idle(&self) {
        if self.is_current_thread() && self.services.deadlines().is_some() {
            self.notify();
        } else {
            self.stir_finisher();
        }
        self.finish_if_abandoned();
    }
}
