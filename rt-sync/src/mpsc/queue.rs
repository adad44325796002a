//! The messages that the receiver has not yet collected, in chunks that it takes whole.

#![forbid(unsafe_code)]

use std::collections::VecDeque;
use std::mem;

pub(super) type Chunk<T> = VecDeque<T>;

pub(super) struct ChunkQueue<T> {
    /// Takes new messages.
    open: Chunk<T>,
    /// Older messages, oldest first.
    sealed: VecDeque<Chunk<T>>,
    mode: QueueMode,
    /// Whether a chunk has ever been sealed. If so, one that outgrows its first few slots takes its
    /// full length at once, so that backlogs in a row do not each pay for the doubling.
    had_backlog: bool,
}

/// What becomes of the chunk that the receiver has emptied.
#[derive(PartialEq)]
enum QueueMode {
    /// It takes new messages. None is sealed.
    Steady,
    /// It is freed.
    Backlog,
    /// It is freed, and was a backlog's last. The final message was moved to a small chunk, so that
    /// the receiver collects once more, and is not left holding the large one.
    Ending,
}

impl<T> ChunkQueue<T> {
    /// The length at which a chunk stops doubling. It bounds both the copying that a push can do
    /// under the lock and what steady traffic keeps, which is two chunks; a backlog allocates
    /// once per chunk. One poll's budget of sends fits, so steady traffic never allocates, unless
    /// that would take more than a mebibyte.
    const CHUNK: usize = match size_of::<T>() {
        0..=32 => 512,
        33..=8192 => 128,
        size => 1 << (1_usize << 20).div_ceil(size).ilog2(),
    };

    pub(super) const fn new() -> Self {
        Self {
            open: Chunk::new(),
            sealed: VecDeque::new(),
            mode: QueueMode::Steady,
            had_backlog: false,
        }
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
        let len = self.open.len();
        if len < Self::CHUNK {
            self.open.reserve(if self.had_backlog && len > 0 { Self::CHUNK - len } else { 1 });
        } else {
            (self.mode, self.had_backlog) = (QueueMode::Backlog, true);
            self.sealed.push_back(mem::replace(&mut self.open, Chunk::with_capacity(Self::CHUNK)));
        }
    }

    /// Exchanges the empty `batch` for the oldest chunk, which is empty only if the queue is.
    #[inline]
    pub(super) fn collect(&mut self, batch: &mut Chunk<T>) {
        debug_assert!(batch.is_empty());
        if self.mode == QueueMode::Steady {
            // Rewinds it, so that light traffic stays on its first cache line.
            batch.clear();
            mem::swap(batch, &mut self.open);
        } else {
            self.collect_backlog(batch);
        }
    }

    #[cold]
    fn collect_backlog(&mut self, batch: &mut Chunk<T>) {
        if let Some(oldest) = self.sealed.pop_front() {
            *batch = oldest;
            return;
        }
        self.sealed.shrink_to(4);
        *batch = mem::take(&mut self.open);
        match (mem::replace(&mut self.mode, QueueMode::Steady), batch.len()) {
            (QueueMode::Backlog, 1) => batch.shrink_to_fit(),
            (QueueMode::Backlog, _) => {
                self.open.extend(batch.pop_back());
                self.mode = QueueMode::Ending;
            }
            _ => {}
        }
    }

    /// Empties the queue, giving its chunks oldest first.
    pub(super) fn take_all(&mut self) -> (VecDeque<Chunk<T>>, Chunk<T>) {
        (mem::take(&mut self.sealed), mem::take(&mut self.open))
    }
}
