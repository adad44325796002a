//! A channel for one value, such as the reply to a request.
//!
//! Sending never waits, so it can be done from any code. The [`Receiver`] is itself a future.
//!
//! ```
//! use rt_sync::oneshot;
//!
//! let (tx, rx) = oneshot::channel();
//! std::thread::spawn(move || tx.send(6 * 7));
//! assert_eq!(futures::executor::block_on(rx), Ok(42));
//! ```

mod cell;
pub mod error;

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rt_task::budget::{self, Wait};
use rt_task::park;
use rt_task::spans::{Attribute, Op, Resource, ResourceKind};

use crate::fmt_macros::opaque_debug;
use cell::{RecvHalf, SendHalf};
use error::{RecvError, TryRecvError};

/// Makes a channel for one value.
#[inline]
#[track_caller]
pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let (sender, receiver) = cell::pair();
    let resource = Resource::new(ResourceKind::Oneshot);
    resource.set(|| Attribute::ValueSent(false));
    resource.set(|| Attribute::ValueReceived(false));
    let receiver = Receiver(Some(receiver), resource.op("Receiver::await"));
    (Sender(sender, resource), receiver)
}

/// Sends the value. If it is dropped unused, the receiver gets an error.
pub struct Sender<T>(SendHalf<T>, Resource);

/// A future of the value. Dropping it closes the channel, and drops a value that was sent.
///
/// # Cancel safety
///
/// Awaiting `&mut receiver` is cancel-safe: the value leaves only in the poll that returns it.
///
/// # Panics
///
/// If polled once it [has given its result](Self::is_terminated).
pub struct Receiver<T>(Option<RecvHalf<T>>, Op);

opaque_debug!(Sender<T>);
opaque_debug!(Receiver<T>);

impl<T> Sender<T> {
    /// Sends `t`, or hands it back if the receiver has been closed or dropped.
    #[inline]
    pub fn send(self, t: T) -> Result<(), T> {
        self.0.send(t).inspect(|()| self.1.set(|| Attribute::ValueSent(true)))
    }

    /// Waits until the receiver is closed or dropped, after which the value is not wanted.
    ///
    /// # Cancel safety
    ///
    /// Cancel-safe: a channel stays closed, so a later call sees it too.
    pub async fn closed(&mut self) {
        poll_fn(|cx| self.poll_closed(cx)).await;
    }

    /// Whether the receiver has been closed or dropped.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// One poll of [`closed`](Self::closed). Only the latest poll's waker is woken.
    pub fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        budget::poll_op(cx, Wait::Channel, |cx| self.0.poll_closed(cx.waker()))
    }
}

impl<T> Receiver<T> {
    /// Makes any later send fail. A value that was sent before can still be received.
    pub fn close(&mut self) {
        if let Some(half) = &mut self.0 {
            half.close();
        }
    }

    /// Whether this has given its result, from a poll or from [`try_recv`](Self::try_recv).
    pub fn is_terminated(&self) -> bool {
        self.0.is_none()
    }

    /// Whether no value is waiting to be received.
    pub fn is_empty(&self) -> bool {
        !self.0.as_ref().is_some_and(RecvHalf::has_value)
    }

    /// Takes the value if it has been sent.
    #[inline]
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        if self.0.as_ref().is_some_and(|half| !half.is_settled()) {
            return Err(TryRecvError::Empty);
        }
        self.finish().ok_or(TryRecvError::Closed)
    }

    #[inline(always)]
    fn finish(&mut self) -> Option<T> {
        let value = self.0.take().and_then(RecvHalf::finish);
        value.inspect(|_| self.1.set(|| Attribute::ValueReceived(true)))
    }

    /// Waits for the value on a thread that may block.
    ///
    /// # Panics
    ///
    /// If called from async code that the runtime is running.
    #[track_caller]
    pub fn blocking_recv(self) -> Result<T, RecvError> {
        park::block_on(self)
    }
}

impl<T> Future for Receiver<T> {
    type Output = Result<T, RecvError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self(half, op) = &mut *self;
        let half = half.as_mut().expect(
            "oneshot::Receiver called after complete: check `is_terminated` before polling it again",
        );
        ready!(op.poll(|| budget::poll_op(cx, Wait::Channel, |cx| half.poll_settled(cx.waker()))));
        Poll::Ready(self.finish().ok_or(RecvError(())))
    }
}
