//! Calling a function of the host's that must not wait, such as a callback or a `drop_state`.

#![forbid(unsafe_code)]

use rt_task::park::Driving;

use super::current_fiber;
use crate::boundary::sanitizer::TsanSide;
use crate::sys::Uncancellable;

/// Runs the host's code so that any wait in it fails with `RT_E_WOULD_DEADLOCK`, as in a poll. Such
/// code may run outside any poll during a shutdown, on the thread that has yet to cancel whatever
/// it would wait for.
#[inline]
pub(crate) fn without_waits(run: impl FnOnce()) {
    let _driving = (!Driving::is_active()).then(|| (Uncancellable::new(), Driving::begin()));
    current_fiber::without_suspending(|| TsanSide::Host.run(run));
}
