//! Making connections

use rt_core::Handle;
use rt_io::net::TcpStream;

use super::address::look_up;
use super::drive::{poll_in_runtime, wait_for};
use super::ends::Ends;
use super::stream::Stream;
use super::sys;
use crate::api::op::{Op, make};
use crate::boundary::entry::create;
use crate::boundary::error::Result;
use crate::boundary::pointer::{Counted, Out, Text};
use crate::boundary::status::Status;
use crate::memory::block::CachedArc;
use crate::runtime::Runtime;

async fn connect(runtime: &Handle, host: &str, port: u16) -> Result<CachedArc<Stream>> {
    let found = look_up(runtime, host, port).await?;
    Ok(Stream::new(
        runtime,
        Ends::tcp(poll_in_runtime(runtime, TcpStream::connect(&*found)).await?),
    ))
}

/// Makes an op that connects to `host`, which is copied. A name is looked up on the blocking pool,
/// and its addresses are tried in turn.
///
/// The op ends with `RT_OK` and, as its value, an `rt_stream` to be freed; or with `RT_E_IO`,
/// `RT_E_UNKNOWN_HOST` or `RT_E_SHUTDOWN`. This call may return `RT_E_SHUTDOWN` too.
#[unsafe(no_mangle)]
pub extern "C" fn rt_connect(
    runtime: Counted<Runtime>,
    host: Text,
    port: u16,
    out: Out<*mut Op>,
) -> Status {
    make(out, || {
        let (runtime, host) = (runtime.get()?.open_handle()?.clone(), host.required()?.to_owned());
        Ok((Some(runtime.id()), move || async move {
            connect(&runtime, &host, port).await.map(Stream::outcome)
        }))
    })
}

/// Connects as `rt_connect` does, and waits for that. The caller frees `*out`.
///
/// Returns what that op would end with; `RT_E_TIMEOUT`, having given up; `RT_E_WOULD_DEADLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_connect_wait(
    runtime: Counted<Runtime>,
    host: Text,
    port: u16,
    timeout_ns: i64,
    out: Out<*mut Stream>,
) -> Status {
    create(out, || {
        let runtime = runtime.get()?.open_handle()?.clone();
        let connecting = connect(&runtime, host.required()?, port);
        wait_for(Some(runtime.id()), timeout_ns, connecting).map(CachedArc::into_raw)
    })
}

/// Like `rt_connect`, to the Unix socket at `path`. If its backlog is full, the op waits for room. A
/// path that is too long ends it with `RT_E_INVALID`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_connect_unix(
    runtime: Counted<Runtime>,
    path: Text,
    out: Out<*mut Op>,
) -> Status {
    make(out, || {
        let (runtime, path) = (runtime.get()?.open_handle()?.clone(), path.path()?.to_owned());
        Ok((Some(runtime.id()), move || async move {
            let ends = poll_in_runtime(&runtime, sys::connect_locally(&path)).await?;
            Ok(Stream::outcome(Stream::new(&runtime, ends)))
        }))
    })
}
