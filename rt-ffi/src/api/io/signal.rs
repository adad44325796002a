//! Signals

use std::ffi::c_int;

use super::sys;
use crate::api::op::{Op, make};
use crate::api::runtime::{Runtime, inside};
use crate::api::status::Status;
use crate::block::Shared;
use crate::body::Outcome;
use crate::boundary::{create, quietly};
use crate::line::Line;
use crate::pointer::{Counted, Out};

/// Hears one signal, as does every other `rt_signal` for it. It goes on after its runtime has ended.
#[doc(alias = "rt_signal")]
pub struct Signal(Line<sys::Signal>);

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
        let listener = inside(runtime.get()?.open_handle()?, || sys::listen_for(number))?;
        Ok(Shared::new(|| Signal(Line::new(listener))).into_raw())
    })
}

/// Makes an op that ends, with `RT_OK`, once the signal has arrived since the last such op ended or
/// `signal` was made. Several arrivals may count as one. A cancelled op loses none.
#[unsafe(no_mangle)]
pub extern "C" fn rt_signal_recv(signal: Counted<Signal>, out: Out<*mut Op>) -> Status {
    make(out, || {
        let signal = signal.share()?;
        Ok((None, move || async move {
            signal.0.take(|listener, cx| listener.poll_recv(cx).map(|_| Ok(Outcome::OK))).await
        }))
    })
}

/// Frees an `rt_signal`. Its ops go on.
#[unsafe(no_mangle)]
pub extern "C" fn rt_signal_free(signal: Counted<Signal>) {
    quietly(|| signal.take().map(drop));
}
