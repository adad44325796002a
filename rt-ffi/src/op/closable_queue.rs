//! Lets any number of ops wait, first come, first served, on a resource that stores only one waker
//! and that can be closed while they wait: one direction of a socket, a child process, a timer.
//!
//! The ops wait in rt-sync's semaphore, whose one permit is the [`Turn`]. Unlike in
//! [`super::ticket_queue`], an op keeps its turn over many steps, and a step may be a system call,
//! so the resource is behind a mutex and not a spin lock.
//!
//! A step that has to wait stores its waker under that mutex, which a close takes too. So the close
//! either comes before the step or finds the waker. Closing the semaphore wakes the ops behind.

#![forbid(unsafe_code)]

use std::future::poll_fn;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use rt_sync::{Semaphore, SemaphorePermit};
use rt_task::budget::{Wait, waking_as};

use crate::boundary::error::Result;
use crate::boundary::status::RT_E_CLOSED;

pub(crate) struct ClosableQueue<T> {
    turns: Semaphore,
    front: Mutex<Front<T>>,
}

struct Front<T> {
    /// `None` once it is closed.
    resource: Option<T>,
    waker: Option<Waker>,
}

impl<T> ClosableQueue<T> {
    pub(crate) fn new(resource: T) -> Self {
        let front = Mutex::new(Front { resource: Some(resource), waker: None });
        Self { turns: Semaphore::new(1), front }
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, Front<T>> {
        self.front.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Uses the resource without queueing.
    #[inline]
    pub(crate) fn with<R>(&self, run: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        run(self.lock().resource.as_mut().ok_or(RT_E_CLOSED)?)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.turns.available_permits() == 1
    }

    /// Has the op at the front poll again, after a change for which the resource wakes nobody.
    pub(crate) fn wake_front(&self) {
        let waker = self.lock().waker.take();
        waking_as(Wait::Io, || waker.into_iter().for_each(Waker::wake));
    }

    /// Drops the resource, and has every op, now or later, end with `RT_E_CLOSED`.
    pub(crate) fn close(&self) {
        let resource = self.lock().resource.take();
        drop(resource);
        self.turns.close();
        self.wake_front();
    }

    /// Joins the queue at its first poll, even with no budget left, and waits for its turn.
    #[inline]
    pub(crate) async fn join(&self) -> Result<Turn<'_, T>> {
        // A turn that is free costs no budget, since each step is charged.
        let _permit = match self.turns.try_acquire() {
            Ok(permit) => permit,
            Err(_) => self.turns.acquire().await.map_err(|_| RT_E_CLOSED)?,
        };
        Ok(Turn { queue: self, _permit })
    }

    /// A turn of one step. It is cancel-safe if `poll` is.
    #[inline]
    pub(crate) async fn take<R>(
        &self,
        poll: impl FnMut(&mut T, &mut Context<'_>) -> Poll<Result<R>>,
    ) -> Result<R> {
        self.join().await?.step(poll).await
    }
}

pub(crate) struct Turn<'a, T> {
    queue: &'a ClosableQueue<T>,
    _permit: SemaphorePermit<'a>,
}

impl<T> Turn<'_, T> {
    /// Waits until `poll` is ready, or the queue is closed.
    #[inline]
    pub(crate) fn step<R>(
        &self,
        mut poll: impl FnMut(&mut T, &mut Context<'_>) -> Poll<Result<R>>,
    ) -> impl Future<Output = Result<R>> {
        poll_fn(move |cx| {
            // A poll with no budget only joins the queue, and must take nothing.
            std::task::ready!(rt_task::budget::poll_remaining(cx));
            let mut front = self.queue.lock();
            let polled = poll(front.resource.as_mut().ok_or(RT_E_CLOSED)?, cx);
            let waker = polled.is_pending().then(|| cx.waker().clone());
            let _replaced = std::mem::replace(&mut front.waker, waker);
            drop(front);
            polled
        })
    }
}
