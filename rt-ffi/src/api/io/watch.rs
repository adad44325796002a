//! Descriptors

use std::ffi::{c_int, c_short};
use std::os::fd::OwnedFd;

use rt_core::driver::{Direction, Interest, Readiness};

use crate::api::op::{Op, make};
use crate::api::runtime::Runtime;
use crate::api::status::Status;
use crate::block::Shared;
use crate::body::Outcome;
use crate::boundary::{create, quietly};
use crate::pointer::{Counted, Out};
use crate::sys;
use crate::wait::Home;

/// Tells when one of the host's descriptors is ready.
#[doc(alias = "rt_watch")]
pub struct Watch {
    /// A duplicate, since an op may outlive the host's own.
    fd: Readiness<OwnedFd>,
    home: Home,
}

/// Makes a watch, which the caller frees, for a socket, a pipe or the like. `fd` stays the caller's,
/// and should be non-blocking. The watch holds a duplicate, so what it refers to stays open until
/// the watch is freed and its ops have ended.
///
/// Returns `RT_OK`; `RT_E_SHUTDOWN`; `RT_E_IO`, as for a regular file, which is always ready.
#[unsafe(no_mangle)]
pub extern "C" fn rt_watch_new(
    runtime: Counted<Runtime>,
    fd: c_int,
    out: Out<*mut Watch>,
) -> Status {
    create(out, || {
        let runtime = runtime.get()?;
        let interest = Interest::READABLE | Interest::WRITABLE;
        let fd = Readiness::with_interest(runtime.open_handle()?, sys::duplicate(fd)?, interest)?;
        Ok(Shared::new(|| Watch { fd, home: runtime.home() }).into_raw())
    })
}

/// The poller reports only changes, and is not told of the host's reads, so each op asks the kernel.
fn ready(watch: Counted<Watch>, way: Direction, events: c_short, out: Out<*mut Op>) -> Status {
    make(out, || {
        let watch = watch.share()?;
        Ok((watch.home, move || async move {
            watch.fd.async_io(way, |fd| sys::check_ready(fd, events)).await?;
            Ok(Outcome::OK)
        }))
    })
}

/// Makes an op that ends once a read would not block, as `poll` reports it: an error or a hang-up
/// counts, and so does data that was left unread. It ends with `RT_OK` or `RT_E_SHUTDOWN`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_watch_readable(watch: Counted<Watch>, out: Out<*mut Op>) -> Status {
    ready(watch, Direction::Read, libc::POLLIN, out)
}

/// Like `rt_watch_readable`, for a write.
#[unsafe(no_mangle)]
pub extern "C" fn rt_watch_writable(watch: Counted<Watch>, out: Out<*mut Op>) -> Status {
    ready(watch, Direction::Write, libc::POLLOUT, out)
}

/// Frees a watch. The caller's descriptor stays open.
#[unsafe(no_mangle)]
pub extern "C" fn rt_watch_free(watch: Counted<Watch>) {
    quietly(|| watch.take().map(drop));
}
