//! Timers

use super::op::{Op, make_sleep};
use super::runtime::Runtime;
use super::status::*;
use crate::boundary::Result;
use crate::pointer::{Counted, Out};
use crate::sys;
use crate::timer::{Deadline, after};

/// The time on `CLOCK_MONOTONIC`, in nanoseconds.
#[unsafe(no_mangle)]
pub extern "C" fn rt_now() -> i64 {
    sys::monotonic_nanos()
}

#[inline(always)]
fn sleep(
    runtime: Counted<Runtime>,
    deadline: impl FnOnce() -> Result<i64>,
    out: Out<*mut Op>,
) -> Status {
    make_sleep(out, || Deadline::new(runtime.get()?, deadline()?))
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
    sleep(runtime, || after(duration_ns), out)
}

/// Like `rt_sleep`, until `rt_now` reaches `deadline_ns`. For a period that does not drift, add it
/// to the last deadline.
#[unsafe(no_mangle)]
pub extern "C" fn rt_sleep_until(
    runtime: Counted<Runtime>,
    deadline_ns: i64,
    out: Out<*mut Op>,
) -> Status {
    sleep(runtime, || Ok(deadline_ns), out)
}
