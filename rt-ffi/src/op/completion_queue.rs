//! What an `rt_cq` points to: a list of the ops that have been woken, for the host's threads to
//! poll. Its *doorbell* is the descriptor of `rt_cq_fd`, which is readable once it has been rung.
//!
//! 1. An op is listed at most once. It is removed before its poll, so a later wake lists it again.
//! 2. A wake that finds `rung` false sets it under the lock, and rings the doorbell afterwards.
//!    Only a `pop` that finds no op clears the doorbell, and only if the ring has arrived. So the
//!    descriptor is readable, or about to be, whenever an op is listed.
//! 3. A thread counts itself in `sleepers`, and joins the waiters of `pushed`, before it last
//!    checks the list.

#![forbid(unsafe_code)]

use std::collections::VecDeque;
use std::ffi::c_int;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};
use std::{io, iter, mem};

use rt_sync::Notify;
use rt_task::budget;
use rt_task::spin::SpinLock;

use super::future::OpFuture;
use crate::boundary::pointer::Opaque;
use crate::host::outcome::OpOutcome;
use crate::sys::Doorbell;

/// The capacity that the list keeps once it is empty.
const KEPT_OPS: usize = 4096;

/// The host's pointer to an op, and its tag.
pub(crate) type OpAndTag = [Opaque; 2];

pub(crate) struct CompletionQueue(Arc<QueueCore>);

/// The part of a queue that its ops hold a reference to.
struct QueueCore {
    ready: SpinLock<ReadyList>,
    pushed: Notify,
}

#[derive(Default)]
struct ReadyList {
    ops: VecDeque<Arc<Posted>>,
    sleepers: usize,
    doorbell: Option<Arc<Doorbell>>,
    rung: bool,
    closed: bool,
}

/// An op in a queue. It is its own waker.
pub(crate) struct Posted {
    future: SpinLock<Option<OpFuture>>,
    /// Whether it is in `ReadyList::ops`, under whose lock this is read and written.
    listed: AtomicBool,
    core: Arc<QueueCore>,
    op_and_tag: OpAndTag,
}

impl ReadyList {
    /// The doorbell, if the caller must ring it (rule 2).
    fn claim_ring(&mut self) -> Option<Arc<Doorbell>> {
        self.doorbell.as_ref().filter(|_| !mem::replace(&mut self.rung, true)).cloned()
    }

    fn pop(&mut self) -> Option<Arc<Posted>> {
        let Some(posted) = self.ops.pop_front() else {
            self.ops.shrink_to(KEPT_OPS);
            if self.rung && self.doorbell.as_deref()?.clear() {
                self.rung = false;
            }
            return None;
        };
        posted.listed.store(false, Relaxed);
        Some(posted)
    }
}

fn ring(doorbell: Option<Arc<Doorbell>>) {
    doorbell.inspect(|doorbell| doorbell.ring());
}

impl Wake for Posted {
    fn wake(self: Arc<Self>) {
        let mut ready = self.core.ready.lock();
        if ready.closed || self.listed.load(Relaxed) {
            return;
        }
        self.listed.store(true, Relaxed);
        ready.ops.push_back(Arc::clone(&self));
        let (doorbell, anyone_sleeps) = (ready.claim_ring(), ready.sleepers > 0);
        drop(ready);
        ring(doorbell);
        if anyone_sleeps {
            self.core.pushed.notify_one();
        }
    }
}

impl Posted {
    pub(crate) fn cancel(&self) {
        let future = self.future.lock().take();
        drop(future);
    }

    /// The lock is held across the poll, so that `cancel` cannot return while a buffer is in use.
    fn advance(self: Arc<Self>) -> Option<(OpAndTag, OpOutcome)> {
        let waker = Waker::from(Arc::clone(&self));
        let mut future = self.future.lock();
        let Poll::Ready(outcome) =
            Pin::new(future.as_mut()?).poll(&mut Context::from_waker(&waker))
        else {
            return None;
        };
        *future = None;
        Some((self.op_and_tag, outcome.unwrap_or_else(OpOutcome::failure)))
    }
}

impl CompletionQueue {
    pub(crate) fn new() -> Self {
        Self(Arc::new(QueueCore {
            ready: SpinLock::new(ReadyList::default()),
            pushed: Notify::new(),
        }))
    }

    /// The caller wakes the op, to have it polled for the first time.
    pub(crate) fn admit(&self, future: OpFuture, op_and_tag: OpAndTag) -> Posted {
        let core = Arc::clone(&self.0);
        Posted { future: SpinLock::new(Some(future)), listed: false.into(), core, op_and_tag }
    }

    pub(crate) fn try_next(&self) -> Option<(OpAndTag, OpOutcome)> {
        let pop = || self.0.ready.lock().pop();
        budget::suspend(|| iter::from_fn(pop).find_map(Posted::advance))
    }

    pub(crate) async fn next(&self) -> (OpAndTag, OpOutcome) {
        struct Sleeper<'a>(&'a QueueCore);
        impl Drop for Sleeper<'_> {
            fn drop(&mut self) {
                self.0.ready.lock().sleepers -= 1;
            }
        }
        self.0.ready.lock().sleepers += 1;
        let _asleep = Sleeper(&self.0);
        loop {
            // Rule 3. Each later push then finds a different thread to wake.
            let mut pushed = pin!(self.0.pushed.notified());
            pushed.as_mut().enable();
            match self.try_next() {
                Some(ended) => return ended,
                None => pushed.await,
            }
        }
    }

    pub(crate) fn descriptor(&self) -> io::Result<c_int> {
        let mut ready = self.0.ready.lock();
        if let Some(doorbell) = &ready.doorbell {
            return Ok(doorbell.number());
        }
        let descriptor = ready.doorbell.insert(Doorbell::new()?.into()).number();
        if !ready.ops.is_empty() {
            ring(ready.claim_ring());
        }
        Ok(descriptor)
    }
}

/// The list and the ops in it hold references to each other, so this empties it.
impl Drop for CompletionQueue {
    fn drop(&mut self) {
        let closed = ReadyList { closed: true, ..ReadyList::default() };
        let left = mem::replace(&mut *self.0.ready.lock(), closed);
        drop(left);
    }
}
