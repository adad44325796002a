//! The messages of a broadcast, numbered from zero, in blocks of slots that are each used once.
//!
//! A receiver keeps the block that it is reading, so it needs the channel's lock only to find the
//! next. Each slot has a latch of its own, because a message that is not `Sync` may be cloned by
//! only one thread at a time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::Relaxed;

use rt_task::latch::{LatchGuard, SpinLatch};

pub(super) struct Slot<T> {
    message: SpinLatch<Option<T>>,
    /// The receivers that have yet to read it; zero when there is no message. Written under the
    /// slot's latch.
    unread: AtomicUsize,
}

impl<T> Slot<T> {
    fn is_empty(&self) -> bool {
        self.unread.load(Relaxed) == 0
    }

    fn take(&self, mut message: LatchGuard<'_, Option<T>>) -> Option<T> {
        self.unread.store(0, Relaxed);
        message.take()
    }

    /// Shows the message to one of its receivers, for whom it counts as read even if `look` panics.
    /// The last of them drops it. `None` if it has been evicted.
    #[inline]
    pub(super) fn read<R>(&self, look: impl FnOnce(&T) -> R) -> Option<R> {
        let message = self.message.lock();
        let others = self.unread.load(Relaxed).checked_sub(1)?;
        if others == 0 {
            return self.take(message).as_ref().map(look);
        }
        self.unread.store(others, Relaxed);
        message.as_ref().map(look)
    }

    /// Counts the message as read by one of its receivers, and gives it to the last of them.
    fn skip(&self) -> Option<T> {
        let mut message = self.message.lock();
        let others = self.unread.load(Relaxed).checked_sub(1)?;
        self.unread.store(others, Relaxed);
        message.take_if(|_| others == 0)
    }
}

pub(super) struct Block<T>(Arc<[Slot<T>]>);

impl<T> Block<T> {
    /// Longer blocks make fewer allocations and visits to the channel's lock, and a larger channel
    /// when it is nearly empty.
    pub(super) const LEN: u64 = match size_of::<T>() {
        _ if cfg!(rt_loom) => 2,
        0..=256 => 32,
        _ => 8,
    };

    fn new() -> Self {
        let slot = |_| Slot { message: SpinLatch::new(None), unread: AtomicUsize::new(0) };
        Self((0..Self::LEN).map(slot).collect())
    }

    /// The slot of message number `position`, which this block covers.
    #[inline]
    pub(super) fn slot(&self, position: u64) -> &Slot<T> {
        &self.0[(position % Self::LEN) as usize]
    }
}

impl<T> Clone for Block<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// Positions in one block that a departing receiver will not read. Dropping this counts them as read.
pub(super) struct Skipped<T>(pub(super) Block<T>, pub(super) Range<u64>);

impl<T> Drop for Skipped<T> {
    fn drop(&mut self) {
        // All are taken before any is dropped, so a destructor that panics leaves none behind.
        let skip = |position| self.0.slot(position).skip();
        drop(self.1.clone().filter_map(skip).collect::<Vec<_>>());
    }
}

/// An evicted message, to be dropped once the channel's lock is free.
pub(super) struct Evicted<T> {
    _message: Option<T>,
    /// Where it still is, if a receiver was cloning it: that may take any time, or use the channel.
    in_use: Option<(Block<T>, u64)>,
}

impl<T> Drop for Evicted<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some((block, position)) = &self.in_use {
            let slot = block.slot(*position);
            slot.take(slot.message.lock());
        }
    }
}

pub(super) struct Log<T> {
    blocks: VecDeque<Block<T>>,
    /// The number of the first block.
    first: u64,
}

impl<T> Log<T> {
    pub(super) fn new() -> Self {
        Self { blocks: VecDeque::new(), first: 0 }
    }

    /// The block that covers `position`, if it is still kept.
    #[inline]
    pub(super) fn block(&self, position: u64) -> Option<&Block<T>> {
        self.blocks.get((position / Block::<T>::LEN).checked_sub(self.first)? as usize)
    }

    /// Appends message number `end`, for that many `receivers`.
    #[inline]
    pub(super) fn push(&mut self, end: u64, message: T, receivers: usize) {
        if end.is_multiple_of(Block::<T>::LEN) {
            self.extend(end);
        }
        let slot = self.blocks[self.blocks.len() - 1].slot(end);
        let mut place = slot.message.lock();
        *place = Some(message);
        slot.unread.store(receivers, Relaxed);
    }

    #[cold]
    fn extend(&mut self, end: u64) {
        let spare = self.trim(end);
        self.blocks.push_back(spare.unwrap_or_else(Block::new));
    }

    /// Evicts the message at `position`, if some receiver has not read it.
    #[inline]
    pub(super) fn evict(&self, position: u64) -> Option<Evicted<T>> {
        let block = self.block(position).filter(|block| !block.slot(position).is_empty())?;
        let slot = block.slot(position);
        Some(match slot.message.try_lock() {
            Some(message) => Evicted { _message: slot.take(message), in_use: None },
            None => Evicted { _message: None, in_use: Some((block.clone(), position)) },
        })
    }

    /// Lets go of the blocks that are done with, where `end` messages have been sent. Returns one
    /// that nobody else holds, if there is one.
    ///
    /// Messages are read and evicted in order, so a block is done with when its last slot is.
    /// Whoever may yet empty an earlier slot holds the block, so no message is dropped here.
    pub(super) fn trim(&mut self, end: u64) -> Option<Block<T>> {
        let mut spare = None;
        while self.first < end / Block::<T>::LEN
            && let Some(mut block) =
                self.blocks.pop_front_if(|block| block.slot(Block::<T>::LEN - 1).is_empty())
        {
            self.first += 1;
            if Arc::get_mut(&mut block.0).is_some() {
                spare = Some(block);
            }
        }
        if self.blocks.capacity() > 64.max(4 * self.blocks.len()) {
            self.blocks.shrink_to(2 * self.blocks.len());
        }
        spare
    }

    /// How many of the messages at `positions` are held. Those that are follow those that are not.
    pub(super) fn count_held(&self, positions: Range<u64>) -> usize {
        let (mut low, mut high) = (positions.start, positions.end);
        while low < high {
            let middle = low.midpoint(high);
            if self.block(middle).is_none_or(|block| block.slot(middle).is_empty()) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        (positions.end - low) as usize
    }
}
