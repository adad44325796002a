//! Blocking one of the host's threads on a future, and choosing the runtime to drive meanwhile.

#![forbid(unsafe_code)]

use std::future::poll_fn;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use rt_core::RuntimeId;
use rt_task::budget;
use rt_task::park::{Driving, Parker};

use crate::api::status::*;
use crate::boundary::{Result, ensure};
use crate::census;
use crate::invalid::Invalid;
use crate::sys::Uncancellable;
use crate::timer::{Deadline, Timer, after};

/// The runtime that something needs in order to finish. Channels and locks have none.
pub(crate) type Home = Option<RuntimeId>;

/// How long this thread may block. `None` is without end.
#[derive(Clone, Copy)]
pub(crate) struct Timeout(pub(crate) Option<Duration>);

impl Timeout {
    /// Refuses a wait inside a poll even if it would end at once, so that the mistake always shows.
    #[inline]
    pub(crate) fn new(nanos: i64) -> Result<Self> {
        ensure(nanos >= RT_FOREVER, Invalid::NegativeTime)?;
        ensure(nanos == 0 || !Driving::is_active(), RT_E_WOULD_DEADLOCK)?;
        Ok(Self(u64::try_from(nanos).ok().map(Duration::from_nanos)))
    }

    pub(crate) fn only_looks(self) -> bool {
        self.0 == Some(Duration::ZERO)
    }

    /// Blocks on `future`, which the caller has just found not to be ready.
    #[inline(never)]
    pub(crate) fn block_on<F: Future>(self, home: Home, future: F) -> Result<F::Output> {
        ensure(!self.only_looks(), RT_E_TIMEOUT)?;
        let mut future = pin!(future);
        let deadline = self.0.and_then(|limit| Instant::now().checked_add(limit));
        if let Some(runtime) = census::find(|runtime| runtime.is_driven_for(home)) {
            let _uncancellable = Uncancellable::new();
            let Some(limit) = self.0 else { return Ok(runtime.core.block_on(future)) };
            let limited = Deadline::new(&runtime, after(limit.as_nanos() as i64)?).and_then(|at| {
                let mut timer = pin!(Timer::new(at));
                runtime.core.block_on(poll_fn(|cx| timer.as_mut().limit(future.as_mut(), cx)))
            });
            match limited {
                // The runtime can no longer keep our time, but the future may not need it.
                Err(error) if error.status() == RT_E_SHUTDOWN => {}
                result => return result.map_err(|_| RT_E_TIMEOUT.into()),
            }
        }
        park(future, deadline).ok_or(RT_E_TIMEOUT.into())
    }
}

/// What reports call a task that has no name. On a current-thread runtime they also show the futures
/// that this file blocks on, which are no tasks of the host's.
pub(crate) fn title_of(site: &Location<'_>) -> &'static str {
    if site.file() == file!() { "host's waits" } else { "unnamed" }
}

/// Polls once with no budget, leaving `waker` to be woken if there is one.
pub(crate) fn look<T>(
    waker: Option<&Waker>,
    poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    budget::suspend(|| poll(&mut Context::from_waker(waker.unwrap_or(Waker::noop()))))
}

fn park<F: Future>(mut future: Pin<&mut F>, deadline: Option<Instant>) -> Option<F::Output> {
    let parker = Parker::new();
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(parker.waker()))
        {
            return Some(output);
        }
        if deadline.is_some_and(|at| Instant::now() >= at) || !parker.park(deadline) {
            return None;
        }
    }
}
