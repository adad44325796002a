//! The two senders.

#![forbid(unsafe_code)]

use rt_task::{coop, park};

use super::chan::Chan;
use super::error::{SendError, TrySendError};
use super::permit::{OwnedPermit, Permit, PermitIterator};
use crate::senders::{Channel, Strong, weak_sender};

/// How often a blocking sender that finds others waiting yields its CPU before it joins them.
/// Threads that join at once form a lock convoy, in which each message costs the receiver a
/// wake-up, so that it never catches up. More would put off a thread's place in line for longer.
const YIELDS: u32 = 4;

/// A sending end of a bounded [`channel`](super::channel). Clone it for more.
///
/// Senders that find the channel full are served in the order in which they were first polled.
pub struct Sender<T> {
    pub(super) chan: Strong<Chan<T>>,
}

/// A sending end of an [`unbounded_channel`](super::unbounded_channel). Clone it for more.
pub struct UnboundedSender<T> {
    pub(super) chan: Strong<Chan<T>>,
}

weak_sender!(Sender, WeakSender, Chan);
weak_sender!(UnboundedSender, WeakUnboundedSender, Chan);

impl<T> Sender<T> {
    /// Waits for room and sends `value`, or hands it back if the channel is closed.
    ///
    /// `Ok` means that the message is in the channel, not that it will be received.
    ///
    /// # Cancel safety
    ///
    /// Not cancel-safe: dropping the future sends nothing, but drops `value` and gives up the place
    /// in line. To keep the value, [`reserve`](Self::reserve) first.
    #[inline]
    #[expect(
        clippy::manual_async_fn,
        reason = "an `async fn` would copy `value` and hold it twice"
    )]
    pub fn send(&self, value: T) -> impl Future<Output = Result<(), SendError<T>>> {
        async move {
            let chan = &*self.chan;
            if chan.seems_to_have_room() {
                let mut locked = chan.lock();
                if chan.take_now(&mut locked, 1) {
                    chan.push(&mut locked, value);
                    return Ok(());
                }
            }
            let granted = chan.wait_for(1).await;
            let mut locked = chan.lock();
            if !chan.confirm_grant(&mut locked, granted) {
                return Err(SendError(value));
            }
            chan.push(&mut locked, value);
            Ok(())
        }
    }

    /// Sends `message` if there is room now and no sender is waiting, or hands it back.
    #[inline]
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        let mut locked = self.chan.lock();
        match self.chan.try_take(&mut locked, 1) {
            Ok(()) => self.chan.push(&mut locked, message),
            Err(error) => return Err(error.with(message)),
        }
        Ok(())
    }

    /// [`send`](Self::send) for a thread that may block.
    ///
    /// # Panics
    ///
    /// If called from async code that the runtime is running.
    #[track_caller]
    pub fn blocking_send(&self, mut value: T) -> Result<(), SendError<T>> {
        park::assert_may_block();
        for _ in 0..YIELDS {
            value = match self.try_send(value) {
                Ok(()) => return Ok(()),
                Err(TrySendError::Closed(value)) => return Err(SendError(value)),
                Err(TrySendError::Full(value)) => value,
            };
            // A yield may cost a whole time slice, so someone else must be in line to take the
            // room.
            if self.chan.lock().is_empty() {
                break;
            }
            std::thread::yield_now();
        }
        park::block_on(self.send(value))
    }

    /// Waits for room for one message, and holds it. Fails if the channel is closed.
    ///
    /// # Cancel safety
    ///
    /// Cancel-safe: dropping the future gives up its place in line, and passes on any room that it
    /// had been granted.
    #[inline]
    pub async fn reserve(&self) -> Result<Permit<'_, T>, SendError<()>> {
        self.acquire(1).await.map(|()| Permit { chan: &self.chan })
    }

    /// Waits until there is room for `n` messages at once, and holds it. Later senders wait behind
    /// it meanwhile. Fails if the channel is closed, or `n` is more than it can ever hold.
    ///
    /// # Cancel safety
    ///
    /// Cancel-safe, as [`reserve`](Self::reserve) is.
    pub async fn reserve_many(&self, n: usize) -> Result<PermitIterator<'_, T>, SendError<()>> {
        if n > self.max_capacity() {
            coop::consume_budget().await;
            return Err(SendError(()));
        }
        self.acquire(n).await.map(|()| PermitIterator { chan: &self.chan, left: n })
    }

    /// [`reserve`](Self::reserve), for a permit that owns this sender and so borrows nothing.
    ///
    /// # Cancel safety
    ///
    /// Cancel-safe, as [`reserve`](Self::reserve) is. The sender is dropped with the future.
    pub async fn reserve_owned(self) -> Result<OwnedPermit<T>, SendError<()>> {
        self.acquire(1).await.map(|()| OwnedPermit::new(self))
    }

    /// Holds room for one message if there is some now and no sender is waiting.
    #[inline]
    pub fn try_reserve(&self) -> Result<Permit<'_, T>, TrySendError<()>> {
        self.try_acquire(1).map(|()| Permit { chan: &self.chan })
    }

    /// Holds room for `n` messages if there is that much now and no sender is waiting.
    pub fn try_reserve_many(&self, n: usize) -> Result<PermitIterator<'_, T>, TrySendError<()>> {
        if n > self.max_capacity() {
            return Err(TrySendError::Full(()));
        }
        self.try_acquire(n).map(|()| PermitIterator { chan: &self.chan, left: n })
    }

    /// [`try_reserve`](Self::try_reserve), for a permit that owns this sender. An error hands the
    /// sender back.
    pub fn try_reserve_owned(self) -> Result<OwnedPermit<T>, TrySendError<Self>> {
        match self.try_acquire(1) {
            Ok(()) => Ok(OwnedPermit::new(self)),
            Err(error) => Err(error.with(self)),
        }
    }

    /// How many more messages could be sent now. Messages and permits each use one slot.
    pub fn capacity(&self) -> usize {
        self.chan.available()
    }

    /// The capacity that the channel was made with.
    pub fn max_capacity(&self) -> usize {
        self.chan.capacity
    }

    #[inline]
    async fn acquire(&self, permits: usize) -> Result<(), SendError<()>> {
        let chan = &*self.chan;
        if chan.seems_to_have_room() {
            let mut locked = chan.lock();
            if chan.take_now(&mut locked, permits) {
                locked.permits += permits;
                return Ok(());
            }
        }
        let granted = chan.wait_for(permits).await;
        let mut locked = chan.lock();
        chan.confirm_grant(&mut locked, granted)
            .then(|| locked.permits += permits)
            .ok_or(SendError(()))
    }

    #[inline]
    fn try_acquire(&self, permits: usize) -> Result<(), TrySendError<()>> {
        let mut locked = self.chan.lock();
        self.chan.try_take(&mut locked, permits).map(|()| locked.permits += permits)
    }
}

impl<T> UnboundedSender<T> {
    /// Sends `message`, or hands it back if the channel is closed. Never waits.
    #[inline]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        let mut locked = self.chan.lock();
        if self.chan.is_closed() {
            return Err(SendError(message));
        }
        self.chan.push(&mut locked, message);
        Ok(())
    }
}

macro_rules! close_methods {
    ($sender:ident) => {
        impl<T> $sender<T> {
            /// Waits until the receiver is closed or dropped.
            ///
            /// # Cancel safety
            ///
            /// Cancel-safe: a channel stays closed, so a later call sees it too.
            pub async fn closed(&self) {
                self.chan.closed().await;
            }

            /// Whether the receiver has been closed or dropped.
            pub fn is_closed(&self) -> bool {
                self.chan.is_closed()
            }
        }
    };
}

close_methods!(Sender);
close_methods!(UnboundedSender);
