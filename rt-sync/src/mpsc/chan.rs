//! What the two ends of a channel share, and what senders do to it.
//!
//! One lock guards the queue, the count of free slots, the list of waiting senders and the
//! receiver's waker, so a send is at most one atomic read-modify-write. The atomics beside
//! it are written only under the lock: they let others read a fact without taking it.

#![forbid(unsafe_code)]

use std::future::poll_fn;
use std::panic::RefUnwindSafe;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use rt_task::budget::{self, Wait};
use rt_task::ledger::Resource;
use rt_task::loom::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::error::TrySendError;
use super::free_slots::{FreeSlots, Unread};
use super::queue::ChunkQueue;
use crate::holders::Requester;
use crate::notify::Notify;
use crate::senders::{Channel, Senders, wait_closed};
use crate::wait_list::{self, WaitKind, WaitList, Waitable, Waiter};

/// The order of the fields keeps what every send writes more than a cache line from what every
/// receive writes.
#[repr(C)]
pub(super) struct Chan<T> {
    /// The length of `State::queue`.
    pub(super) queued: AtomicUsize,
    /// Whether `State::receiver` holds a waker.
    pub(super) parked: AtomicBool,
    /// A hint that the next sender will have to wait. It then skips the fast path, and takes the
    /// lock only once, with its waker.
    likely_full: AtomicBool,
    /// The receiver has been closed or dropped.
    closed: AtomicBool,
    waiters: WaitList<State<T>, SlotRequest>,
    pub(super) senders: Senders,
    pub(super) capacity: usize,
    on_close: Notify,
    pub(super) unread: Unread,
}

// No user code runs under the lock, so a panic cannot leave the channel half changed.
impl<T> RefUnwindSafe for Chan<T> {}

pub(super) struct State<T> {
    pub(super) queue: ChunkQueue<T>,
    /// Not used by an unbounded channel.
    pub(super) free_slots: FreeSlots,
    /// Taken by whoever gives the receiver something to return.
    pub(super) receiver: Option<Waker>,
    /// Slots held as permits, which may be filled even after a close.
    pub(super) permits: usize,
    pub(super) receiver_dropped: bool,
}

/// What a waiting sender asks for.
pub(super) struct SlotRequest {
    slots: usize,
    /// Whether it has them. A close ends every wait without granting anything.
    granted: bool,
    requester: Requester,
}

pub(super) type Locked<'a, T> = wait_list::ListGuard<'a, State<T>, SlotRequest>;

impl<T> Chan<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            queued: AtomicUsize::new(0),
            parked: AtomicBool::new(false),
            likely_full: AtomicBool::new(false),
            closed: AtomicBool::new(false),
            waiters: WaitList::new(State {
                queue: ChunkQueue::new(),
                free_slots: FreeSlots::new(capacity),
                receiver: None,
                permits: 0,
                receiver_dropped: false,
            }),
            senders: Senders::new(),
            capacity,
            on_close: Notify::new(),
            unread: Unread::new(),
        }
    }

    /// Pass the guard by reference and do not move it: copying one costs more than all the rest of
    /// a send.
    #[inline]
    pub(super) fn lock(&self) -> Locked<'_, T> {
        self.waiters.lock()
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Acquire)
    }

    pub(super) async fn closed(&self) {
        wait_closed(&self.on_close, || self.is_closed()).await;
    }

    /// Closes the channel, and runs `also` under the same hold of the lock.
    pub(super) fn close(&self, also: impl FnOnce(&mut Locked<'_, T>)) {
        /// Notifies after the unlock, even if one of the unlock's wakes panics.
        struct NotifyLast<'a>(&'a Notify);
        impl Drop for NotifyLast<'_> {
            fn drop(&mut self) {
                self.0.notify_waiters();
            }
        }
        let _notify = NotifyLast(&self.on_close);
        let mut locked = self.lock();
        self.closed.store(true, Ordering::Release);
        locked.serve_all();
        also(&mut locked);
    }

    /// Whether no more messages can be queued.
    #[inline]
    pub(super) fn has_ended(&self, locked: &Locked<'_, T>) -> bool {
        self.senders.are_gone() || (self.is_closed() && locked.permits == 0)
    }

    /// The number of slots that a new sender could take.
    pub(super) fn available(&self) -> usize {
        let mut locked = self.lock();
        if locked.is_empty() { locked.free_slots.available(usize::MAX, &self.unread) } else { 0 }
    }

    /// Takes `slots` if they are free and nobody is waiting. The caller then fills them, or makes
    /// them permits.
    #[inline]
    pub(super) fn try_take(
        &self,
        locked: &mut Locked<'_, T>,
        slots: usize,
    ) -> Result<(), TrySendError<()>> {
        if self.is_closed() {
            return Err(TrySendError::Closed(()));
        } else if !self.take_if_first(locked, slots) {
            return Err(TrySendError::Full(()));
        }
        self.update_likely_full(locked);
        Ok(())
    }

    #[inline]
    fn take_if_first(&self, locked: &mut Locked<'_, T>, slots: usize) -> bool {
        (locked.is_empty() || slots == 0)
            && locked.free_slots.available(slots, &self.unread) >= slots
            && locked.free_slots.take(slots)
    }

    #[inline]
    fn update_likely_full(&self, locked: &mut Locked<'_, T>) {
        let likely_full = !locked.is_empty() || locked.free_slots.available(1, &self.unread) == 0;
        self.likely_full.store(likely_full, Ordering::Relaxed);
    }

    /// Whether an async sender should try [`take_now`](Self::take_now) before it waits.
    #[inline]
    pub(super) fn seems_to_have_room(&self) -> bool {
        !self.likely_full.load(Ordering::Relaxed)
    }

    /// [`try_take`](Self::try_take), if the task has budget. Most sends then need not build a
    /// waiter.
    #[inline(always)]
    pub(super) fn take_now(&self, locked: &mut Locked<'_, T>, slots: usize) -> bool {
        let take =
            |_: &mut Context<'_>| self.try_take(locked, slots).map_or(Poll::Pending, Poll::Ready);
        budget::poll_op(&mut Context::from_waker(Waker::noop()), Wait::Channel, take).is_ready()
    }

    /// Waits in line, and returns the slots granted: all of them, or none if the channel closes.
    /// The caller must [`confirm_grant`](Self::confirm_grant) them in the same poll.
    #[inline]
    pub(super) async fn wait_for(&self, slots: usize) -> usize {
        let requester = Requester::new(Resource::Room, None);
        let mut waiter = pin!(Waiter::new(self, SlotRequest { slots, granted: false, requester }));
        let granted = |request: &mut SlotRequest| if request.granted { request.slots } else { 0 };
        poll_fn(|cx| waiter.as_mut().poll_accept(cx, Wait::Channel).map(granted)).await
    }

    /// Takes the slots that a wait was granted, unless the channel has closed.
    #[inline]
    pub(super) fn confirm_grant(&self, locked: &mut Locked<'_, T>, granted: usize) -> bool {
        if self.is_closed() {
            locked.free_slots.give_back(granted);
            return false;
        }
        self.update_likely_full(locked);
        true
    }

    /// Hands the free slots to the senders in line, in order.
    #[inline]
    pub(super) fn serve_senders(&self, locked: &mut Locked<'_, T>) {
        while let Some(slots) = locked.front().map(|request| request.slots)
            && locked.free_slots.take(slots)
            && let Some(request) = locked.front()
        {
            request.granted = true;
            request.requester.note_grant(self);
            locked.serve_front();
        }
        self.likely_full
            .store(!locked.is_empty() || locked.free_slots.is_exhausted(), Ordering::Relaxed);
    }

    /// Queues a message. In a bounded channel the caller has taken a slot for it.
    #[inline(always)]
    pub(super) fn push(&self, locked: &mut Locked<'_, T>, message: T) {
        locked.queue.push(message);
        self.queued.store(self.queued.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        self.wake_receiver(locked);
    }

    #[inline]
    fn wake_receiver(&self, locked: &mut Locked<'_, T>) {
        if let Some(receiver) = locked.receiver.take() {
            self.parked.store(false, Ordering::Relaxed);
            locked.wake_later(receiver);
        }
    }

    #[inline]
    pub(super) fn use_permit(&self, message: T) {
        let mut locked = self.lock();
        locked.permits -= 1;
        if locked.receiver_dropped {
            locked.free_slots.give_back(1);
            drop(locked);
            drop(message);
        } else {
            self.push(&mut locked, message);
        }
    }

    pub(super) fn release_permits(&self, count: usize) {
        let mut locked = self.lock();
        locked.permits -= count;
        locked.free_slots.give_back(count);
        self.serve_senders(&mut locked);
        if self.has_ended(&locked) {
            self.wake_receiver(&mut locked);
        }
    }
}

impl WaitKind for SlotRequest {}

impl<T> Waitable for Chan<T> {
    type State = State<T>;
    type Request = SlotRequest;

    #[inline]
    fn wait_list(&self) -> &WaitList<State<T>, SlotRequest> {
        &self.waiters
    }

    #[inline]
    fn try_serve_locked(&self, locked: &mut Locked<'_, T>, request: &mut SlotRequest) -> bool {
        if self.is_closed() {
            return true;
        }
        request.granted = self.take_if_first(locked, request.slots);
        if !request.granted && locked.is_empty() {
            locked.free_slots.announce_waiter(&self.unread);
            request.granted = locked.free_slots.take(request.slots);
            self.likely_full.store(true, Ordering::Relaxed);
        }
        request.granted
    }

    fn cancel_wait(&self, locked: &mut Locked<'_, T>, request: &mut SlotRequest) {
        if request.granted {
            locked.free_slots.give_back(request.slots);
        }
        // Even with nothing to pass on, it may have held up smaller requests behind it.
        self.serve_senders(locked);
    }
}

impl<T> Channel for Chan<T> {
    #[inline]
    fn senders(&self) -> &Senders {
        &self.senders
    }

    fn disconnect(&self) {
        self.wake_receiver(&mut self.lock());
    }
}
