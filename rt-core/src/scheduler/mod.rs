//! What a runtime's threads share. Nothing here runs a task, or knows which thread is which worker.

pub(crate) mod config;
pub(crate) mod deadlines;
pub(crate) mod hand_off;
pub(crate) mod idle;
pub(crate) mod lease;
mod long_tasks;
pub(crate) mod rng;
pub(crate) mod rundown;
pub(crate) mod services;
pub(crate) mod shutdown;
pub(crate) mod thread_token;
mod totals;
pub(crate) mod unhandled_panic;
pub(crate) mod victims;
pub(crate) mod watchdog;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, LazyLock, OnceLock, Weak};
use std::task::Waker;
use std::time::Instant;

use crossbeam_utils::CachePadded;
use rt_blocking::Pool;
use rt_task::clock;
use rt_task::loom::Mutex;
use rt_task::loom::atomic::AtomicBool;
use rt_task::loom::atomic::Ordering::Relaxed;
use rt_task::{Polling, Roster, Task};

use self::config::{Config, RuntimeFlavor};
use self::deadlines::PostedDeadlines;
use self::hand_off::HandOff;
use self::idle::{Idle, WakeUp};
use self::long_tasks::LongTasks;
use self::rundown::Rundown;
use self::services::Services;
use self::shutdown::Shutdown;
use self::victims::Victims;
use self::watchdog::Watchdog;
use crate::policy::Standing;
use crate::policy::sharing::alarm;
use crate::probes::UNSTABLE;
use crate::probes::counters::{Counters, Outside};
use crate::probes::observer::Observers;
use crate::probes::stall::StallMonitor;
use crate::queue::{Arrival, ClassQueues, Injection};
use crate::reactor::Reactor;

/// How many threads can run at once, as it stood when first asked.
pub(crate) static PROCESSORS: LazyLock<u64> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, |count| count.get() as u64));

pub(crate) struct Scheduler {
    this: Weak<Self>,
    pub(crate) id: u64,
    pub(crate) config: Config,
    pub(crate) workers: Box<[CachePadded<WorkerState>]>,
    pub(crate) injection: Injection,
    /// The threads that are pushing to `injection`, or waking a worker for what they pushed.
    pub(crate) injectors: CachePadded<Rundown>,
    /// The threads that may be polling tasks.
    pub(crate) runners: CachePadded<Rundown>,
    /// Whether those two are closed. Hot paths read this copy, whose cache line is never written
    /// until then.
    closed: AtomicBool,
    pub(crate) idle: Idle,
    pub(crate) victims: Victims,
    pub(crate) watchdog: Watchdog,
    pub(crate) long_tasks: LongTasks,
    pub(crate) deadlines: CachePadded<PostedDeadlines>,
    pub(crate) reactor: Reactor,
    /// Whether another event loop, its *host*, waits on this runtime's descriptor and calls `tick`.
    pub(crate) is_hosted: AtomicBool,
    /// Whether the one worker was left parked for that loop. It belongs to whoever holds the worker.
    pub(crate) parked_for_host: AtomicBool,
    /// On `current_thread`, the `block_on` calls that would like the worker when it is free.
    pub(crate) waiters: Mutex<Vec<Waker>>,
    pub(crate) services: Services,
    pub(crate) observers: Observers,
    pub(crate) stall_monitor: Option<StallMonitor>,
    pub(crate) outside: CachePadded<Outside>,
    /// In a seeded run, where its random numbers have got to.
    pub(crate) seed: Option<AtomicU64>,
    rng_streams: rng::Streams,
    /// Which task's panic has shut the runtime down.
    failure: OnceLock<String>,
    shutdown: Shutdown,
    /// All of the runtime's threads, so that one cap bounds jobs and `block_in_place`. The workers run
    /// on its spare ones.
    pub(crate) pool: Pool,
}

/// The part of a worker that other threads can reach, and that outlasts any one thread's hold on it.
pub(crate) struct WorkerState {
    pub(crate) queues: ClassQueues,
    /// Where other threads leave the tasks that are pinned to it.
    pub(crate) inbox: Injection,
    pub(crate) counters: Counters,
    pub(crate) polling: Polling,
    pub(crate) owned_tasks: Roster,
    pub(crate) hand_off: HandOff,
    /// On `current_thread`, the credit of each lane when the last thread let go of the worker.
    pub(crate) standing: Mutex<Standing>,
}

/// An id for a runtime or a `LocalSet`.
pub(crate) fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

impl Scheduler {
    #[inline(always)]
    pub(crate) fn new(this: Weak<Self>, config: Config, pool: Pool) -> Self {
        let workers = config.workers;
        let worker = |index| WorkerState {
            queues: ClassQueues::new(workers > 1),
            inbox: Injection::default(),
            counters: Counters::default(),
            polling: Polling::default(),
            owned_tasks: Roster::owned_by(this.as_ptr().cast(), index),
            hand_off: HandOff::default(),
            standing: Mutex::default(),
        };
        Self {
            workers: (0..workers).map(worker).map(CachePadded::new).collect(),
            this,
            id: next_id(),
            injection: Injection::default(),
            injectors: CachePadded::new(Rundown::new()),
            runners: CachePadded::new(Rundown::new()),
            closed: AtomicBool::new(false),
            idle: Idle::new(workers),
            victims: Victims::new(workers),
            watchdog: Watchdog::new(workers),
            long_tasks: LongTasks::default(),
            deadlines: CachePadded::new(PostedDeadlines::new()),
            reactor: Reactor::new(workers, config.io_events),
            is_hosted: AtomicBool::new(false),
            parked_for_host: AtomicBool::new(false),
            waiters: Mutex::new(Vec::new()),
            services: Services::default(),
            observers: Observers::new(
                !config.on_stall.is_empty() || config.unhandled_panic.shuts_down(),
                config.unstable.hooks.open(workers),
            ),
            stall_monitor: config.on_stall.first().map(|_| StallMonitor::new()),
            outside: CachePadded::default(),
            seed: config.seed.map(AtomicU64::new),
            rng_streams: rng::Streams::default(),
            failure: OnceLock::new(),
            shutdown: Shutdown::new(),
            config,
            pool,
        }
    }

    pub(crate) fn to_arc(&self) -> Arc<Self> {
        self.this.upgrade().expect("whoever uses a scheduler holds it")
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

    /// Whether a test has paused the clock, which is made on first use.
    pub(crate) fn is_paused(&self) -> bool {
        self.services.deadlines().map_or(self.config.start_paused, |it| it.is_paused())
    }

    /// Leaves a task for the workers, or for its own if it is pinned. The caller is inside `injectors` or `runners`.
    #[inline]
    pub(crate) fn inject(&self, arrival: Arrival, task: Task) {
        match task.pinned_to() {
            None => {
                self.injection.push(arrival, task);
                self.notify();
            }
            Some(worker) => {
                self.workers[worker].inbox.push(arrival, task);
                self.wake_or_stir(self.idle.notify_worker(worker));
            }
        }
    }

    /// Makes sure that someone will see what the caller has just published: a worker, or during
    /// shutdown the thread that cancels tasks.
    #[inline]
    pub(crate) fn notify(&self) {
        self.wake_or_stir(self.idle.notify(1));
    }

    #[inline]
    fn wake_or_stir(&self, wake_up: Option<WakeUp>) {
        self.wake(wake_up);
        // The fence that `Idle` has just passed pairs with the one in `close`.
        if self.is_closed() {
            self.shutdown.stir();
        }
    }

    /// Returns whether there was a worker to wake.
    #[inline]
    pub(crate) fn wake(&self, wake_up: Option<WakeUp>) -> bool {
        match wake_up {
            Some(WakeUp::Ring) => {
                rt_task::as_wake_up(|| self.reactor.ring());
                self.tell_event_loop();
            }
            Some(WakeUp::Sleeper(waker)) => waker.wake(),
            None => return false,
        }
        true
    }

    /// Whether `worker` would find anything that is not pinned if it searched.
    pub(crate) fn has_work_for(&self, worker: usize) -> bool {
        let shares = |at| {
            self.victims.opening(at).is_some() && self.workers[at].queues.top_movable().is_some()
        };
        !self.injection.is_empty() || self.victims.iter(None, worker, 0).any(shares)
    }

    /// Whether a thread that spins would take a processor from a worker that needs it.
    pub(crate) fn is_saturated(&self) -> bool {
        self.workers.len() as u64 - self.idle.parked() >= *PROCESSORS
    }

    /// Stops counting `worker` as a searcher. While it was one, new work woke nobody, so this wakes
    /// a worker if any is waiting.
    pub(crate) fn stop_searching(&self, worker: usize) {
        if self.idle.stop_searching(worker) && self.has_work_for(worker) {
            self.notify();
        }
    }

    /// Has some worker fire `worker`'s timers by `deadline`. Call [`set_alarm`](Self::set_alarm) next.
    pub(crate) fn post_deadline(&self, worker: usize, deadline: Option<Instant>) {
        if let Some(deadline) = deadline {
            self.deadlines.post(worker, clock::from_instant(deadline));
        }
    }

    /// Brings the alarm into line with the posted deadlines and the watchdog.
    ///
    /// With no worker parked the alarm is left alone, since each checks the deadlines between
    /// polls. A worker that parks calls this after announcing it, and so sees every change that was
    /// made by a thread that still took it to be running.
    pub(crate) fn set_alarm(&self) {
        let time = || alarm(self.deadlines.next(), self.watchdog.next_round(), clock::exact);
        self.reactor.set_alarm(|| (self.idle.parked() > 0).then(time));
    }

    /// Asks the host's loop, if there is one, for a tick.
    pub(crate) fn wake_host(&self) {
        if self.is_hosted.load(Relaxed) {
            self.reactor.ring();
        }
    }

    /// Calls the `on_work_available` hook of an `EventLoop`, if there is one.
    #[inline]
    pub(crate) fn tell_event_loop(&self) {
        config::run_hook(self.config.unstable.on_work_available.as_ref().filter(|_| UNSTABLE));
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
