//! Waiting for a future: by suspending a fiber, or by blocking one of the host's threads and choosing
//! the runtime to drive meanwhile.

#![forbid(unsafe_code)]

use std::future::poll_fn;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use rt_core::RuntimeId;
use rt_task::budget;
use rt_task::park::{Driving, Parker};

use super::timer::{Deadline, RuntimeTimer};
use crate::boundary::error::{Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::sanitizer;
use crate::boundary::status::*;
use crate::host::current_fiber::{self, CurrentFiber};
use crate::runtime::clock::deadline_after;
use crate::runtime::{Runtime, registry};
use crate::sys::Uncancellable;

/// How long this thread or fiber may wait. `None` is without end.
#[derive(Clone, Copy)]
pub(crate) struct WaitTimeout(pub(crate) Option<Duration>);

impl WaitTimeout {
    /// Refuses a wait inside a poll even if it would end at once, so that the mistake always shows.
    ///
    /// A fiber fails here if it is cancelled, and may yield here, so the caller must hold no lock.
    #[inline(always)]
    pub(crate) fn new(nanos: i64) -> Result<Self> {
        ensure(nanos >= RT_FOREVER, Invalid::NegativeTime)?;
        if nanos != 0 {
            match current_fiber::get() {
                Some(fiber) => fiber.checkpoint()?,
                None => ensure(!Driving::is_active(), RT_E_WOULD_DEADLOCK)?,
            }
        }
        Ok(Self(u64::try_from(nanos).ok().map(Duration::from_nanos)))
    }

    #[inline(always)]
    pub(crate) fn is_zero(self) -> bool {
        self.0 == Some(Duration::ZERO)
    }

    /// Waits for `future`, which may be ready. `runtime_id` is the runtime that it needs in order
    /// to finish, which a waiting thread may have to run. Channels and locks need none.
    #[inline(always)]
    pub(crate) fn wait<F: Future>(
        self,
        runtime_id: Option<RuntimeId>,
        future: F,
    ) -> Result<F::Output> {
        if let Some(fiber) = current_fiber::get().filter(|_| !self.is_zero()) {
            return self.suspend(fiber, future);
        }
        let mut future = pin!(future);
        match poll_once(None, |cx| future.as_mut().poll(cx)) {
            Poll::Ready(output) => Ok(output),
            Poll::Pending => self.block_thread(runtime_id, future),
        }
    }

    /// Waits for `future`, which the caller has just found not to be ready.
    #[inline(always)]
    pub(crate) fn block_on<F: Future>(
        self,
        runtime_id: Option<RuntimeId>,
        future: F,
    ) -> Result<F::Output> {
        match current_fiber::get().filter(|_| !self.is_zero()) {
            Some(fiber) => self.suspend(fiber, future),
            None => self.block_thread(runtime_id, pin!(future)),
        }
    }

    #[inline(always)]
    fn suspend<F: Future>(self, fiber: CurrentFiber, future: F) -> Result<F::Output> {
        let (mut future, mut timer) = (pin!(Some(future)), pin!(None));
        let result = fiber.wait(
            #[inline(always)]
            |cx| {
                let mut future = future.as_mut().as_pin_mut().expect("it is kept until the end");
                match (future.as_mut().poll(cx), self.0) {
                    (Poll::Ready(output), _) => Poll::Ready(Ok(output)),
                    (Poll::Pending, None) => Poll::Pending,
                    (Poll::Pending, Some(limit)) => {
                        ready!(poll_limit(limit, timer.as_mut(), fiber.runtime(), cx));
                        Poll::Ready(final_poll(future, cx.waker()))
                    }
                }
            },
        );
        if result.is_err() {
            abandon(future, timer);
        }
        result
    }

    #[inline(never)]
    fn block_thread<F: Future>(
        self,
        runtime_id: Option<RuntimeId>,
        mut future: Pin<&mut F>,
    ) -> Result<F::Output> {
        ensure(!self.is_zero(), RT_E_TIMEOUT)?;
        let deadline = self.0.and_then(|limit| Instant::now().checked_add(limit));
        let at = self.0.map(|limit| deadline_after(limit.as_nanos() as i64)).transpose()?;
        while let Some(runtime) = registry::find(|runtime| runtime.is_driven_for(runtime_id)) {
            match drive(&runtime, future.as_mut(), at) {
                Some(Ok(output)) => return Ok(output),
                // The runtime's timers have stopped, but the future may still finish without it.
                Some(Err(error)) if error.status() == RT_E_SHUTDOWN => break,
                Some(Err(_)) => return Err(RT_E_TIMEOUT.into()),
                None => {}
            }
            let mut released = pin!(runtime.affinity.released());
            let either = poll_fn(|cx| match future.as_mut().poll(cx) {
                Poll::Ready(output) => Poll::Ready(Some(output)),
                Poll::Pending => released.as_mut().poll(cx).map(|()| None),
            });
            if let Some(output) = park(pin!(either), deadline).ok_or(RT_E_TIMEOUT)? {
                return Ok(output);
            }
        }
        park(future, deadline).ok_or(RT_E_TIMEOUT.into())
    }

    /// Calls `blocks` with the time that it may take. A fiber has the blocking pool make the call,
    /// and suspends until it returns.
    pub(crate) fn run_blocking<R: Send + 'static>(
        self,
        blocks: impl FnOnce(Option<Duration>) -> R + Send + 'static,
    ) -> Result<R> {
        let Some(fiber) = current_fiber::get().filter(|_| !self.is_zero()) else {
            return Ok(blocks(self.0));
        };
        let job = fiber.runtime().core.handle().spawn_blocking(move || blocks(self.0));
        Self(None).suspend(fiber, job)?.map_err(|_| RT_E_FAILED.into())
    }
}

/// Drops what a fiber waited for. The wait may have been cancelled, so this must not be inlined
/// (rule 4 of [`current_fiber`]).
#[cold]
#[inline(never)]
fn abandon<F>(mut future: Pin<&mut Option<F>>, mut timer: Pin<&mut Option<RuntimeTimer>>) {
    future.set(None);
    timer.set(None);
}

/// Ready once a fiber has waited for `limit`, counted from the first call.
#[inline(never)]
fn poll_limit(
    limit: Duration,
    mut timer: Pin<&mut Option<RuntimeTimer>>,
    runtime: &Runtime,
    cx: &mut Context<'_>,
) -> Poll<()> {
    if timer.is_none() {
        let deadline =
            deadline_after(limit.as_nanos() as i64).and_then(|at| Deadline::new(runtime, at));
        timer.set(deadline.ok().map(RuntimeTimer::new));
    }
    // The timer fails only in a shutdown, which cancels the fiber.
    let poll = |timer: Pin<&mut RuntimeTimer>| budget::suspend(|| timer.poll(cx));
    match timer.as_pin_mut().map(poll) {
        Some(Poll::Ready(Ok(_))) => Poll::Ready(()),
        _ => Poll::Pending,
    }
}

/// Polls once more at a timeout, with the budget lifted: the last `Pending` may have meant only
/// that the budget was spent.
#[cold]
#[inline(never)]
fn final_poll<F: Future>(future: Pin<&mut F>, waker: &Waker) -> Result<F::Output> {
    match poll_once(Some(waker), |cx| future.poll(cx)) {
        Poll::Ready(output) => Ok(output),
        Poll::Pending => Err(RT_E_TIMEOUT.into()),
    }
}

/// Runs `runtime` until `future` is ready or the time is `at`. Gives `None` if the runtime turns out to
/// have fibers on another thread.
fn drive<F: Future>(
    runtime: &Runtime,
    mut future: Pin<&mut F>,
    at: Option<i64>,
) -> Option<Result<F::Output>> {
    let mut timer = pin!(match at.map(|at| Deadline::new(runtime, at)).transpose() {
        Ok(deadline) => deadline.map(RuntimeTimer::new),
        Err(error) => return Some(Err(error)),
    });
    // `block_on` polls this before any task whenever this thread begins to run the runtime, so no
    // task runs here while the runtime is bound to another thread.
    let main = poll_fn(|cx| match timer.as_mut().as_pin_mut() {
        _ if runtime.affinity.is_elsewhere() => Poll::Ready(None),
        None => future.as_mut().poll(cx).map(Ok).map(Some),
        Some(timer) => timer.limit(future.as_mut(), cx).map(Some),
    });
    let _uncancellable = Uncancellable::new();
    runtime.affinity.drive(runtime, || runtime.core.block_on(main))
}

/// The name in a profile or a timeline of an unnamed task that was spawned at `site`. On a
/// current-thread runtime those also show the `block_on` in this file, which is no task of the
/// host's.
pub(crate) fn title_of(site: &Location<'_>) -> &'static str {
    if site.file() == file!() { "host's waits" } else { "unnamed" }
}

/// Polls once with the budget lifted, leaving `waker` to be woken if there is one.
pub(crate) fn poll_once<T>(
    waker: Option<&Waker>,
    poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    budget::suspend(|| poll(&mut Context::from_waker(waker.unwrap_or(Waker::noop()))))
}

/// Blocks this thread on `future`, and runs no runtime. Gives `None` if `deadline` comes first.
pub(crate) fn park<F: Future>(
    mut future: Pin<&mut F>,
    deadline: Option<Instant>,
) -> Option<F::Output> {
    let parker = Parker::new();
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(parker.waker()))
        {
            return Some(output);
        }
        if deadline.is_some_and(|at| Instant::now() >= at) {
            return None;
        }
        parker.park(sanitizer::limit_sleep(deadline));
    }
}
