//! Timers

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use pin_project_lite::pin_project;
use rt_core::{Handle, driver};
use rt_task::budget;
use rt_time::Sleep;

use super::op::{Op, make};
use super::runtime::{Runtime, inside};
use super::status::*;
use crate::body::Outcome;
use crate::boundary::{Result, ensure};
use crate::pointer::{Counted, Out};
use crate::wait::Home;
use crate::{census, sys};

/// Runs `run` if `home` still fires timers for this thread, and keeps it from ending meanwhile.
/// During shutdown it does for its own jobs.
fn while_served<R>(home: Home, run: impl FnOnce() -> R) -> Result<R> {
    let on_worker = |handle: &Handle, worker: Option<_>| worker.and(Some(handle.id())) == home;
    if driver::with_current(on_worker) == Some(true) {
        return Ok(run());
    }
    let serves = |runtime: &Runtime| {
        runtime.home() == home
            && (!runtime.is_closed() || runtime.core.handle().owns_current_thread())
    };
    census::with(serves, |_| run()).ok_or(RT_E_SHUTDOWN.into())
}

/// One moment on C's clock and on Rust's, so that a deadline is converted without reading either.
pub(crate) struct Epoch(i64, Instant);

impl Epoch {
    /// Timers are late by the gap between the two readings, so this keeps the best of a few.
    pub(crate) fn new() -> Self {
        let read = |_| (rt_now(), Instant::now(), rt_now());
        let best = (0..4).map(read).min_by_key(|&(before, _, after)| after - before);
        best.map(|(before, instant, _)| Self(before, instant)).expect("there are four")
    }

    fn instant(&self, nanos: i64) -> Option<Instant> {
        let since = nanos.saturating_sub(self.0).max(0).cast_unsigned();
        self.1.checked_add(Duration::from_nanos(since))
    }
}

/// The deadline that is `nanos` from now.
pub(crate) fn after(nanos: i64) -> Result<i64> {
    ensure(nanos >= RT_FOREVER, RT_E_INVALID)?;
    Ok(if nanos == RT_FOREVER { i64::MAX } else { rt_now().saturating_add(nanos) })
}

/// A sleep that fails once its runtime has ended. A plain one would carry on with a thread of its
/// own, which a host that has freed its runtime does not expect.
#[inline]
pub(crate) fn timer(runtime: &Runtime, deadline: i64) -> Result<Timer> {
    let home = runtime.home();
    if runtime.is_closed() {
        while_served(home, || ())?;
    }
    let sleep = inside(runtime.core.handle(), || match runtime.epoch.instant(deadline) {
        Some(deadline) => rt_time::sleep_until(deadline.into()),
        None => rt_time::sleep(Duration::MAX),
    });
    Ok(Timer { sleep, home })
}

pin_project! {
    pub(crate) struct Timer {
        #[pin]
        sleep: Sleep,
        home: Home,
    }
}

impl Future for Timer {
    type Output = Result<Outcome>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        while_served(self.home, || self.project().sleep.poll(cx))?.map(|()| Ok(Outcome::OK))
    }
}

/// Runs `future`, unless it is still waiting when `deadline` comes or fails.
pub(crate) async fn before<F: Future>(deadline: Timer, future: F) -> Result<F::Output> {
    let (mut deadline, mut future) = (pin!(deadline), pin!(future));
    poll_fn(|cx| {
        // A refusal for want of budget does not show that the future would have had to wait.
        ready!(budget::poll_remaining(cx));
        if let Poll::Ready(output) = future.as_mut().poll(cx) {
            return Poll::Ready(Ok(output));
        }
        ready!(budget::with_at_least_one(|| deadline.as_mut().poll(cx)))?;
        Poll::Ready(Err(RT_E_EXPIRED.into()))
    })
    .await
}

/// The time on `CLOCK_MONOTONIC`, in nanoseconds.
#[unsafe(no_mangle)]
pub extern "C" fn rt_now() -> i64 {
    sys::monotonic_nanos()
}

/// Makes an op that ends `duration_ns` after this call, never sooner. `RT_FOREVER` means never.
///
/// The op ends with `RT_OK` or `RT_E_SHUTDOWN`. This call may return `RT_E_SHUTDOWN` too.
#[unsafe(no_mangle)]
pub extern "C" fn rt_sleep(
    runtime: Counted<Runtime>,
    duration_ns: i64,
    out: Out<*mut Op>,
) -> Status {
    make(out, || Ok((runtime.get()?.home(), timer(runtime.get()?, after(duration_ns)?)?)))
}

/// Like `rt_sleep`, until `rt_now` reaches `deadline_ns`. For a period that does not drift, add it
/// to the last deadline.
#[unsafe(no_mangle)]
pub extern "C" fn rt_sleep_until(
    runtime: Counted<Runtime>,
    deadline_ns: i64,
    out: Out<*mut Op>,
) -> Status {
    make(out, || Ok((runtime.get()?.home(), timer(runtime.get()?, deadline_ns)?)))
}
