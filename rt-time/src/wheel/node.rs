//! The part of a timer that its wheel can see.
//!
//! # Who may touch what
//!
//! The *owner* is whoever has the [`TimerEntry`](super::TimerEntry). A node is *registered* while
//! `slot` is not `UNREGISTERED`.
//!
//! 1. Only the owner registers a node, under the wheel's lock. A registered node is in that slot's
//!    list, and stays where it is in memory.
//! 2. While it is registered, `links`, `slot` and `granularity` change only under that lock.
//! 3. `waker` is initialised exactly while the node is registered. The owner writes it just before
//!    it registers the node. After that it is only read: compared by the owner, and copied out once
//!    by whoever deregisters the node.
//! 4. Storing `UNREGISTERED`, with release, is the wheel's last access. An owner that reads it,
//!    with acquire, has the node to itself again, and may free it without the lock.
//! 5. Only the owner writes `deadline`, and without the lock it only makes a registered node's
//!    later. A wheel that misses the change wakes the timer early, and the timer, which trusts only
//!    the clock, is registered again.

use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU8;
use std::task::Waker;

use rt_task::list::{self, Links};
use rt_task::loom::UnsafeCell;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};
use rt_task::loom::atomic::{AtomicU32, AtomicU64};

use super::coalescing::Granularity;
use crate::monotonic::Nanos;

const UNREGISTERED: u32 = u32::MAX;

pub(super) struct TimerNode {
    links: Links<Self>,
    deadline: AtomicU64,
    slot: AtomicU32,
    granularity: AtomicU8,
    waker: UnsafeCell<MaybeUninit<Waker>>,
}

// SAFETY: the rules above order every write to `waker` with every other access to it.
unsafe impl Sync for TimerNode {}

impl list::Node for TimerNode {
    #[inline]
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl TimerNode {
    #[inline]
    pub(super) fn new(deadline: Nanos) -> Self {
        Self {
            links: Links::new(),
            deadline: AtomicU64::new(deadline),
            slot: AtomicU32::new(UNREGISTERED),
            granularity: AtomicU8::new(Granularity::EXACT.0),
            waker: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }

    #[inline]
    pub(super) fn deadline(&self) -> Nanos {
        self.deadline.load(Relaxed)
    }

    #[inline]
    pub(super) fn set_deadline(&self, deadline: Nanos) {
        self.deadline.store(deadline, Relaxed);
    }

    #[inline]
    pub(super) fn granularity(&self) -> Granularity {
        Granularity(self.granularity.load(Relaxed))
    }

    #[inline]
    pub(super) fn set_granularity(&self, granularity: Granularity) {
        self.granularity.store(granularity.0, Relaxed);
    }

    /// The slot that it is registered in. Only `None` can be relied on without the lock.
    #[inline]
    pub(super) fn slot(&self) -> Option<usize> {
        Some(self.slot.load(Acquire)).filter(|&slot| slot != UNREGISTERED).map(|slot| slot as usize)
    }

    /// Records the list that the node has just joined.
    #[inline]
    pub(super) fn set_slot(&self, slot: usize) {
        self.slot.store(slot as u32, Relaxed);
    }

    /// # Safety
    /// The caller is the owner, has seen that the node is unregistered, and registers it next.
    #[inline]
    pub(super) unsafe fn set_waker(&self, waker: Waker) {
        // SAFETY: rules 3 and 4.
        self.waker.with_mut(|place| unsafe { place.write(MaybeUninit::new(waker)) });
    }

    /// Whether the node is registered with an equivalent of `waker`. If the wheel is taking it at
    /// this moment, its wake is still to come.
    ///
    /// # Safety
    /// The caller is the owner.
    #[inline]
    pub(super) unsafe fn will_wake(&self, waker: &Waker) -> bool {
        // SAFETY: we wrote the waker and nobody else writes it (rule 3). It may have been copied
        // out and consumed by now, but `will_wake` only compares addresses.
        self.slot().is_some()
            && self.waker.with(|own| unsafe { (*own).assume_init_ref().will_wake(waker) })
    }

    /// Hands a node back to its owner, and takes its waker.
    ///
    /// # Safety
    /// The node was registered, and the caller has just taken it off its list and still holds the
    /// lock. The node may be freed before this returns.
    #[inline]
    pub(super) unsafe fn deregister(node: NonNull<Self>) -> Waker {
        // SAFETY: rules 1 and 3. No reference to anything but the atomic outlasts the store (rule
        // 4).
        unsafe {
            let waker = node.as_ref().waker.with(|waker| (*waker).assume_init_read());
            (*node.as_ptr()).slot.store(UNREGISTERED, Release);
            waker
        }
    }
}
