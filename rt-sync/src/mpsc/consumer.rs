//! The receiving end. It *collects* a chunk of messages from the queue under the lock, and then
//! reads that, its *batch*, without the lock.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::task::{Context, Poll, Waker, ready};

use rt_task::budget::{self, Wait};
use rt_task::contain;
use rt_task::loom::Arc;
use rt_task::loom::atomic::Ordering;

use super::chan::{Chan, Locked};
use super::error::TryRecvError;
use super::queue::Chunk;
use crate::wait_list::WakerId;

/// Spin-loop hints for which a blocking receiver waits for more of a stream's messages before it
/// collects: about a microsecond, which is added to their latency.
const GATHER_PAUSE: u32 = 64;

pub(super) struct Consumer<T, const BOUNDED: bool> {
    batch: Chunk<T>,
    pub(super) chan: Arc<Chan<T>>,
    /// The waker last left in the channel. It is still there while `Chan::parked` is set.
    parked_as: WakerId,
    /// Whether a blocking receiver last found a few messages waiting, and room for many more.
    streaming: bool,
    /// The smallest backlog seen at the moments when the budget ran out, since the channel was last
    /// empty. A larger one means that the receiver is falling behind.
    least_backlog: usize,
}

// SAFETY: no method reaches a message through `&self`.
unsafe impl<T: Send, const BOUNDED: bool> Sync for Consumer<T, BOUNDED> {}
impl<T, const BOUNDED: bool> Unpin for Consumer<T, BOUNDED> {}
impl<T, const BOUNDED: bool> UnwindSafe for Consumer<T, BOUNDED> {}
impl<T, const BOUNDED: bool> RefUnwindSafe for Consumer<T, BOUNDED> {}

impl<T, const BOUNDED: bool> Consumer<T, BOUNDED> {
    pub(super) fn new(chan: Arc<Chan<T>>) -> Self {
        Self {
            batch: Chunk::new(),
            chan,
            parked_as: WakerId::of(None),
            streaming: false,
            least_backlog: usize::MAX,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.batch.len() + self.chan.queued.load(Ordering::Relaxed)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.chan.is_closed() || self.chan.senders.are_gone()
    }

    pub(super) fn close(&mut self) {
        // The next poll may have a new answer without having been woken.
        self.parked_as = WakerId::of(None);
        self.chan.close(|_| ());
    }

    /// Waits for a message or the end. The caller must then [`pop`](Self::pop) it.
    #[inline(always)]
    pub(super) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.catch_up_if_behind();
        budget::poll_op(cx, Wait::Channel, |cx| self.poll_consume(1, cx.waker()).map(drop))
    }

    /// Nothing holds back an unbounded channel's senders, so its receiver asks for more time when
    /// it runs out of budget with a backlog that has grown.
    #[inline(always)]
    fn catch_up_if_behind(&mut self) {
        if !BOUNDED && budget::is_low() {
            self.compare_backlog();
        }
    }

    #[cold]
    fn compare_backlog(&mut self) {
        if !rt_task::coop::has_budget_remaining() {
            self.least_backlog = self.least_backlog.min(self.len());
            if self.len() > self.least_backlog {
                budget::catch_up();
            }
        }
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<T> {
        self.batch.pop_front()
    }

    #[inline]
    pub(super) fn try_recv(&mut self) -> Result<T, TryRecvError> {
        if self.consume(1) == 0 {
            // A message may have come just before the end, so only the lock can tell.
            if !self.is_closed() || self.collect(1, None).is_pending() {
                return Err(TryRecvError::Empty);
            }
        }
        self.batch.pop_front().ok_or(TryRecvError::Disconnected)
    }

    /// [`try_recv`](Self::try_recv) for a thread that is about to block. If it has caught up with a
    /// stream, it first lets more gather, as each collection costs the senders their cache lines.
    #[inline]
    pub(super) fn try_recv_from_stream(&mut self) -> Option<T> {
        let collects = self.batch.is_empty();
        if collects && self.streaming {
            (0..GATHER_PAUSE).for_each(|_| std::hint::spin_loop());
        }
        let message = self.try_recv().ok();
        if collects {
            self.streaming = (1..self.chan.capacity / 4).contains(&self.batch.len());
        }
        message
    }

    pub(super) fn poll_recv_many(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut Vec<T>,
        limit: usize,
    ) -> Poll<usize> {
        if limit == 0 {
            return budget::poll_op(cx, Wait::Channel, |_| Poll::Ready(0));
        }
        self.catch_up_if_behind();
        let mut consumed =
            ready!(budget::poll_op(cx, Wait::Channel, |cx| self.poll_consume(limit, cx.waker())));
        // Messages that arrive from now on are left for the next call, or a fast sender could
        // prolong this one without end.
        let limit = limit.min(self.len());
        let mut received = 0;
        while consumed > 0 {
            buffer.extend(self.batch.drain(..consumed));
            received += consumed;
            consumed = if received < limit { self.consume(limit - received) } else { 0 };
        }
        Poll::Ready(received)
    }

    /// Frees the slots of up to `limit` messages, and says how many. They are at the front of
    /// `batch`, and the caller must remove them.
    #[inline]
    fn consume(&mut self, limit: usize) -> usize {
        if !self.batch.is_empty() {
            self.consume_collected(limit)
        } else if self.chan.queued.load(Ordering::Relaxed) > 0
            && let Poll::Ready(count) = self.collect(limit, None)
        {
            count
        } else {
            0
        }
    }

    /// As [`consume`](Self::consume), but waits for a message. Zero means that none can come.
    #[inline]
    fn poll_consume(&mut self, limit: usize, waker: &Waker) -> Poll<usize> {
        if self.batch.is_empty() {
            self.poll_collect(limit, waker)
        } else {
            Poll::Ready(self.consume_collected(limit))
        }
    }

    #[inline]
    fn consume_collected(&mut self, limit: usize) -> usize {
        let count = limit.min(self.batch.len());
        if BOUNDED && !self.chan.unread.free(count) {
            self.free_for_senders(count);
        }
        count
    }

    #[inline(never)]
    fn free_for_senders(&self, count: usize) {
        let unread = self.batch.len() - count;
        // As in `collect`.
        contain(|| Self::publish_unread(&self.chan, &mut self.chan.lock(), unread));
    }

    /// Tells the senders that `unread` messages are left in the batch.
    #[inline]
    fn publish_unread(chan: &Chan<T>, locked: &mut Locked<'_, T>, unread: usize) {
        locked.free_slots.recount(unread);
        chan.serve_senders(locked);
        chan.unread.reset(unread, !locked.is_empty());
    }

    #[inline(never)]
    fn poll_collect(&mut self, limit: usize, waker: &Waker) -> Poll<usize> {
        if self.chan.queued.load(Ordering::Relaxed) > 0 {
            // Only this end empties the queue, so there will be no need to wait.
            self.collect(limit, None)
        } else if self.chan.parked.load(Ordering::Relaxed)
            && self.parked_as == WakerId::of(Some(waker))
        {
            // Whoever clears the flag then wakes that waker, and the poll that follows sees it.
            Poll::Pending
        } else {
            self.collect(limit, Some(waker.clone()))
        }
    }

    /// Refills the empty batch and [consumes](Self::consume) from it. If the queue is empty, stores
    /// `waker` for the next send to wake.
    #[inline]
    fn collect(&mut self, limit: usize, waker: Option<Waker>) -> Poll<usize> {
        let mut consumed = Poll::Pending;
        // The unlock wakes the senders that got the freed slots. Were a panic there to keep the
        // caller from removing those messages, their slots would be freed twice.
        contain(|| self.collect_into(&mut consumed, limit, waker));
        consumed
    }

    #[inline(always)]
    fn collect_into(&mut self, consumed: &mut Poll<usize>, limit: usize, mut waker: Option<Waker>) {
        let chan = &*self.chan;
        // The guard, a local, is dropped before the waker, an argument.
        let mut locked = chan.lock();
        let queued = chan.queued.load(Ordering::Relaxed);
        if queued == 0 {
            self.least_backlog = usize::MAX;
            if chan.has_ended(&locked) {
                *consumed = Poll::Ready(0);
            } else if waker.is_some() {
                self.parked_as = WakerId::of(waker.as_ref());
                std::mem::swap(&mut locked.receiver, &mut waker);
                chan.parked.store(true, Ordering::Relaxed);
            }
            return;
        }
        locked.queue.collect(&mut self.batch);
        let collected = self.batch.len();
        chan.queued.store(queued - collected, Ordering::Relaxed);
        let count = limit.min(collected);
        if BOUNDED {
            locked.free_slots.note_collected(collected);
            Self::publish_unread(chan, &mut locked, collected - count);
        }
        *consumed = Poll::Ready(count);
    }
}

impl<T, const BOUNDED: bool> Drop for Consumer<T, BOUNDED> {
    fn drop(&mut self) {
        // Dropped after the lock is released.
        let mut _remains = None;
        self.chan.close(|locked| {
            locked.receiver_dropped = true;
            let batch = (std::mem::take(&mut self.batch), locked.queue.take_all());
            _remains = Some((locked.receiver.take(), batch));
            if BOUNDED {
                locked.free_slots.note_collected(self.chan.queued.load(Ordering::Relaxed));
                Self::publish_unread(&self.chan, locked, 0);
            }
        });
    }
}
