//! Channels on which every subscriber gets a copy

use std::mem;
use std::sync::Arc;

use rt_sync::broadcast::error::RecvError;
use rt_sync::{Mutex, broadcast, watch};

use super::op::{Op, make};
use super::task::{PlainFn, deliver};
use crate::boundary::entry::{call, call_or_default, clone_handle, create};
use crate::boundary::error::{Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, Opaque, Out};
use crate::boundary::status::*;
use crate::host::no_wait::without_waits;
use crate::host::outcome::OpOutcome;
use crate::host::value::{DropFn, Value};
use crate::memory::block::CachedArc;

/// The sending end of a channel on which every subscriber gets a copy of a message. Once every
/// reference is freed, subscribers get what is left and then `RT_E_CLOSED`.
#[doc(alias = "rt_publisher")]
pub struct Publisher {
    end: PublishingEnd,
    copier: Copier,
}

/// One reader of a publisher's messages. Its ops take turns.
#[doc(alias = "rt_subscriber")]
pub struct Subscriber {
    end: Mutex<SubscribingEnd>,
    copier: Copier,
}

/// The channels share a message and do not copy it, so that the host's copy runs under no lock.
type Published = Arc<Message>;

struct Message {
    pointer: Opaque,
    _owner: Value,
}

enum PublishingEnd {
    Every(broadcast::Sender<Published>),
    Latest(watch::Sender<Published>),
}

enum SubscribingEnd {
    /// With the count of missed messages, which is kept here until a message can carry it.
    Every(broadcast::Receiver<Published>, usize),
    Latest(watch::Receiver<Published>),
}

#[derive(Clone, Copy)]
struct Copier {
    copy: PlainFn,
    drop: DropFn,
}

impl Copier {
    fn new(copy: PlainFn, drop: DropFn) -> Result<Self> {
        ensure(copy.is_some() || drop.is_none(), Invalid::NoCopy).map(|()| Self { copy, drop })
    }

    fn share(self, message: Opaque) -> Published {
        Arc::new(Message { pointer: message, _owner: Value::new(message, self.drop) })
    }

    fn copy(self, message: &Published) -> OpOutcome {
        let copy = self.copy.filter(|_| !message.pointer.0.is_null());
        let mut pointer = message.pointer;
        if let Some(copy) = copy {
            without_waits(|| pointer = copy(pointer));
        }
        OpOutcome::of(Value::new(pointer, self.drop))
    }
}

impl SubscribingEnd {
    async fn recv(&mut self) -> Result<(Published, usize)> {
        match self {
            Self::Every(receiver, missed) => loop {
                match receiver.recv().await {
                    Ok(message) => return Ok((message, mem::take(missed))),
                    Err(RecvError::Lagged(count)) => *missed = missed.saturating_add(count as _),
                    Err(RecvError::Closed) => return Err(RT_E_CLOSED.into()),
                }
            },
            Self::Latest(receiver) => {
                receiver.changed().await.map_err(|_| RT_E_CLOSED)?;
                Ok((Arc::clone(&receiver.borrow_and_update()), 0))
            }
        }
    }
}

/// Makes a broadcast channel, whose publisher the caller frees. It keeps each message until every
/// subscriber has had it, but at most `capacity`, rounded up to a power of two: then the oldest goes.
///
/// `copy_message` gives a subscriber its own message, as a copy or by counting a reference. It must
/// not block, and may run on several threads at once. `drop_message` is called on each published
/// message, and on copies that nobody takes. Neither is called on NULL. For messages that need no
/// freeing, both may be NULL.
///
/// Returns `RT_OK`, or `RT_E_INVALID` for a capacity of 0 or a drop function with no copy function.
#[unsafe(no_mangle)]
pub extern "C" fn rt_broadcast_new(
    capacity: usize,
    copy_message: PlainFn,
    drop_message: DropFn,
    out: Out<*mut Publisher>,
) -> Status {
    create(out, || {
        ensure(capacity > 0, Invalid::Capacity)?;
        let copier = Copier::new(copy_message, drop_message)?;
        // No memory holds so many.
        let end = PublishingEnd::Every(broadcast::Sender::new(capacity.min(usize::MAX >> 3)));
        Ok(CachedArc::new(|| Publisher { end, copier }).into_raw())
    })
}

/// Like `rt_broadcast_new`, for a watch channel, which keeps only its latest message, such as a
/// configuration. It takes ownership of `first`. A new subscriber gets the current message at once.
#[unsafe(no_mangle)]
pub extern "C" fn rt_latest_new(
    first: Opaque,
    copy_message: PlainFn,
    drop_message: DropFn,
    out: Out<*mut Publisher>,
) -> Status {
    create(out, || {
        let copier = Copier::new(copy_message, drop_message)?;
        let end = PublishingEnd::Latest(watch::Sender::new(copier.share(first)));
        Ok(CachedArc::new(|| Publisher { end, copier }).into_raw())
    })
}

/// Gives a copy of a watch channel's current message, which the caller owns.
///
/// Returns `RT_OK`, or `RT_E_INVALID` for a broadcast channel.
#[unsafe(no_mangle)]
pub extern "C" fn rt_latest_get(publisher: Counted<Publisher>, message: Out<Opaque>) -> Status {
    deliver(message, || {
        let Publisher { end: PublishingEnd::Latest(sender), copier } = publisher.get()? else {
            return Err(Invalid::NotLatest.into());
        };
        let current = Arc::clone(&sender.borrow());
        Ok(copier.copy(&current))
    })
}

/// Sends `message` to every subscriber, and takes ownership of it even if there is none. It never
/// waits. Returns `RT_OK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_publish(publisher: Counted<Publisher>, message: Opaque) -> Status {
    call(|| {
        let publisher = publisher.share()?;
        let message = publisher.copier.share(message);
        match &publisher.end {
            PublishingEnd::Every(sender) => drop(sender.send(message)),
            PublishingEnd::Latest(sender) => drop(sender.send_replace(message)),
        }
        Ok(())
    })
}

/// Makes a subscriber, which the caller frees, to what is published from now on. Returns `RT_OK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_subscribe(publisher: Counted<Publisher>, out: Out<*mut Subscriber>) -> Status {
    create(out, || {
        let publisher = publisher.get()?;
        let end = match &publisher.end {
            PublishingEnd::Every(sender) => SubscribingEnd::Every(sender.subscribe(), 0),
            PublishingEnd::Latest(sender) => {
                let mut receiver = sender.subscribe();
                receiver.mark_changed();
                SubscribingEnd::Latest(receiver)
            }
        };
        Ok(CachedArc::new(|| Subscriber { end: Mutex::new(end), copier: publisher.copier })
            .into_raw())
    })
}

/// Makes an op that receives a subscriber's next message. It ends with `RT_OK` and a copy as its
/// value, or with `RT_E_CLOSED`. For a broadcast channel, its size is how many messages the subscriber
/// has missed, by being too slow, since the one before.
#[unsafe(no_mangle)]
pub extern "C" fn rt_subscriber_recv(subscriber: Counted<Subscriber>, out: Out<*mut Op>) -> Status {
    make(out, || {
        let subscriber = subscriber.share()?;
        Ok((None, move || async move {
            let (message, size) = subscriber.end.lock().await.recv().await?;
            Ok(OpOutcome { size, ..subscriber.copier.copy(&message) })
        }))
    })
}

/// Frees a subscriber. Its ops go on.
#[unsafe(no_mangle)]
pub extern "C" fn rt_subscriber_free(subscriber: Counted<Subscriber>) {
    call_or_default(|| subscriber.take().map(drop));
}

/// Returns `publisher`, with one more reference to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_publisher_clone(publisher: Counted<Publisher>) -> *mut Publisher {
    clone_handle(publisher)
}

/// Frees one reference to a publisher.
#[unsafe(no_mangle)]
pub extern "C" fn rt_publisher_free(publisher: Counted<Publisher>) {
    call_or_default(|| publisher.take().map(drop));
}
