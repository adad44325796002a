//! A line of ops for something that wakes only one waiter, and that can be closed under them.
//!
//! Unlike [`crate::turns`], an op keeps its turn over many steps, and a step may be a system call.
//! A step that has to wait leaves its waker under the lock that a close takes, so the close either
//! comes before the step or finds the waker. The semaphore wakes those behind.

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

    /// Uses the subject out of turn.
    #[inline]
    pub(crate) fn with<R>(&self, run: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        run(self.lock().resource.as_mut().ok_or(RT_E_CLOSED)?)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.turns.available_permits() == 1
    }

    /// Has the op at the front poll again, after a change that the subject does not report.
    pub(crate) fn wake_front(&self) {
        let waker = self.lock().waker.take();
        waking_as(Wait::Io, || waker.into_iter().for_each(Waker::wake));
    }

    /// Drops the subject, and has every op, now or later, end with `RT_E_CLOSED`.
    pub(crate) fn close(&self) {
        let resource = self.lock().resource.take();
        drop(resource);
        self.turns.close();
        self.wake_front();
    }

    /// Takes a place at its first poll, whatever is left of the budget, and waits for its turn.
    #[inline]
    pub(crate) async fn join(&self) -> Result<Turn<'_, T>> {
        // A turn that is free costs no budget: the steps pay.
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
    /// Waits until `poll` is ready, or the line is closed.
    #[inline]
    pub(crate) fn step<R>(
        &self,
        mut poll: impl FnMut(&mut T, &mut Context<'_>) -> Poll<Result<R>>,
    ) -> impl Future<Output = Result<R>> {
        poll_fn(move |cx| {
            // An op that only lines up must take nothing.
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
