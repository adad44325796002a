//! The receiving end.

#![forbid(unsafe_code)]

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::task::Poll;

use rt_task::loom::Arc;
use rt_task::spin::Naps;
use rt_task::{budget, coop, park};

use super::chan::Chan;
use super::error::{RecvError, TryRecvError};
use super::log::LogBlock;
use super::reentry;
use super::slot::LockMode;
use crate::fmt_macros::opaque_debug;
use crate::wait_list::Waiter;

/// A receiving end of a broadcast [`channel`](super::channel).
///
/// Dropping it drops the messages that only it had yet to receive.
pub struct Receiver<T> {
    chan: Arc<Chan<T>>,
    /// The position of the next message.
    next: u64,
    /// The block last read, which covers the positions from `next` up to `block_end`.
    block: Option<LogBlock<T>>,
    block_end: u64,
}

impl<T> UnwindSafe for Receiver<T> {}
impl<T> RefUnwindSafe for Receiver<T> {}
opaque_debug!(Receiver<T>);

impl<T> Receiver<T> {
    pub(super) fn new(chan: Arc<Chan<T>>) -> Self {
        let next = {
            let mut locked = chan.lock();
            locked.receivers += 1;
            chan.window().end
        };
        Self { chan, next, block: None, block_end: 0 }
    }

    /// The number of messages that this has yet to receive, counting those that it has missed. If
    /// that is above the capacity, the next receive reports a lag.
    pub fn len(&self) -> usize {
        usize::try_from(self.chan.window().end - self.next).unwrap_or(usize::MAX)
    }

    /// Whether this has received every message.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether both receive from the same channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.chan, &other.chan)
    }

    /// The number of senders, weak ones aside.
    pub fn sender_strong_count(&self) -> usize {
        self.chan.senders.strong()
    }

    /// The number of weak senders.
    pub fn sender_weak_count(&self) -> usize {
        self.chan.senders.weak()
    }

    /// Whether every sender is gone. There may still be messages to receive.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.chan.senders.are_gone()
    }

    #[cold]
    fn find_block(&mut self) {
        // Dropped after the lock; a block that the log has let go is freed by its last reader.
        let _previous = self.block.take();
        let mut locked = self.chan.lock();
        let _spare = locked.log.trim(self.chan.window());
        self.block = locked.log.block(self.next).cloned();
        self.block_end = (self.next + 1).next_multiple_of(LogBlock::<T>::LEN);
        drop(locked);
    }
}

impl<T: Clone> Receiver<T> {
    /// Makes another receiver, of the messages that are sent from now on.
    pub fn resubscribe(&self) -> Self {
        Self::new(Arc::clone(&self.chan))
    }

    /// Waits for the next message, and clones it.
    ///
    /// After [`RecvError::Lagged`] the receiver works as before, from the oldest message left.
    ///
    /// # Cancel safety
    ///
    /// Cancel-safe: a message counts as received only in the poll that returns it.
    #[inline]
    pub async fn recv(&mut self) -> Result<T, RecvError> {
        let mut naps = Naps::default();
        loop {
            // Most receives find a message, and need not build a waiter.
            if self.chan.window().end > self.next && coop::has_budget_remaining() {
                budget::spend();
            } else {
                Waiter::new(&*self.chan, self.next).await;
            }
            if let Poll::Ready(result) = self.poll_next(LockMode::Spin) {
                return result;
            } else if let Some(message) = self.take_reentrant() {
                return Ok(message);
            }
            // The yield lets this worker's other tasks run, and the short sleep lets the cloning
            // thread.
            naps.take();
            coop::yield_now().await;
        }
    }

    /// Clones the next message if there is one.
    #[inline]
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        if self.is_empty() && !self.is_closed() {
            return Err(TryRecvError::Empty);
        }
        self.take_next().map_err(|error| match error {
            RecvError::Closed => TryRecvError::Closed,
            RecvError::Lagged(missed) => TryRecvError::Lagged(missed),
        })
    }

    /// [`recv`](Self::recv) for a thread that may block.
    ///
    /// # Panics
    ///
    /// If called from async code that the runtime is running.
    #[track_caller]
    pub fn blocking_recv(&mut self) -> Result<T, RecvError> {
        park::assert_may_block();
        if self.is_empty() {
            park::block_on(Waiter::new(&*self.chan, self.next));
        }
        self.take_next()
    }

    #[inline]
    fn take_next(&mut self) -> Result<T, RecvError> {
        match self.poll_next(LockMode::Spin) {
            Poll::Ready(result) => result,
            Poll::Pending => self.take_after_clone(),
        }
    }

    #[cold]
    fn take_after_clone(&mut self) -> Result<T, RecvError> {
        if let Some(message) = self.take_reentrant() {
            return Ok(message);
        }
        let Poll::Ready(result) = self.poll_next(LockMode::Block) else { unreachable!() };
        result
    }

    /// For after a `Pending` from [`poll_next`](Self::poll_next). Takes the message if this call
    /// comes from inside that message's own `clone`, where waiting for the slot would deadlock.
    #[cold]
    fn take_reentrant(&mut self) -> Option<T> {
        let block = self.block.as_ref()?;
        reentry::with_message(block.slot(self.next), |message| {
            self.chan.defer_read(block.clone(), self.next);
            self.next += 1;
            message.clone()
        })
    }

    /// The caller has seen either a new message or that the senders are gone. `Pending` means that
    /// another receiver is cloning the message, and wakes nobody.
    #[inline(always)]
    fn poll_next(&mut self, mode: LockMode) -> Poll<Result<T, RecvError>> {
        loop {
            let (position, window) = (self.next, self.chan.window());
            if position == window.end {
                return Poll::Ready(Err(RecvError::Closed));
            } else if position < window.start {
                self.next = window.start;
                return Poll::Ready(Err(RecvError::Lagged(window.start - position)));
            } else if position >= self.block_end {
                self.find_block();
            }
            // With no block or no message, it was evicted just now, as the next look will show.
            let Some(block) = &self.block else { continue };
            // Moved on first, so that a message whose `clone` panics is not read twice.
            self.next += 1;
            let read = block.slot(position).read(mode);
            if let Poll::Ready(Some(message)) = read {
                self.chan.retry_any_deferred();
                return Poll::Ready(Ok(message));
            }
            self.next = position;
            if read.is_pending() {
                return Poll::Pending;
            }
        }
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.chan.unsubscribe(self.next);
    }
}
