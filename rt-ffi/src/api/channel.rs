//! Channels

use std::pin::Pin;
use std::ptr;
use std::sync::OnceLock;
use std::task::{Context, Poll};

use rt_sync::mpsc::error::{TryRecvError, TrySendError};
use rt_sync::{mpsc, oneshot};
use rt_task::budget::Wait;
use rt_task::coop;
use rt_task::spin::SpinLock;

use super::op::{Op, make};
use super::task::deliver;
use crate::boundary::entry::{call, call_or_default, clone_handle};
use crate::boundary::error::{Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, Opaque, Out};
use crate::boundary::status::*;
use crate::host::outcome::OpOutcome;
use crate::host::value::{DropFn, Value};
use crate::memory::block::CachedArc;
use crate::op::future::try_fast_path;
use crate::op::send_order::SendOrder;
use crate::op::ticket_queue::TicketQueue;
use crate::wait::timeout::WaitTimeout;

/// The capacity of a channel whose senders never wait.
#[expect(dead_code, reason = "it is for C, and is treated as any other huge capacity")]
pub const RT_UNBOUNDED: usize = SIZE_MAX;
const SIZE_MAX: usize = usize::MAX;

/// The most that `mpsc::channel` accepts. No memory holds so many.
const MAX_CAPACITY: usize = usize::MAX >> 3;

/// The sending end of a channel. Once every reference is freed and every op on it has ended,
/// receivers get what is left and then `RT_E_CLOSED`.
#[doc(alias = "rt_sender")]
pub struct Sender {
    end: SendingEnd,
    drop_message: DropFn,
    /// Made for the first send that needs it.
    order: OnceLock<Box<SendOrder>>,
}

enum SendingEnd {
    Queue(mpsc::Sender<Value>),
    Once(SpinLock<Option<oneshot::Sender<Value>>>),
}

/// The receiving end of a channel. Any number may wait on it: they are served in order, and each
/// message goes to one. Once every reference is freed and every op on it has ended, what is left is
/// dropped, and sends fail.
#[doc(alias = "rt_receiver")]
pub struct Receiver(TicketQueue<ReceivingEnd>);

enum ReceivingEnd {
    Queue(mpsc::Receiver<Value>),
    Once(oneshot::Receiver<Value>),
}

impl Sender {
    /// On a oneshot this does not touch `self` once the message has gone, so the caller needs no
    /// reference of its own even if the receiver then frees the sender.
    #[inline(always)]
    fn try_send(&self, message: Opaque) -> Result<()> {
        let message = Value::new(message, self.drop_message);
        let sent = match &self.end {
            SendingEnd::Queue(sender) => sender.try_send(message),
            SendingEnd::Once(sender) => {
                let sender = sender.lock().take();
                match sender {
                    Some(sender) => sender.send(message).map_err(TrySendError::Closed),
                    None => Err(TrySendError::Closed(message)),
                }
            }
        };
        let (message, status) = match sent {
            Ok(()) => return Ok(()),
            Err(TrySendError::Full(message)) => (message, RT_E_WOULD_BLOCK),
            Err(TrySendError::Closed(message)) => (message, RT_E_CLOSED),
        };
        message.release();
        Err(status.into())
    }

    #[inline(always)]
    fn may_pass(&self) -> bool {
        self.order.get().is_none_or(|order| order.may_pass())
    }

    /// `None` if the send has to wait.
    #[inline(always)]
    fn send_at_once(&self, message: Opaque) -> Option<Result<()>> {
        if self.may_pass() { try_fast_path(|| self.try_send(message)) } else { None }
    }

    fn send_in_turn(&self, message: Opaque) -> impl Future<Output = Result<()>> {
        self.order.get_or_init(Box::default).in_turn(move || self.send(message))
    }

    /// The message has no owner here until there is room for it, so a cancellation leaves it alone.
    async fn send(&self, message: Opaque) -> Result<()> {
        let SendingEnd::Queue(sender) = &self.end else {
            coop::consume_budget().await;
            return self.try_send(message);
        };
        let permit = sender.reserve().await.map_err(|_| RT_E_CLOSED)?;
        permit.send(Value::new(message, self.drop_message));
        Ok(())
    }
}

impl Receiver {
    #[inline(always)]
    fn recv(&self) -> impl Future<Output = Option<Value>> {
        self.0.take(
            Wait::Channel,
            #[inline(always)]
            |end, cx| end.poll_recv(cx),
        )
    }
}

impl ReceivingEnd {
    #[inline(always)]
    fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<Value>> {
        match self {
            Self::Queue(receiver) => receiver.poll_recv(cx),
            Self::Once(receiver) if receiver.is_terminated() => Poll::Ready(None),
            Self::Once(receiver) => Pin::new(receiver).poll(cx).map(|sent| sent.ok()),
        }
    }

    fn try_recv(&mut self) -> std::result::Result<Value, Status> {
        match self {
            Self::Queue(receiver) => receiver.try_recv().map_err(|error| match error {
                TryRecvError::Empty => RT_E_WOULD_BLOCK,
                TryRecvError::Disconnected => RT_E_CLOSED,
            }),
            Self::Once(receiver) => receiver.try_recv().map_err(|error| match error {
                oneshot::error::TryRecvError::Empty => RT_E_WOULD_BLOCK,
                oneshot::error::TryRecvError::Closed => RT_E_CLOSED,
            }),
        }
    }

    fn close(&mut self) {
        match self {
            Self::Queue(receiver) => receiver.close(),
            Self::Once(receiver) => receiver.close(),
        }
    }
}

#[inline(always)]
fn open(
    sender: Out<*mut Sender>,
    receiver: Out<*mut Receiver>,
    ends: impl FnOnce() -> Result<(CachedArc<Sender>, CachedArc<Receiver>)>,
) -> Status {
    sender.set(ptr::null_mut);
    receiver.set(ptr::null_mut);
    call(|| {
        sender.require().and(receiver.require())?;
        let (sending, receiving) = ends()?;
        sender.set(|| sending.into_raw());
        receiver.set(|| receiving.into_raw());
        Ok(())
    })
}

/// Makes a channel of pointers that holds at most `capacity`, and allocates only for what it holds.
/// The caller frees both ends. `drop_message`, which may be NULL, is called on each message that is
/// not NULL and that was sent but never taken.
///
/// Returns `RT_OK`, or `RT_E_INVALID` for a capacity of 0.
#[unsafe(no_mangle)]
pub extern "C" fn rt_channel_new(
    capacity: usize,
    drop_message: DropFn,
    sender: Out<*mut Sender>,
    receiver: Out<*mut Receiver>,
) -> Status {
    open(sender, receiver, || {
        ensure(capacity > 0, Invalid::Capacity)?;
        let (sender, receiver) = mpsc::channel(capacity.min(MAX_CAPACITY));
        Ok((
            CachedArc::new(|| Sender {
                end: SendingEnd::Queue(sender),
                drop_message,
                order: OnceLock::new(),
            }),
            CachedArc::new(|| Receiver(TicketQueue::new(ReceivingEnd::Queue(receiver)))),
        ))
    })
}

/// Like `rt_channel_new`, for a channel that closes after one message. A send never waits.
#[unsafe(no_mangle)]
pub extern "C" fn rt_oneshot_new(
    drop_message: DropFn,
    sender: Out<*mut Sender>,
    receiver: Out<*mut Receiver>,
) -> Status {
    open(sender, receiver, || {
        let (sender, receiver) = oneshot::channel();
        Ok((
            CachedArc::new(|| Sender {
                end: SendingEnd::Once(SpinLock::new(Some(sender))),
                drop_message,
                order: OnceLock::new(),
            }),
            CachedArc::new(|| Receiver(TicketQueue::new(ReceivingEnd::Once(receiver)))),
        ))
    })
}

/// Makes an op that sends `message` once there is room. It ends with `RT_OK`, and only then is the
/// message no longer the caller's; or with `RT_E_CLOSED`.
///
/// Sends end in the order of their line. Only one that a task or thread is polling or waiting for
/// may be passed, by another's, if there is room for both.
#[unsafe(no_mangle)]
pub extern "C" fn rt_send(sender: Counted<Sender>, message: Opaque, out: Out<*mut Op>) -> Status {
    make(out, || {
        let sender = sender.share()?;
        Ok((None, move || async move {
            match sender.send_at_once(message) {
                Some(result) => result?,
                None => sender.send_in_turn(message).await?,
            }
            Ok(OpOutcome::OK)
        }))
    })
}

/// Sends `message` once there is room, in a fiber, in a job or on a thread. Unless it succeeds, the
/// message stays the caller's.
///
/// Returns `RT_OK`; `RT_E_CLOSED`; `RT_E_TIMEOUT`; `RT_E_CANCELLED` in a fiber; `RT_E_WOULD_DEADLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_send_wait(
    sender: Counted<Sender>,
    message: Opaque,
    timeout_ns: i64,
) -> Status {
    call(|| {
        let (sender, timeout) = (sender.share()?, WaitTimeout::new(timeout_ns)?);
        match sender.send_at_once(message) {
            Some(result) => result,
            // It ends with this call, so the caller has no later send to hold up.
            None if sender.may_pass() => timeout.wait(None, sender.send(message))?,
            None => timeout.wait(None, sender.send_in_turn(message))?,
        }
    })
}

/// Sends `message` if there is room now, ahead of any op that has yet to end.
///
/// Returns `RT_OK`; or, leaving the message the caller's, `RT_E_WOULD_BLOCK` or `RT_E_CLOSED`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_try_send(sender: Counted<Sender>, message: Opaque) -> Status {
    call(|| {
        let borrowed = sender.get()?;
        let _count = matches!(borrowed.end, SendingEnd::Queue(_)).then(|| sender.share());
        borrowed.try_send(message)
    })
}

/// Makes an op that receives a message. It ends with `RT_OK` and the message as its value, or with
/// `RT_E_CLOSED` when the channel is empty and nothing more can come.
#[unsafe(no_mangle)]
pub extern "C" fn rt_recv(receiver: Counted<Receiver>, out: Out<*mut Op>) -> Status {
    make(out, || {
        let receiver = receiver.share()?;
        Ok((
            None,
            move || async move { Ok(OpOutcome::of(receiver.recv().await.ok_or(RT_E_CLOSED)?)) },
        ))
    })
}

/// Receives a message, in a fiber, in a job or on a thread. The caller owns `*message`. With NULL
/// `message` it is dropped. A call that fails has taken none.
///
/// Returns `RT_OK`; `RT_E_CLOSED`; `RT_E_TIMEOUT`; `RT_E_CANCELLED` in a fiber; `RT_E_WOULD_DEADLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_recv_wait(
    receiver: Counted<Receiver>,
    timeout_ns: i64,
    message: Out<Opaque>,
) -> Status {
    deliver(message, || {
        let receiver = receiver.share()?;
        let message = WaitTimeout::new(timeout_ns)?.wait(None, receiver.recv())?;
        Ok(OpOutcome::of(message.ok_or(RT_E_CLOSED)?))
    })
}

/// Takes a message if there is one now, ahead of any op that waits. The caller owns `*message`. With
/// NULL `message` it is dropped.
///
/// Returns `RT_OK`, `RT_E_WOULD_BLOCK` or `RT_E_CLOSED`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_try_recv(receiver: Counted<Receiver>, message: Out<Opaque>) -> Status {
    deliver(message, || Ok(OpOutcome::of(receiver.share()?.0.with(ReceivingEnd::try_recv)?)))
}

/// Makes every send fail from now on. The messages that are in the channel can still be received.
#[unsafe(no_mangle)]
pub extern "C" fn rt_receiver_close(receiver: Counted<Receiver>) {
    call_or_default(|| {
        let receiver = receiver.share()?;
        receiver.0.with(ReceivingEnd::close);
        // A channel does not expect a close while its receiver waits.
        receiver.0.wake_front();
        Ok(())
    });
}

/// Returns `sender`, with one more reference to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_sender_clone(sender: Counted<Sender>) -> *mut Sender {
    clone_handle(sender)
}

/// Frees one reference to a sender.
#[unsafe(no_mangle)]
pub extern "C" fn rt_sender_free(sender: Counted<Sender>) {
    call_or_default(|| sender.take().map(drop));
}

/// Returns `receiver`, with one more reference to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_receiver_clone(receiver: Counted<Receiver>) -> *mut Receiver {
    clone_handle(receiver)
}

/// Frees one reference to a receiver.
#[unsafe(no_mangle)]
pub extern "C" fn rt_receiver_free(receiver: Counted<Receiver>) {
    call_or_default(|| receiver.take().map(drop));
}
