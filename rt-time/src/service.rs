//! A runtime's timers: its clock and a wheel for each worker, plugged into rt-core's driver seam.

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

use crate::clock::Clock;
use crate::monotonic::{self, NEVER, Nanos};
use crate::wheel::{Entry, Filed, Wheel};

/// Names the runtime that a timer belongs to, without the shared write that holding it would cost.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct Home(u64);

/// Used only by a timer that is polled away from its runtime. Sorted.
fn homes() -> &'static RwLock<Vec<(Home, WeakHandle)>> {
    static HOMES: PerProcess<RwLock<Vec<(Home, WeakHandle)>>> = PerProcess::new();
    HOMES.get_or_init(RwLock::default)
}

pub(crate) struct Timers {
    home: Home,
    clock: Clock,
    /// For how many more looks the one worker leaves its wheel to a call of `advance`.
    held: AtomicUsize,
    wheels: Box<[Arc<Wheel>]>,
    /// Set before the wheels close, so whoever one of them refuses or wakes sees it.
    closed: AtomicBool,
}

impl Service for Timers {
    fn open(runtime: &Handle) -> Self {
        static NEXT_HOME: AtomicU64 = AtomicU64::new(0);
        let mut homes = homes().write().unwrap_or_else(PoisonError::into_inner);
        let home = Home(NEXT_HOME.fetch_add(1, Relaxed));
        homes.push((home, runtime.downgrade()));
        drop(homes);
        let clock = Clock::new();
        if driver::starts_paused(runtime) {
            clock.pause();
        }
        let wheels = (0..driver::workers(runtime)).map(|_| Arc::new(Wheel::new())).collect();
        Self { home, clock, held: AtomicUsize::new(0), wheels, closed: AtomicBool::new(false) }
    }
}

impl Deadlines for Timers {
    fn expire(&self, worker: usize, now: Instant) -> Option<Instant> {
        let wheel = &self.wheels[worker];
        if wheel.alarm() == NEVER {
            return None;
        }
        if let looks @ 1.. = self.held.load(Relaxed) {
            self.held.store(looks - 1, Relaxed);
            return Some(now);
        }
        let now = monotonic::from_instant(now);
        match self.clock.simulated_now() {
            // A worker that fired each as it came would never get as far as parking.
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
        let mut homes = homes().write().unwrap_or_else(PoisonError::into_inner);
        homes.retain(|&(home, _)| home != self.home);
        // A leak checker would find even an empty table's room.
        homes.shrink_to_fit();
    }
}

/// A runtime's timers, as the calling thread sees them. Code that is lent one must not enter or leave
/// a runtime, and so must not clone, wake or drop a waker.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    runtime: &'a Handle,
    timers: &'a Timers,
    /// The worker that this thread holds.
    worker: Option<usize>,
}

impl<'a> View<'a> {
    #[inline]
    fn new(runtime: &'a Handle, worker: Option<usize>) -> Self {
        Self { runtime, timers: driver::deadlines(runtime), worker }
    }

    /// Calls `f` with the current runtime's timers, if there is a current runtime.
    #[inline]
    pub(crate) fn try_current<R>(f: impl FnOnce(View<'_>) -> R) -> Option<R> {
        driver::with_current(|runtime, worker| f(View::new(runtime, worker)))
    }

    #[inline]
    #[track_caller]
    pub(crate) fn current<R>(f: impl FnOnce(View<'_>) -> R) -> R {
        match Self::try_current(f) {
            Some(result) => result,
            None => no_runtime(),
        }
    }

    /// Calls `f` with the timers that serve a timer of `home` on this thread, or with `None` if its
    /// runtime is gone and there is no other.
    #[inline]
    pub(crate) fn serving<R>(home: Home, mut f: impl FnMut(Option<View<'_>>) -> R) -> R {
        let at_home = Self::try_current(|view| (view.home() == home).then(|| f(Some(view))));
        at_home.flatten().unwrap_or_else(|| Self::serving_abroad(home, &mut f))
    }

    /// The runtime that polls a timer is known to be running, where the one that made it may be idle
    /// or gone. So it takes the timer over, unless the two tell different times.
    #[cold]
    fn serving_abroad<R>(home: Home, f: &mut dyn FnMut(Option<View<'_>>) -> R) -> R {
        let homes = homes().read().unwrap_or_else(PoisonError::into_inner);
        let place = homes.binary_search_by_key(&home, |known| known.0);
        let runtime = place.ok().and_then(|place| homes[place].1.upgrade());
        drop(homes);
        let own = runtime.as_ref().map(|runtime| View::new(runtime, None));
        let adopted = Self::try_current(|here| {
            let running = here.holds_worker() || !here.is_current_thread();
            let agree = own.is_none_or(|own| own.clock().is_real() && here.clock().is_real());
            (running && agree).then(|| f(Some(here)))
        });
        adopted.flatten().unwrap_or_else(|| f(own))
    }

    #[inline]
    pub(crate) fn home(&self) -> Home {
        self.timers.home
    }

    #[inline]
    pub(crate) fn clock(&self) -> &Clock {
        &self.timers.clock
    }

    /// Keeps the worker, which this thread holds, from firing timers until [`follow_clock`]. In case
    /// that never comes it lapses, though only after more polls than a yield waits for.
    pub(crate) fn hold_timers(&self) {
        self.timers.held.store(256, Relaxed);
    }

    pub(crate) fn holds_worker(&self) -> bool {
        self.worker.is_some()
    }

    pub(crate) fn is_current_thread(&self) -> bool {
        self.runtime.runtime_flavor() == RuntimeFlavor::CurrentThread
    }

    /// Whether a wait for a timer would hold up a shutdown that has waited long enough. A task that
    /// still holds its worker is dropped as soon as it waits.
    #[inline]
    pub(crate) fn is_out_of_time(self) -> bool {
        self.timers.closed.load(Relaxed)
            && !self.holds_worker()
            && self.runtime.owns_current_thread()
    }

    /// Has `waker` woken at the deadline of `entry`, which is on no wheel, or gives it back if the
    /// runtime has ended. `now` must not be ahead of the clock.
    #[inline]
    pub(crate) fn file(
        &self,
        entry: Pin<&mut Entry>,
        waker: Waker,
        now: Nanos,
    ) -> Result<(), Waker> {
        let worker = self.worker.unwrap_or_else(|| self.usual_worker());
        match entry.file(&self.timers.wheels[worker], waker, now) {
            Filed::First => self.alert(worker),
            Filed::Behind => {}
            Filed::Refused(waker) => return Err(waker),
        }
        Ok(())
    }

    /// Gives `entry` a new deadline, if it is on the wheel of the worker that this thread holds.
    #[inline]
    pub(crate) fn try_move(
        &self,
        entry: Pin<&mut Entry>,
        deadline: Nanos,
        now: Nanos,
    ) -> Option<()> {
        if let Filed::First = entry.try_move(self.own_wheel()?, deadline, now)? {
            self.alert(self.worker?);
        }
        Some(())
    }

    /// The wheel of the worker that this thread holds.
    #[inline]
    pub(crate) fn own_wheel(&self) -> Option<&Arc<Wheel>> {
        Some(&self.timers.wheels[self.worker?])
    }

    /// A thread that holds no worker keeps to one wheel, whose alarm it then seldom has to move.
    fn usual_worker(&self) -> usize {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static NUMBER: usize = THREADS.fetch_add(1, Relaxed));
        NUMBER.with(|number| number % self.timers.wheels.len())
    }

    /// Has some worker look at `worker`'s wheel by its alarm, or at once if the clock is paused, since
    /// it may then have to move it.
    #[inline]
    fn alert(&self, worker: usize) {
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
        View::try_current(|view| view.clock().simulated_now())?
    }
    // A runtime that starts paused has no clock until it is asked.
    let starts_paused = || driver::with_current(|runtime, _| driver::starts_paused(runtime));
    if Clock::any_was_paused() || starts_paused()? { ask() } else { None }
}

/// Fires what has fallen due after a change to the clock of the current runtime, which has one worker.
pub(crate) fn follow_clock() {
    // Wakers are about to be called, so the context cannot stay borrowed.
    let current = View::try_current(|view| (view.runtime.clone(), view.worker));
    let Some((runtime, worker)) = current else { return };
    let view = View::new(&runtime, worker);
    view.timers.held.store(0, Relaxed);
    let wheel = &view.timers.wheels[0];
    wheel.expire(view.clock().simulated_now().unwrap_or_else(monotonic::now), &|| {});
    view.alert(0);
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
