//! The messages of a broadcast, numbered from zero, in blocks of slots that are each used once.
//!
//! A receiver keeps the block that it is reading, so it needs the channel's lock only to find the
//! next.

#![forbid(unsafe_code)]

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::slot::LogSlot;

pub(super) struct LogBlock<T>(Arc<[LogSlot<T>]>);

impl<T> LogBlock<T> {
    /// Longer blocks make fewer allocations and visits to the channel's lock, and a larger channel
    /// when it is nearly empty.
    pub(super) const LEN: u64 = match size_of::<T>() {
        _ if cfg!(rt_loom) => 2,
        0..=256 => 32,
        _ => 8,
    };

    fn new() -> Self {
        Self((0..Self::LEN).map(|_| LogSlot::new()).collect())
    }

    /// The slot of message number `position`, which this block covers.
    #[inline]
    pub(super) fn slot(&self, position: u64) -> &LogSlot<T> {
        &self.0[(position % Self::LEN) as usize]
    }
}

impl<T> Clone for LogBlock<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

pub(super) struct MessageLog<T> {
    blocks: VecDeque<LogBlock<T>>,
    /// The number of the first block.
    first: u64,
}

impl<T> MessageLog<T> {
    pub(super) fn new() -> Self {
        Self { blocks: VecDeque::new(), first: 0 }
    }

    /// The block that covers `position`, if it is still kept.
    #[inline]
    pub(super) fn block(&self, position: u64) -> Option<&LogBlock<T>> {
        self.blocks.get((position / LogBlock::<T>::LEN).checked_sub(self.first)? as usize)
    }

    /// Appends the message that follows those in `window`, for that many `receivers`.
    #[inline]
    pub(super) fn push(&mut self, window: Range<u64>, message: T, receivers: usize) {
        let end = window.end;
        if end.is_multiple_of(LogBlock::<T>::LEN) {
            self.extend(window);
        }
        self.blocks[self.blocks.len() - 1].slot(end).fill(message, receivers);
    }

    #[cold]
    fn extend(&mut self, window: Range<u64>) {
        let spare = self.trim(window);
        self.blocks.push_back(spare.unwrap_or_else(LogBlock::new));
    }

    /// Lets go of the blocks that are done with, where `window` has the messages that have been
    /// sent and not evicted. Returns one that nobody else holds, if there is one.
    ///
    /// Messages are read and evicted in order, so a block is done with when its last one is.
    /// Whoever may yet empty a slot of it holds the block, so no message is dropped here.
    pub(super) fn trim(&mut self, window: Range<u64>) -> Option<LogBlock<T>> {
        let (len, mut spare) = (LogBlock::<T>::LEN, None);
        while self.first < window.end / len
            && let Some(front) = self.blocks.front()
            && (self.first < window.start / len || front.slot(len - 1).is_empty())
            && let Some(mut block) = self.blocks.pop_front()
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
