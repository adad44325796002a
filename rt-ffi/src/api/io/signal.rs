//! Signals

use std::ffi::c_int;

use super::sys;
use crate::api::op::{Op, make};
use crate::boundary::entry::{call_or_default, create};
use crate::boundary::pointer::{Counted, Out};
use crate::boundary::status::Status;
use crate::host::outcome::OpOutcome;
use crate::memory::block::CachedArc;
use crate::op::closable_queue::ClosableQueue;
use crate::runtime::{Runtime, in_runtime};

/// Hears one signal, as does every other `rt_signal` for it. It goes on after its runtime has ended.
#[doc(alias = "rt_signal")]
pub struct Signal(ClosableQueue<sys::Signal>);

/// Starts to listen for a signal, such as `SIGTERM`. The caller frees `*out`. Some thread of the
/// host's must leave the signal unblocked.
///
/// This installs a handler, which also calls the one that it replaces. The handler, and one thread
/// for all signals, stay until the process ends: the signal's default action does not come back.
///
/// Returns `RT_OK`; `RT_E_SHUTDOWN`; `RT_E_IO` if the system refuses the thread; `RT_E_INVALID` for
/// an unknown signal, `SIGKILL`, `SIGSTOP`, `SIGILL`, `SIGFPE` or `SIGSEGV`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_signal_new(
    runtime: Counted<Runtime>,
    number: c_int,
    out: Out<*mut Signal>,
) -> Status {
    create(out, || {
        let listener = in_runtime(runtime.get()?.open_handle()?, || sys::listen_for(number))?;
        Ok(CachedArc::new(|| Signal(ClosableQueue::new(listener))).into_raw())
    })
}

/// Makes an op that ends, with `RT_OK`, once the signal has arrived since the last such op ended or
/// `signal` was made. Several arrivals may count as one. A cancelled op loses none.
#[unsafe(no_mangle)]
pub extern "C" fn rt_signal_recv(signal: Counted<Signal>, out: Out<*mut Op>) -> Status {
    make(out, || {
        let signal = signal.share()?;
        Ok((None, move || async move {
            signal.0.take(|listener, cx| listener.poll_recv(cx).map(|_| Ok(OpOutcome::OK))).await
        }))
    })
}

/// Frees an `rt_signal`. Its ops go on.
#[unsafe(no_mangle)]
pub extern "C" fn rt_signal_free(signal: Counted<Signal>) {
    call_or_default(|| signal.take().map(drop));
}
