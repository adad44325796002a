//! Channels

use std::future::poll_fn;
use std::pin::Pin;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};

use rt_sync::mpsc::error::{TryRecvError, TrySendError};
use rt_sync::{mpsc, oneshot};
use rt_task::coop;
use rt_task::latch::SpinLatch;
use rt_task::loom::Mutex;

use super::op::{Eager, Op, Operand, Work, make_eager};
use super::status::*;
use super::task::{DropFn, deliver};
use crate::body::{Outcome, Value};
use crate::boundary::{Result, call, ensure, quietly};
use crate::pointer::{Counted, Opaque, Out};

/// The capacity of a channel whose senders never wait.
#[expect(dead_code, reason = "it is for C, and is treated as any other huge capacity")]
pub const RT_UNBOUNDED: usize = SIZE_MAX;
const SIZE_MAX: usize = usize::MAX;

/// The most that `mpsc::channel` accepts. No memory holds so many.
const MAX_CAPACITY: usize = usize::MAX >> 3;

/// The sending end of a channel. Once every reference is freed and every op on it has ended,
/// receivers get what is left and then `RT_E_CLOSED`.
pub struct Sender {
    end: SendingEnd,
    drop_message: DropFn,
}

enum SendingEnd {
    Queue(mpsc::Sender<Value>),
    Once(Mutex<Option<oneshot::Sender<Value>>>),
}

/// The receiving end of a channel. Any number may wait on it: they are served in order, and each
/// message goes to one. Once every reference is freed and every op on it has ended, what is left is
/// dropped, and sends fail.
pub struct Receiver {
    /// The channel wakes one waiter, so the others wait for this.
    turn: rt_sync::Mutex<()>,
    /// The ops that have `turn` or wait for it. It only keeps newcomers from going ahead of them.
    in_line: AtomicUsize,
    inlet: SpinLatch<Inlet>,
}

struct Inlet {
    end: ReceivingEnd,
    /// The waiter whose turn it is. A channel does not expect a close while its receiver waits.
    waiter: Option<Waker>,
}

enum ReceivingEnd {
    Queue(mpsc::Receiver<Value>),
    Once(oneshot::Receiver<Value>),
}

impl Sender {
    fn try_send(&self, message: Opaque) -> Result<()> {
        let message = Value::new(message, self.drop_message);
        let sent = match &self.end {
            SendingEnd::Queue(sender) => sender.try_send(message),
            SendingEnd::Once(sender) => match sender.lock().take() {
                Some(sender) => sender.send(message).map_err(TrySendError::Closed),
                None => Err(TrySendError::Closed(message)),
            },
        };
        let (message, status) = match sent {
            Ok(()) => return Ok(()),
            Err(TrySendError::Full(message)) => (message, RT_E_WOULD_BLOCK),
            Err(TrySendError::Closed(message)) => (message, RT_E_CLOSED),
        };
        message.release();
        Err(status.into())
    }
}

impl Eager for Sender {
    fn attempt(&self, message: Opaque) -> Result<Value> {
        self.try_send(message).map(|()| Value::NONE)
    }

    /// The message has no owner here until there is room for it, so a cancellation leaves it alone.
    fn wait(self: Arc<Self>, message: Opaque) -> Work {
        Box::pin(async move {
            if let SendingEnd::Queue(sender) = &self.end {
                let room = sender.reserve().await.map_err(|_| RT_E_CLOSED)?;
                room.send(Value::new(message, self.drop_message));
            } else {
                coop::consume_budget().await;
                self.try_send(message)?;
            }
            Ok(Outcome::OK)
        })
    }
}

impl Eager for Receiver {
    fn attempt(&self, _: Operand) -> Result<Value> {
        ensure(self.in_line.load(Relaxed) == 0, RT_E_WOULD_BLOCK)?;
        Ok(self.inlet.lock().try_recv()?)
    }

    fn wait(self: Arc<Self>, _: Operand) -> Work {
        struct InLine<'a>(&'a AtomicUsize);
        impl Drop for InLine<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, Relaxed);
            }
        }
        Box::pin(async move {
            self.in_line.fetch_add(1, Relaxed);
            let _in_line = InLine(&self.in_line);
            let _turn = self.turn.lock().await;
            let message = poll_fn(|cx| self.inlet.lock().poll_recv(cx)).await;
            Ok(Outcome::of(message.ok_or(RT_E_CLOSED)?))
        })
    }
}

impl Inlet {
    fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<Value>> {
        let message = match &mut self.end {
            ReceivingEnd::Queue(receiver) => receiver.poll_recv(cx),
            ReceivingEnd::Once(receiver) if receiver.is_terminated() => Poll::Ready(None),
            ReceivingEnd::Once(receiver) => Pin::new(receiver).poll(cx).map(|sent| sent.ok()),
        };
        self.waiter = message.is_pending().then(|| cx.waker().clone());
        message
    }

    fn try_recv(&mut self) -> std::result::Result<Value, Status> {
        match &mut self.end {
            ReceivingEnd::Queue(receiver) => receiver.try_recv().map_err(|error| match error {
                TryRecvError::Empty => RT_E_WOULD_BLOCK,
                TryRecvError::Disconnected => RT_E_CLOSED,
            }),
            ReceivingEnd::Once(receiver) => receiver.try_recv().map_err(|error| match error {
                oneshot::error::TryRecvError::Empty => RT_E_WOULD_BLOCK,
                oneshot::error::TryRecvError::Closed => RT_E_CLOSED,
            }),
        }
    }

    /// Returns whom to wake.
    fn close(&mut self) -> Option<Waker> {
        match &mut self.end {
            ReceivingEnd::Queue(receiver) => receiver.close(),
            ReceivingEnd::Once(receiver) => receiver.close(),
        }
        self.waiter.take()
    }
}

fn open(
    drop_message: DropFn,
    sender: Out<*mut Sender>,
    receiver: Out<*mut Receiver>,
    ends: impl FnOnce() -> Result<(SendingEnd, ReceivingEnd)>,
) -> Status {
    sender.set(ptr::null_mut);
    receiver.set(ptr::null_mut);
    call(|| {
        sender.require().and(receiver.require())?;
        let (sending, receiving) = ends()?;
        let inlet = SpinLatch::new(Inlet { end: receiving, waiter: None });
        sender.set(|| Counted::create(Sender { end: sending, drop_message }));
        let turn = rt_sync::Mutex::new(());
        receiver.set(|| Counted::create(Receiver { turn, in_line: 0.into(), inlet }));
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
    open(drop_message, sender, receiver, || {
        ensure(capacity > 0, RT_E_INVALID)?;
        let (sender, receiver) = mpsc::channel(capacity.min(MAX_CAPACITY));
        Ok((SendingEnd::Queue(sender), ReceivingEnd::Queue(receiver)))
    })
}

/// Like `rt_channel_new`, for a channel that closes after one message. A send never waits.
#[unsafe(no_mangle)]
pub extern "C" fn rt_oneshot_new(
    drop_message: DropFn,
    sender: Out<*mut Sender>,
    receiver: Out<*mut Receiver>,
) -> Status {
    open(drop_message, sender, receiver, || {
        let (sender, receiver) = oneshot::channel();
        Ok((SendingEnd::Once(Mutex::new(Some(sender))), ReceivingEnd::Once(receiver)))
    })
}

/// Makes an op that sends `message` once there is room. It ends with `RT_OK`, and only then is the
/// message no longer the caller's; or with `RT_E_CLOSED`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_send(sender: Counted<Sender>, message: Opaque, out: Out<*mut Op>) -> Status {
    make_eager(sender, message, out)
}

/// Sends `message` if there is room now.
///
/// Returns `RT_OK`; or, leaving the message the caller's, `RT_E_WOULD_BLOCK` or `RT_E_CLOSED`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_try_send(sender: Counted<Sender>, message: Opaque) -> Status {
    call(|| sender.share()?.try_send(message))
}

/// Makes an op that receives a message. It ends with `RT_OK` and the message as its value, or with
/// `RT_E_CLOSED` when the channel is empty and nothing more can come.
#[unsafe(no_mangle)]
pub extern "C" fn rt_recv(receiver: Counted<Receiver>, out: Out<*mut Op>) -> Status {
    make_eager(receiver, Operand::NULL, out)
}

/// Takes a message if there is one now, ahead of any op that waits. The caller owns `*message`. With
/// NULL `message` it is dropped.
///
/// Returns `RT_OK`, `RT_E_WOULD_BLOCK` or `RT_E_CLOSED`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_try_recv(receiver: Counted<Receiver>, message: Out<Opaque>) -> Status {
    deliver(message, || Ok(Outcome::of(receiver.share()?.inlet.lock().try_recv()?)))
}

/// Makes every send fail from now on. The messages that are in the channel can still be received.
#[unsafe(no_mangle)]
pub extern "C" fn rt_receiver_close(receiver: Counted<Receiver>) {
    quietly(|| {
        let waiter = receiver.share()?.inlet.lock().close();
        waiter.into_iter().for_each(Waker::wake);
        Ok(())
    });
}

/// Returns `sender`, with one more reference to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_sender_clone(sender: Counted<Sender>) -> *mut Sender {
    sender.duplicate()
}

/// Frees one reference to a sender.
#[unsafe(no_mangle)]
pub extern "C" fn rt_sender_free(sender: Counted<Sender>) {
    quietly(|| sender.take().map(drop));
}

/// Returns `receiver`, with one more reference to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_receiver_clone(receiver: Counted<Receiver>) -> *mut Receiver {
    receiver.duplicate()
}

/// Frees one reference to a receiver.
#[unsafe(no_mangle)]
pub extern "C" fn rt_receiver_free(receiver: Counted<Receiver>) {
    quietly(|| receiver.take().map(drop));
}
