//! A runtime's timers: its clock and a wheel for each worker, which `rt_core::driver` calls into.

#![forbid(unsafe_code)]

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock};
use std::task::Waker;
use std::time::Instant;

use rt_core::driver::{self, Deadlines, Service, WeakHandle};
use rt_core::{Handle, RuntimeFlavor};
use rt_task::PerProcess;
use rt_task::loom::Arc;

use crate::clock::PausableClock;
use crate::monotonic::{self, NEVER, Nanos};
use crate::wheel::{RegisterOutcome, TimerEntry, Wheel};

/// Identifies a runtime's [`Timers`]. A timer keeps this and not a `Handle`, whose reference count
/// all workers would contend for.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct TimersId(u64);

/// Every runtime that has timers, sorted by id. Only a timer that is polled outside its own runtime
/// looks here.
fn registry() -> &'static RwLock<Vec<(TimersId, WeakHandle)>> {
    static REGISTRY: PerProcess<RwLock<Vec<(TimersId, WeakHandle)>>> = PerProcess::new();
    REGISTRY.get_or_init(RwLock::default)
}

pub(crate) struct Timers {
    timers_id: TimersId,
    clock: PausableClock,
    /// How many more calls of `expire` fire nothing: see [`TimersView::defer_firing`].
    deferred_checks: AtomicUsize,
    wheels: Box<[Arc<Wheel>]>,
    /// Set before the wheels close, so a timer that a closed wheel rejects or wakes sees it.
    closed: AtomicBool,
}

impl Service for Timers {
    fn open(runtime: &Handle) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut registry = registry().write().unwrap_or_else(PoisonError::into_inner);
        let timers_id = TimersId(NEXT_ID.fetch_add(1, Relaxed));
        registry.push((timers_id, runtime.downgrade()));
        drop(registry);
        let clock = PausableClock::new();
        if driver::starts_paused(runtime) {
            clock.pause();
        }
        let wheels = (0..driver::workers(runtime)).map(|_| Arc::new(Wheel::new())).collect();
        Self {
            timers_id,
            clock,
            deferred_checks: AtomicUsize::new(0),
            wheels,
            closed: AtomicBool::new(false),
        }
    }
}

impl Deadlines for Timers {
    fn expire(&self, worker: usize, now: Instant) -> Option<Instant> {
        let wheel = &self.wheels[worker];
        if wheel.alarm() == NEVER {
            return None;
        }
        if let checks @ 1.. = self.deferred_checks.load(Relaxed) {
            self.deferred_checks.store(checks - 1, Relaxed);
            return Some(now);
        }
        let now = monotonic::from_instant(now);
        match self.clock.simulated_now() {
            // Timers may be due before the alarm, but firing each as it came would keep the worker
            // from ever parking.
            None if now < wheel.alarm() => {}
            simulated => _ = wheel.expire(simulated.unwrap_or(now), &|| {}),
        }
        let next = Some(wheel.alarm()).filter(|&next| next != NEVER)?;
        Some(monotonic::to_instant(self.clock.real_time_of(next)?))
    }

    fn pending(&self) -> usize {
        self.wheels.iter().map(|wheel| wheel.len()).sum()
    }

    fn is_paused(&self) -> bool {
        self.clock.is_paused()
    }

    fn skip_ahead(&self) -> bool {
        let wheel = &self.wheels[0];
        // The wheel's earliest time may be that of a timer since cancelled or postponed, where the
        // clock must not stop.
        while self.clock.is_paused() {
            let next = wheel.earliest();
            if next == NEVER {
                break;
            }
            if wheel.expire(next, &|| _ = self.clock.advance(|_| next)) > 0 {
                return true;
            }
        }
        false
    }

    fn close(&self) {
        self.closed.store(true, Relaxed);
        self.clock.end_simulation();
        self.wheels.iter().for_each(|wheel| wheel.close());
    }
}

impl Drop for Timers {
    fn drop(&mut self) {
        let mut registry = registry().write().unwrap_or_else(PoisonError::into_inner);
        registry.retain(|&(timers_id, _)| timers_id != self.timers_id);
        // A leak checker would find even an empty table's allocation.
        registry.shrink_to_fit();
    }
}

/// A runtime's timers, as the calling thread sees them. It borrows the thread-local that holds the
/// current runtime. So code that has one must not enter or leave a runtime, and so must not clone,
/// wake or drop a waker, which can run any code.
#[derive(Clone, Copy)]
pub(crate) struct TimersView<'a> {
    runtime: &'a Handle,
    timers: &'a Timers,
    /// The index of the worker that this thread is running, if any.
    worker: Option<usize>,
}

impl<'a> TimersView<'a> {
    #[inline]
    fn new(runtime: &'a Handle, worker: Option<usize>) -> Self {
        Self { runtime, timers: driver::deadlines(runtime), worker }
    }

    /// Calls `f` with the current runtime's timers, if there is a current runtime.
    #[inline]
    pub(crate) fn try_current<R>(f: impl FnOnce(TimersView<'_>) -> R) -> Option<R> {
        driver::with_current(|runtime, worker| f(TimersView::new(runtime, worker)))
    }

    #[inline]
    #[track_caller]
    pub(crate) fn current<R>(f: impl FnOnce(TimersView<'_>) -> R) -> R {
        match Self::try_current(f) {
            Some(result) => result,
            None => no_runtime(),
        }
    }

    /// Calls `f` with the timers that should fire a timer of `timers_id` that this thread polls, or
    /// with `None` if its runtime is gone and there is no other.
    #[inline]
    pub(crate) fn serving<R>(
        timers_id: TimersId,
        mut f: impl FnMut(Option<TimersView<'_>>) -> R,
    ) -> R {
        let on_own_runtime =
            Self::try_current(|view| (view.timers_id() == timers_id).then(|| f(Some(view))));
        on_own_runtime.flatten().unwrap_or_else(|| Self::serving_elsewhere(timers_id, &mut f))
    }

    /// For a timer that is polled outside its own runtime, which may be idle or gone. The current
    /// runtime takes it over, provided that it is running and that neither clock has been paused.
    #[cold]
    fn serving_elsewhere<R>(
        timers_id: TimersId,
        f: &mut dyn FnMut(Option<TimersView<'_>>) -> R,
    ) -> R {
        let registry = registry().read().unwrap_or_else(PoisonError::into_inner);
        let place = registry.binary_search_by_key(&timers_id, |known| known.0);
        let runtime = place.ok().and_then(|place| registry[place].1.upgrade());
        drop(registry);
        let own = runtime.as_ref().map(|runtime| TimersView::new(runtime, None));
        let adopted = Self::try_current(|here| {
            let running = here.holds_worker() || !here.is_current_thread();
            let agree = own.is_none_or(|own| own.clock().is_real() && here.clock().is_real());
            (running && agree).then(|| f(Some(here)))
        });
        adopted.flatten().unwrap_or_else(|| f(own))
    }

    #[inline]
    pub(crate) fn timers_id(&self) -> TimersId {
        self.timers.timers_id
    }

    #[inline]
    pub(crate) fn clock(&self) -> &PausableClock {
        &self.timers.clock
    }

    /// Keeps this thread's worker from firing timers until [`fire_due_timers`]. In case the
    /// `advance` that would call that is dropped, it ends by itself after 256 checks, which is more
    /// than a yield waits for.
    pub(crate) fn defer_firing(&self) {
        self.timers.deferred_checks.store(256, Relaxed);
    }

    pub(crate) fn holds_worker(&self) -> bool {
        self.worker.is_some()
    }

    pub(crate) fn is_current_thread(&self) -> bool {
        self.runtime.runtime_flavor() == RuntimeFlavor::CurrentThread
    }

    /// Whether a wait for a timer would hold up a shutdown whose grace period is over. That is so
    /// in a blocking job or `block_in_place`, but not in a task on a worker, which is dropped as
    /// soon as it waits.
    #[inline]
    pub(crate) fn blocks_shutdown(self) -> bool {
        self.timers.closed.load(Relaxed)
            && !self.holds_worker()
            && self.runtime.owns_current_thread()
    }

    /// Has `waker` woken at the deadline of `entry`, which is on no wheel, or gives it back if the
    /// runtime has ended. `now` must not be ahead of the clock.
    #[inline]
    pub(crate) fn register(
        &self,
        entry: Pin<&mut TimerEntry>,
        waker: Waker,
        now: Nanos,
    ) -> Result<(), Waker> {
        let worker = self.worker.unwrap_or_else(|| self.worker_for_thread());
        match entry.register(&self.timers.wheels[worker], waker, now) {
            RegisterOutcome::Earliest => self.report_alarm(worker),
            RegisterOutcome::Later => {}
            RegisterOutcome::Closed(waker) => return Err(waker),
        }
        Ok(())
    }

    /// Gives `entry` a new deadline, if it is on the wheel of the worker that this thread is
    /// running.
    #[inline]
    pub(crate) fn try_move(
        &self,
        entry: Pin<&mut TimerEntry>,
        deadline: Nanos,
        now: Nanos,
    ) -> Option<()> {
        if let RegisterOutcome::Earliest = entry.try_move(self.own_wheel()?, deadline, now)? {
            self.report_alarm(self.worker?);
        }
        Some(())
    }

    /// The wheel of the worker that this thread is running.
    #[inline]
    pub(crate) fn own_wheel(&self) -> Option<&Arc<Wheel>> {
        Some(&self.timers.wheels[self.worker?])
    }

    /// The wheel for a thread that is not a worker. Each such thread always gets the same one, so
    /// it seldom has to move an alarm.
    fn worker_for_thread(&self) -> usize {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static NUMBER: usize = THREADS.fetch_add(1, Relaxed));
        NUMBER.with(|number| number % self.timers.wheels.len())
    }

    /// Asks the scheduler to fire `worker`'s wheel by its alarm. With a paused clock it asks for
    /// that at once, since an idle runtime then has to jump to the deadline.
    #[inline]
    fn report_alarm(&self, worker: usize) {
        let alarm = self.timers.wheels[worker].alarm();
        if alarm != NEVER {
            let real = self.clock().real_time_of(alarm).unwrap_or_else(monotonic::now);
            driver::expire_by(self.runtime, worker, monotonic::to_instant(real));
        }
    }
}

/// The time by the current runtime's clock, unless it is simply the real time.
#[inline]
pub(crate) fn simulated_now() -> Option<Nanos> {
    #[cold]
    fn ask() -> Option<Nanos> {
        TimersView::try_current(|view| view.clock().simulated_now())?
    }
    // A runtime that starts paused has no clock until it is asked.
    let starts_paused = || driver::with_current(|runtime, _| driver::starts_paused(runtime));
    if PausableClock::any_was_paused() || starts_paused()? { ask() } else { None }
}

/// Fires what has fallen due after a change to the clock of the current runtime, which has one
/// worker.
pub(crate) fn fire_due_timers() {
    // Wakers are about to be called, so the thread's current runtime cannot stay borrowed.
    let current = TimersView::try_current(|view| (view.runtime.clone(), view.worker));
    let Some((runtime, worker)) = current else { return };
    let view = TimersView::new(&runtime, worker);
    view.timers.deferred_checks.store(0, Relaxed);
    let wheel = &view.timers.wheels[0];
    wheel.expire(view.clock().simulated_now().unwrap_or_else(monotonic::now), &|| {});
    view.report_alarm(0);
    driver::clock_changed(&runtime);
}

#[cold]
#[track_caller]
pub(crate) fn no_runtime() -> ! {
    panic!(
        "there is no runtime here to keep time: make this call inside an `async` block that a \
         runtime runs, as in `block_on(async {{ sleep(delay).await }})`, or under `Handle::enter`"
    )
}
