//! What an `rt_cq` points to: the ops that have been woken, for the host's threads to poll.
//!
//! 1. An op is listed at most once. It is struck off before its poll, so a later wake lists it again.
//! 2. A wake that finds the bell silent marks it as rung under the lock, and rings it afterwards.
//!    Only a look that finds no op silences it, and only if the ring has arrived. So the bell is
//!    readable, or about to be, whenever an op is listed.
//! 3. A thread counts as asleep, and takes its place in `pushed`, before its last look.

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

use crate::body::Outcome;
use crate::pointer::Opaque;
use crate::sys::Bell;
use crate::work::Work;

/// The room for ops that an empty queue keeps. More is given back.
const KEPT_OPS: usize = 4096;

/// The host's pointer to an op, and its tag.
pub(crate) type Names = [Opaque; 2];

pub(crate) struct Queue(Arc<Inbox>);

/// The part of a queue that its ops keep.
struct Inbox {
    woken: SpinLock<Woken>,
    pushed: Notify,
}

#[derive(Default)]
struct Woken {
    ops: VecDeque<Arc<Posted>>,
    sleepers: usize,
    bell: Option<Arc<Bell>>,
    rung: bool,
    closed: bool,
}

/// An op in a queue. It is its own waker.
pub(crate) struct Posted {
    work: SpinLock<Option<Work>>,
    /// Whether it is in `Woken::ops`, under whose lock this is read and written.
    listed: AtomicBool,
    inbox: Arc<Inbox>,
    names: Names,
}

impl Woken {
    /// The bell, if the caller must ring it (rule 2).
    fn claim_ring(&mut self) -> Option<Arc<Bell>> {
        self.bell.as_ref().filter(|_| !mem::replace(&mut self.rung, true)).cloned()
    }

    fn pop(&mut self) -> Option<Arc<Posted>> {
        let Some(posted) = self.ops.pop_front() else {
            self.ops.shrink_to(KEPT_OPS);
            if self.rung && self.bell.as_deref()?.silence() {
                self.rung = false;
            }
            return None;
        };
        posted.listed.store(false, Relaxed);
        Some(posted)
    }
}

fn ring(bell: Option<Arc<Bell>>) {
    bell.inspect(|bell| bell.ring());
}

impl Wake for Posted {
    fn wake(self: Arc<Self>) {
        let mut woken = self.inbox.woken.lock();
        if woken.closed || self.listed.load(Relaxed) {
            return;
        }
        self.listed.store(true, Relaxed);
        woken.ops.push_back(Arc::clone(&self));
        let (bell, anyone_sleeps) = (woken.claim_ring(), woken.sleepers > 0);
        drop(woken);
        ring(bell);
        if anyone_sleeps {
            self.inbox.pushed.notify_one();
        }
    }
}

impl Posted {
    pub(crate) fn cancel(&self) {
        let work = self.work.lock().take();
        drop(work);
    }

    /// The lock is held across the poll, so that `cancel` cannot return while a buffer is in use.
    fn advance(self: Arc<Self>) -> Option<(Names, Outcome)> {
        let waker = Waker::from(Arc::clone(&self));
        let mut work = self.work.lock();
        let Poll::Ready(outcome) = Pin::new(work.as_mut()?).poll(&mut Context::from_waker(&waker))
        else {
            return None;
        };
        *work = None;
        Some((self.names, outcome.unwrap_or_else(Outcome::failure)))
    }
}

impl Queue {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Inbox { woken: SpinLock::new(Woken::default()), pushed: Notify::new() }))
    }

    /// The caller wakes the op, to have it polled for the first time.
    pub(crate) fn admit(&self, work: Work, names: Names) -> Posted {
        let inbox = Arc::clone(&self.0);
        Posted { work: SpinLock::new(Some(work)), listed: false.into(), inbox, names }
    }

    pub(crate) fn try_next(&self) -> Option<(Names, Outcome)> {
        let pop = || self.0.woken.lock().pop();
        budget::suspend(|| iter::from_fn(pop).find_map(Posted::advance))
    }

    pub(crate) async fn next(&self) -> (Names, Outcome) {
        struct Asleep<'a>(&'a Inbox);
        impl Drop for Asleep<'_> {
            fn drop(&mut self) {
                self.0.woken.lock().sleepers -= 1;
            }
        }
        self.0.woken.lock().sleepers += 1;
        let _asleep = Asleep(&self.0);
        loop {
            // In line before the look, so that each later push finds a different thread to wake.
            let mut pushed = pin!(self.0.pushed.notified());
            pushed.as_mut().enable();
            match self.try_next() {
                Some(ended) => return ended,
                None => pushed.await,
            }
        }
    }

    pub(crate) fn descriptor(&self) -> io::Result<c_int> {
        let mut woken = self.0.woken.lock();
        if let Some(bell) = &woken.bell {
            return Ok(bell.number());
        }
        let descriptor = woken.bell.insert(Bell::new()?.into()).number();
        if !woken.ops.is_empty() {
            ring(woken.claim_ring());
        }
        Ok(descriptor)
    }
}

/// A listed op keeps the inbox that lists it.
impl Drop for Queue {
    fn drop(&mut self) {
        let closed = Woken { closed: true, ..Woken::default() };
        let left = mem::replace(&mut *self.0.woken.lock(), closed);
        drop(left);
    }
}
