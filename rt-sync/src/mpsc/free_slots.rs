//! How a bounded channel counts its free slots, and how a waiting sender learns of one.
//!
//! A slot is free, taken by a sender, or filled by a message. That is in the queue, or in the
//! *batch* that the receiver has taken from the queue and reads without the lock. All changes
//! happen under the channel's lock but one: the receiver frees a slot of its batch by counting
//! [`Unread`] down. Senders look at that word only when [`FreeSlots`] runs out, so each side mostly
//! keeps to its own cache line.
//!
//! No wake-up is lost, because a sender that is about to wait and the receiver both use a
//! read-modify-write on that one word. If the sender's comes second, it sees the freed slot. If the
//! receiver's does, it sees `WAITING`, and takes the lock to serve the waiters. While the batch is
//! empty no flag is needed: the receiver cannot free a slot without the lock.

#![forbid(unsafe_code)]

use rt_task::loom::atomic::{AtomicUsize, Ordering};

/// Senders may be waiting. Any holder of the lock sets it; only the receiver clears it.
const WAITING: usize = 1;
const MESSAGE: usize = 2;

/// The number of messages in the receiver's batch, and `WAITING`.
pub(super) struct Unread(AtomicUsize);

impl Unread {
    pub(super) fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    /// For the receiver: frees `count` slots of the batch. On `false` it must go on to take the
    /// lock, [`FreeSlots::recount`], serve the waiters and [`reset`](Self::reset).
    #[inline]
    pub(super) fn free(&self, count: usize) -> bool {
        self.0.load(Ordering::Relaxed) & WAITING == 0
            && self.0.fetch_sub(count * MESSAGE, Ordering::Release) & WAITING == 0
    }

    /// For the receiver, under the lock, when no other thread can write the word.
    #[inline]
    pub(super) fn reset(&self, unread: usize, waiting: bool) {
        self.0.store(unread * MESSAGE + usize::from(waiting), Ordering::Relaxed);
    }
}

/// The senders' view of the slots, kept under the lock.
pub(super) struct FreeSlots {
    /// Slots known to be free.
    free: usize,
    /// Slots that were in the batch when last counted.
    collected: usize,
}

impl FreeSlots {
    pub(super) fn new(capacity: usize) -> Self {
        Self { free: capacity, collected: 0 }
    }

    /// The number of free slots, which is exact only if it is below `wanted`.
    #[inline]
    pub(super) fn available(&mut self, wanted: usize, unread: &Unread) -> usize {
        if self.free < wanted {
            self.recount(unread.0.load(Ordering::Acquire) / MESSAGE);
        }
        self.free
    }

    /// Whether no slot is known to be free.
    #[inline]
    pub(super) fn is_exhausted(&self) -> bool {
        self.free == 0
    }

    /// Takes `count` of the slots known to be free, if there are that many.
    #[inline]
    pub(super) fn take(&mut self, count: usize) -> bool {
        self.free.checked_sub(count).map(|left| self.free = left).is_some()
    }

    #[inline]
    pub(super) fn give_back(&mut self, count: usize) {
        self.free += count;
    }

    /// Notes that `count` messages have moved from the queue to the batch.
    #[inline]
    pub(super) fn note_collected(&mut self, count: usize) {
        self.collected += count;
    }

    /// Notes that the batch is down to `unread` messages.
    #[inline]
    pub(super) fn recount(&mut self, unread: usize) {
        self.free += self.collected - unread;
        self.collected = unread;
    }

    /// Counts the slots freed so far, and makes the receiver take the lock for any others.
    #[inline]
    pub(super) fn announce_waiter(&mut self, unread: &Unread) {
        if self.collected > 0 {
            self.recount(unread.0.fetch_or(WAITING, Ordering::Acquire) / MESSAGE);
        }
    }
}
