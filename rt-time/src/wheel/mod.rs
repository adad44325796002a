//! A timer wheel behind a lock, and the entries that wait on it, with a safe interface.

mod coalescing;
mod levels;
mod node;
#[cfg(all(test, not(rt_loom)))]
mod tests;

use std::pin::Pin;
use std::ptr::NonNull;
use std::task::Waker;

use rt_task::budget::{Wait, waking_as};
use rt_task::loom::Arc;
use rt_task::loom::atomic::{AtomicU64, Ordering::Relaxed};
use rt_task::spin::SpinLock;

use self::coalescing::Coalescing;
use self::levels::{ExpiryStep, Levels};
use self::node::TimerNode;
use crate::monotonic::{NEVER, Nanos};

/// How many nodes are dealt with under one hold of the lock. More costs fewer holds, and keeps a
/// cancellation on another thread waiting for longer.
const BATCH: usize = 32;

/// Aligned so that two workers' wheels share no cache line.
#[repr(align(128))]
pub(crate) struct Wheel {
    /// No entry needs firing before this. Written under the lock, and not raised by a cancellation,
    /// so that a run of timeouts that never fire does not keep moving the worker's alarm.
    alarm: AtomicU64,
    locked: SpinLock<WheelState>,
}

struct WheelState {
    levels: Levels,
    coalescing: Coalescing,
    closed: bool,
    /// A reference to this wheel that a finished entry left for the next, which saves each of them
    /// an atomic write to the `Arc`'s count. `close` breaks the cycle.
    spare: Option<Arc<Wheel>>,
}

impl WheelState {
    /// For a node that is about to be put on the wheel.
    #[inline]
    fn choose_granularity(&mut self, node: &TimerNode, now: Nanos) {
        node.set_granularity(self.coalescing.granularity(now, node.deadline(), node.granularity()));
    }
}

impl Wheel {
    pub(crate) fn new() -> Self {
        let locked = SpinLock::new(WheelState {
            levels: Levels::new(),
            coalescing: Coalescing::default(),
            closed: false,
            spare: None,
        });
        Self { alarm: AtomicU64::new(NEVER), locked }
    }

    /// When to call [`Self::expire`] next, or `NEVER`. Some entries may be due sooner, and are
    /// [waiting to share](coalescing) that call.
    #[inline]
    pub(crate) fn alarm(&self) -> Nanos {
        self.alarm.load(Relaxed)
    }

    /// A time that no deadline precedes, or `NEVER`.
    pub(crate) fn earliest(&self) -> Nanos {
        self.locked.lock().levels.earliest()
    }

    pub(crate) fn len(&self) -> usize {
        self.locked.lock().levels.len()
    }

    /// Wakes the entries that are due at `now`, earliest first, and counts them. `before_waking`
    /// is called before the first, and perhaps between others.
    pub(crate) fn expire(&self, now: Nanos, before_waking: &dyn Fn()) -> usize {
        debug_assert!(now < NEVER);
        self.wake_each(|levels| levels.step(now), before_waking)
    }

    /// Refuses new entries and wakes all others, so that their next polls can find another wheel.
    pub(crate) fn close(&self) {
        let mut locked = self.locked.lock();
        (locked.closed, locked.spare) = (true, None);
        drop(locked);
        self.wake_each(Levels::evict, &|| {});
    }

    /// For the holder of the lock, who has just put `node` on the wheel.
    #[inline]
    fn note_alarm(&self, node: &TimerNode) -> RegisterOutcome {
        let alarm = node.granularity().round_up(node.deadline());
        if alarm >= self.alarm() {
            return RegisterOutcome::Later;
        }
        self.alarm.store(alarm, Relaxed);
        RegisterOutcome::Earliest
    }

    fn wake_each(
        &self,
        step: impl Fn(&mut Levels) -> ExpiryStep,
        before_waking: &dyn Fn(),
    ) -> usize {
        let mut batch = [const { None }; BATCH];
        let (mut woken, mut done) = (0, false);
        while !done {
            let mut fired = 0;
            let mut locked = self.locked.lock();
            for _ in 0..BATCH {
                match step(&mut locked.levels) {
                    ExpiryStep::Fired(waker) => (batch[fired], fired) = (Some(waker), fired + 1),
                    ExpiryStep::Moved => {}
                    ExpiryStep::Done => {
                        self.alarm.store(locked.levels.alarm(), Relaxed);
                        done = true;
                        break;
                    }
                }
            }
            drop(locked);
            if fired > 0 {
                before_waking();
            }
            let wakers = batch[..fired].iter_mut().filter_map(Option::take);
            waking_as(Wait::Timer, || wakers.for_each(rt_task::wake_contained));
            woken += fired;
        }
        woken
    }
}

/// What came of [`TimerEntry::register`].
pub(crate) enum RegisterOutcome {
    /// It has brought the wheel's alarm forward: whoever drives the wheel has to know.
    Earliest,
    /// The alarm stays as it was.
    Later,
    /// The wheel is closed. Here is the waker back.
    Closed(Waker),
}

/// A deadline that can wait on a wheel. It is the *owner* in the rules of [`node`].
///
/// A wake is a hint to look at the clock. It also comes when the wheel closes, and may come for a
/// deadline that has just been postponed.
pub(crate) struct TimerEntry {
    node: TimerNode,
    /// The wheel that the node is registered on, if it is. It is kept afterwards for the next time.
    wheel: Option<Arc<Wheel>>,
}

impl TimerEntry {
    #[inline]
    pub(crate) fn new(deadline: Nanos) -> Self {
        Self { node: TimerNode::new(deadline), wheel: None }
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Nanos {
        self.node.deadline()
    }

    /// Changes the deadline. A later one leaves the entry where it is, and the wheel moves it when
    /// the old one comes. An earlier one cancels it, and gives the waker to register it with again.
    #[inline]
    pub(crate) fn set_deadline(self: Pin<&mut Self>, deadline: Nanos) -> Option<Waker> {
        let waker = if deadline < self.deadline() { self.deregister() } else { None };
        self.node.set_deadline(deadline);
        waker
    }

    /// Changes the deadline in one hold of the lock, if the entry is registered on `wheel`. `now`
    /// is as for [`Self::register`].
    #[inline]
    pub(crate) fn try_move(
        self: Pin<&mut Self>,
        wheel: &Arc<Wheel>,
        deadline: Nanos,
        now: Nanos,
    ) -> Option<RegisterOutcome> {
        if !self.last_registered_on(wheel) {
            return None;
        }
        let mut locked = wheel.locked.lock();
        let slot = self.node.slot()?;
        self.node.set_deadline(deadline);
        locked.choose_granularity(&self.node, now);
        // SAFETY: the node is on this wheel, and under its lock `slot` is exact (rule 2).
        unsafe { locked.levels.relink(NonNull::from(&self.node), slot, now) };
        Some(wheel.note_alarm(&self.node))
    }

    #[inline]
    fn last_registered_on(&self, wheel: &Arc<Wheel>) -> bool {
        self.wheel.as_ref().is_some_and(|last| Arc::ptr_eq(last, wheel))
    }

    /// Whether `waker` is going to be woken without the entry being registered again.
    #[inline]
    pub(crate) fn will_wake(&self, waker: &Waker) -> bool {
        // SAFETY: we are the owner, and the waker is written only through an exclusive borrow.
        unsafe { self.node.will_wake(waker) }
    }

    /// Has `wheel` wake `waker` at the deadline, in place of any earlier arrangement. `now` must
    /// not be ahead of that wheel's clock.
    #[inline]
    pub(crate) fn register(
        self: Pin<&mut Self>,
        wheel: &Arc<Wheel>,
        waker: Waker,
        now: Nanos,
    ) -> RegisterOutcome {
        drop(self.deregister());
        let known = self.last_registered_on(wheel);
        // SAFETY: nothing is moved out of the node.
        let Self { node, wheel: last_wheel } = unsafe { self.get_unchecked_mut() };
        let mut locked = wheel.locked.lock();
        if locked.closed {
            return RegisterOutcome::Closed(waker);
        }
        if !known {
            *last_wheel = locked.spare.take().or_else(|| Some(wheel.clone()));
        }
        locked.choose_granularity(node, now);
        // SAFETY: the node is unregistered. It is pinned, and our drop deregisters it from
        // `self.wheel`.
        unsafe {
            node.set_waker(waker);
            locked.levels.insert(NonNull::from(&*node), now);
        }
        wheel.note_alarm(node)
    }

    /// Takes the entry off its wheel and gives its waker, if it was on one.
    #[inline]
    pub(crate) fn cancel(self: Pin<&mut Self>) -> Option<Waker> {
        self.deregister()
    }

    /// Whether it may still be on a wheel.
    #[inline]
    pub(crate) fn is_registered(&self) -> bool {
        self.wheel.is_some() && self.node.slot().is_some()
    }

    /// A cheaper [`Self::cancel`] for an entry that is about to be dropped: it leaves its `Arc` in
    /// the wheel for the next entry. It does nothing unless the entry is on `wheel`, which must be
    /// closed in the end or it is never freed.
    #[inline]
    pub(crate) fn try_cancel_on(self: Pin<&mut Self>, wheel: &Arc<Wheel>) -> Option<Waker> {
        if !self.last_registered_on(wheel) {
            return None;
        }
        let mut locked = wheel.locked.lock();
        let slot = self.node.slot()?;
        // SAFETY: the node is on this wheel, and under its lock `slot` is exact (rule 2).
        // Nothing is moved out of the node.
        unsafe {
            let waker = locked.levels.remove(NonNull::from(&self.node), slot);
            if locked.spare.is_none() && !locked.closed {
                locked.spare = self.get_unchecked_mut().wheel.take();
            }
            Some(waker)
        }
    }

    /// For methods that have the entry exclusively.
    #[inline]
    fn deregister(&self) -> Option<Waker> {
        if self.is_registered() { self.deregister_under_lock() } else { None }
    }

    fn deregister_under_lock(&self) -> Option<Waker> {
        let mut locked = self.wheel.as_ref()?.locked.lock();
        let slot = self.node.slot()?;
        // SAFETY: the node is on this wheel, and under its lock `slot` is exact (rule 2).
        Some(unsafe { locked.levels.remove(NonNull::from(&self.node), slot) })
    }
}

impl Drop for TimerEntry {
    #[inline]
    fn drop(&mut self) {
        drop(self.deregister());
    }
}
