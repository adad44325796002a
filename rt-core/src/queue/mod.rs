//! Where runnable tasks wait. Nothing here decides which of them runs next.

mod classes;
mod injection;
mod ring;
#[cfg(all(test, not(rt_loom)))]
mod tests;

use std::cell::Cell;
use std::ops::{Deref, Range};

use rt_task::Task;
use rt_task::loom::atomic::AtomicBool;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};

pub(crate) use self::classes::{ClassQueues, Others, Private, Store};
pub(crate) use self::injection::{Arrival, Injection};
use self::ring::Ring;

/// One of a worker's queues, in order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Lane {
    /// Tasks that were spawned or woken by the last event, or by other followers. An event is a
    /// task from one of the [next four lanes](Self::EVENTS).
    Followers,
    /// Tasks that another thread woke.
    Woken,
    /// Tasks that a socket or a timer woke.
    Events,
    /// Tasks whose next event came before their poll ended: a timer was due, or another thread woke
    /// them. Also a lone follower that has outlasted its slice after a socket was read.
    Ongoing,
    /// Tasks that keep spending their budget on a socket. Each of their polls is cut off after a
    /// slice, so in one lane with longer polls they would get too little time.
    Reading,
    /// Tasks that another thread spawned.
    Injected,
    /// Tasks that tasks spawned or woke.
    Ready,
    /// The same, when `Ready` was full. So a large batch does not hold up what comes later.
    Overflow,
    /// Tasks that spent their budget while their channel was growing, or while `Yielded` had many
    /// tasks or long polls. This lane has its own share of the time, so that a consumer keeps up
    /// with its producers.
    Overtaking,
    /// Tasks that yielded.
    Yielded,
}

impl Lane {
    pub(crate) const ALL: [Self; 10] = {
        use Lane::*;
        [Followers, Woken, Events, Ongoing, Reading, Injected, Ready, Overflow, Overtaking, Yielded]
    };

    pub(crate) const EVENTS: [Self; 4] = [Self::Woken, Self::Events, Self::Ongoing, Self::Reading];
}

/// A ring for each [`Lane`]. One thread at a time is their [`Owner`].
pub(crate) struct RunQueues {
    rings: [Ring; Lane::ALL.len()],
    owned: AtomicBool,
    /// Whether tasks can be taken from under a live owner.
    stealable: bool,
}

impl RunQueues {
    #[inline(always)]
    pub(crate) fn new(stealable: bool) -> Self {
        Self {
            rings: std::array::from_fn(|_| Ring::new()),
            owned: AtomicBool::new(false),
            stealable,
        }
    }

    /// The positions in `lane` that held tasks a moment ago. They count from its first push.
    #[inline(always)]
    pub(crate) fn span(&self, lane: Lane) -> Range<u64> {
        self.rings[lane as usize].span()
    }

    #[inline(always)]
    pub(crate) fn len(&self, lane: Lane) -> usize {
        let Range { start, end } = self.span(lane);
        end.saturating_sub(start) as usize
    }

    /// The tasks in all lanes.
    #[inline]
    pub(crate) fn backlog(&self) -> usize {
        Lane::ALL.into_iter().map(|lane| self.len(lane)).sum()
    }

    /// Whether some thread was their owner a moment ago.
    pub(crate) fn is_owned(&self) -> bool {
        self.owned.load(Relaxed)
    }

    /// Takes every task that can be taken now, for shutdown.
    pub(crate) fn drain(&self) -> Vec<Task> {
        Owner::claim(self).map_or_else(|| self.steal_all(), |owner| owner.take_all())
    }

    /// Takes every task, if these queues expect thieves.
    fn steal_all(&self) -> Vec<Task> {
        // SAFETY: the owner expects thieves.
        if self.stealable { unsafe { self.empty() } } else { Vec::new() }
    }

    /// # Safety
    /// The caller is the owner, or the queues are stealable.
    unsafe fn empty(&self) -> Vec<Task> {
        let mut tasks = Vec::new();
        for ring in self.rings.iter().filter(|ring| !ring.span().is_empty()) {
            // SAFETY: the caller's promise.
            unsafe { ring.steal(usize::MAX, |task| tasks.push(task)) };
        }
        tasks
    }
}

/// The right to push, which is what makes a thread a worker. Its methods panic once it is released.
///
/// `Q` is a reference or a `Box`, and so always leads to the same queues.
pub(crate) struct Owner<Q: Deref<Target = RunQueues>> {
    queues: Q,
    held: Cell<bool>,
}

impl<Q: Deref<Target = RunQueues>> Owner<Q> {
    /// Makes the caller the owner of `queues`, unless they have one.
    #[inline]
    pub(crate) fn claim(queues: Q) -> Option<Self> {
        let owner = Self { queues, held: Cell::new(false) };
        owner.reclaim().then_some(owner)
    }

    /// Owns the queues again, unless another thread does.
    #[inline]
    pub(crate) fn reclaim(&self) -> bool {
        let claimed = self.owned.compare_exchange(false, true, Acquire, Relaxed).is_ok();
        self.held.update(|held| held || claimed);
        claimed
    }

    /// Lets another thread claim the queues, tasks and all.
    #[inline]
    pub(crate) fn release(&self) {
        if self.held.replace(false) {
            self.owned.store(false, Release);
        }
    }

    #[inline(always)]
    pub(crate) fn is_held(&self) -> bool {
        self.held.get()
    }

    /// A ring of which the caller is the owner.
    #[inline(always)]
    fn own(&self, lane: Lane) -> &Ring {
        assert!(self.held.get());
        &self.rings[lane as usize]
    }

    #[inline(always)]
    pub(crate) fn push(&self, lane: Lane, task: Task) {
        // SAFETY: `own` has checked that we are the owner.
        unsafe { self.own(lane).push(task) }
    }

    /// Takes the oldest task of `lane`, if its position is below `end`.
    #[inline(always)]
    pub(crate) fn pop_before(&self, lane: Lane, end: u64) -> Option<Task> {
        // SAFETY: as for `push`, and only stealable queues have thieves.
        unsafe { self.own(lane).pop(end, self.stealable) }
    }

    #[inline(always)]
    pub(crate) fn pop(&self, lane: Lane) -> Option<Task> {
        self.pop_before(lane, u64::MAX)
    }

    /// Takes the task that was pushed last, unless a thief is at work on `lane`.
    #[inline(always)]
    pub(crate) fn pop_newest(&self, lane: Lane) -> Option<Task> {
        // SAFETY: as for `pop_before`.
        unsafe { self.own(lane).pop_newest(self.stealable) }
    }

    /// Swaps the oldest task with the one `places` behind it, in queues that nobody steals from.
    pub(crate) fn bring_forward(&self, lane: Lane, places: u32) {
        assert!(!self.stealable);
        // SAFETY: as for `push`, and there are no thieves.
        unsafe { self.own(lane).bring_forward(places.into()) }
    }

    /// Moves up to `most` of the oldest tasks in `victim`'s lane `from` to the back of our lane `to`.
    /// The victim may be these very queues.
    pub(crate) fn take_from(&self, victim: &RunQueues, from: Lane, to: Lane, most: usize) {
        let (ours, is_own) = (self.own(to), std::ptr::eq(victim, &**self));
        assert!(if is_own { from != to } else { victim.stealable });
        // SAFETY: we own `ours`, and own the victim too unless it expects thieves.
        unsafe {
            // Room comes first: two thieves that each held the other's lock could not make any.
            ours.reserve(most as u64);
            victim.rings[from as usize].steal(most, |task| ours.push(task));
        }
    }

    pub(crate) fn take_all(&self) -> Vec<Task> {
        assert!(self.held.get());
        // SAFETY: we are the owner.
        unsafe { self.empty() }
    }

    /// Gives back the room that a burst took.
    #[inline]
    pub(crate) fn trim(&self) {
        // SAFETY: as for `push`.
        Lane::ALL.into_iter().for_each(|lane| unsafe { self.own(lane).trim() });
    }
}

impl<Q: Deref<Target = RunQueues>> Deref for Owner<Q> {
    type Target = RunQueues;

    #[inline(always)]
    fn deref(&self) -> &RunQueues {
        &self.queues
    }
}

impl<Q: Deref<Target = RunQueues>> Drop for Owner<Q> {
    fn drop(&mut self) {
        self.release();
    }
}
