//! Timers

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use rt_core::driver;

use super::op::{Op, make};
use super::runtime::{Runtime, inside};
use super::status::*;
use crate::body::Outcome;
use crate::boundary::{Result, ensure};
use crate::pointer::{Counted, Out};
use crate::wait::Home;
use crate::{census, sys};

/// Whether `home` still fires timers for this thread. During shutdown it does for its own jobs.
fn serves_timers(home: Home) -> bool {
    driver::with_current(|handle, worker| worker.is_some() && Some(handle.id()) == home)
        .unwrap_or(false)
        || census::find(|runtime| runtime.home() == home).is_some_and(|runtime| {
            !runtime.is_closed() || runtime.core.handle().owns_current_thread()
        })
}

/// A sleep that fails once its runtime has ended. A plain one would carry on with a thread of its
/// own, which a host that has freed its runtime does not expect.
pub(crate) fn timer(
    runtime: &Runtime,
    nanos: i64,
) -> Result<impl Future<Output = Result<Outcome>> + Send + use<>> {
    ensure(nanos >= RT_FOREVER, RT_E_INVALID)?;
    let home = runtime.home();
    ensure(!runtime.is_closed() || serves_timers(home), RT_E_SHUTDOWN)?;
    let duration = u64::try_from(nanos).map_or(Duration::MAX, Duration::from_nanos);
    let sleep = inside(runtime.core.handle(), || rt_time::sleep(duration));
    Ok(async move {
        let mut sleep = pin!(sleep);
        poll_fn(|cx| match serves_timers(home) {
            true => sleep.as_mut().poll(cx).map(|()| Ok(Outcome::OK)),
            false => Poll::Ready(Err(RT_E_SHUTDOWN.into())),
        })
        .await
    })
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
    make(out, || Ok((runtime.get()?.home(), timer(runtime.get()?, duration_ns)?)))
}

/// Like `rt_sleep`, until `rt_now` reaches `deadline_ns`. For a period that does not drift, add it
/// to the last deadline.
#[unsafe(no_mangle)]
pub extern "C" fn rt_sleep_until(
    runtime: Counted<Runtime>,
    deadline_ns: i64,
    out: Out<*mut Op>,
) -> Status {
    rt_sleep(runtime, deadline_ns.saturating_sub(rt_now()).max(0), out)
}
