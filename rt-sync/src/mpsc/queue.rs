//! The messages that the receiver has not yet collected, in chunks that it takes whole.

#![forbid(unsafe_code)]

use std::collections::VecDeque;
use std::mem;

pub(super) type Chunk<T> = VecDeque<T>;

pub(super) struct Queue<T> {
    /// Takes new messages.
    open: Chunk<T>,
    /// Older messages, oldest first.
    sealed: VecDeque<Chunk<T>>,
}

impl<T> Queue<T> {
    /// The length at which a chunk stops doubling. It bounds both the copying that a push can do
    /// under the lock and what a drained channel keeps, which is two chunks; a backlog allocates
    /// once per chunk. One poll's budget of sends fits, so steady traffic never allocates, unless
    /// that would take more than a mebibyte.
    const CHUNK: usize = match size_of::<T>() {
        0..=32 => 512,
        33..=8192 => 128,
        size => 1 << (1_usize << 20).div_ceil(size).ilog2(),
    };

    pub(super) const fn new() -> Self {
        Self { open: Chunk::new(), sealed: VecDeque::new() }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, message: T) {
        if self.open.len() == self.open.capacity() {
            self.grow();
        }
        self.open.push_back(message);
    }

    #[cold]
    fn grow(&mut self) {
        if self.open.len() < Self::CHUNK {
            self.open.reserve(1);
        } else {
            self.sealed.push_back(mem::replace(&mut self.open, Chunk::with_capacity(Self::CHUNK)));
        }
    }

    /// Exchanges the empty `inbox` for the oldest chunk, which is empty only if the queue is.
    #[inline]
    pub(super) fn collect(&mut self, inbox: &mut Chunk<T>) {
        debug_assert!(inbox.is_empty());
        if self.sealed.is_empty() {
            // Rewinds it, so that light traffic stays on its first cache line.
            inbox.clear();
            mem::swap(inbox, &mut self.open);
        } else {
            self.collect_sealed(inbox);
        }
    }

    #[cold]
    fn collect_sealed(&mut self, inbox: &mut Chunk<T>) {
        *inbox = self.sealed.pop_front().unwrap_or_default();
        if self.sealed.is_empty() {
            self.sealed.shrink_to(4);
        }
    }

    /// Empties the queue, giving its chunks oldest first.
    pub(super) fn take_all(&mut self) -> (VecDeque<Chunk<T>>, Chunk<T>) {
        (mem::take(&mut self.sealed), mem::take(&mut self.open))
    }
}
