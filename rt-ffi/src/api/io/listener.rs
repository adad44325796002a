//! Accepting connections

use std::ffi::c_int;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use rt_core::Handle;
use rt_core::driver::Source;
use rt_io::net::TcpListener;
use socket2::{Socket, Type};

use super::address::{Address, give};
use super::bind::bind;
use super::drive::wait_for;
use super::ends::Ends;
use super::stream::Stream;
use super::sys::{self, LocalListener};
use crate::api::op::{Op, make};
use crate::boundary::entry::{call_or_default, call_with_out, create};
use crate::boundary::error::{Error, Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, Out, Text};
use crate::boundary::status::*;
use crate::memory::block::CachedArc;
use crate::op::closable_queue::ClosableQueue;
use crate::runtime::{Runtime, in_runtime};
use crate::wait::timer::{Deadline, RuntimeTimer};

/// How long to pause accepting when the process is out of descriptors or memory. No event says when
/// that has passed, so this trades the delay in noticing against the wake-ups meanwhile.
const SHORTAGE_PAUSE: Duration = Duration::from_millis(20);

/// The errors of a connection that died in the queue, which say nothing of the next.
const DEAD_ON_ARRIVAL: [c_int; 7] = [
    libc::ECONNABORTED,
    libc::EPROTO,
    libc::ENOPROTOOPT,
    libc::ENETDOWN,
    libc::ENETUNREACH,
    sys::HOST_IS_DOWN,
    libc::EHOSTUNREACH,
];

fn is_shortage(error: Error) -> bool {
    [libc::EMFILE, libc::ENFILE, libc::ENOBUFS, libc::ENOMEM, libc::ENOSPC]
        .contains(&error.os_error())
}

/// A socket that accepts TCP or Unix connections. Accepts take turns, first come, first served.
#[doc(alias = "rt_listener")]
pub struct Listener {
    queue: ClosableQueue<Backlog>,
    /// It is open until the queue is closed.
    fd: c_int,
    runtime: Handle,
}

enum Family {
    Tcp(TcpListener),
    Unix(LocalListener),
}

struct Backlog {
    socket: Family,
    pause: Option<Pin<Box<RuntimeTimer>>>,
}

impl Backlog {
    fn poll_accept(&mut self, cx: &mut Context<'_>, runtime: &Handle) -> Poll<Result<Ends>> {
        if let Some(pause) = &mut self.pause {
            ready!(pause.as_mut().poll(cx))?;
            self.pause = None;
        }
        loop {
            let error: Error = match ready!(in_runtime(runtime, || match &self.socket {
                Family::Tcp(socket) => socket.poll_accept(cx).map_ok(|it| Ends::tcp(it.0)),
                Family::Unix(socket) => socket.poll_accept(cx),
            })) {
                Ok(ends) => return Poll::Ready(Ok(ends)),
                Err(error) => error.into(),
            };
            if is_shortage(error) {
                let end = Deadline::at(Some(runtime.id()), Instant::now() + SHORTAGE_PAUSE);
                self.pause = Some(Box::pin(RuntimeTimer::new(end)));
            }
            if !DEAD_ON_ARRIVAL.contains(&error.os_error()) {
                return Poll::Ready(Err(error));
            }
        }
    }
}

impl Listener {
    fn register(runtime: &Handle, socket: Socket) -> Result<*mut Self> {
        let (fd, is_unix) = (socket.raw_source() as c_int, socket.local_addr()?.is_unix());
        let socket = in_runtime(runtime, || match is_unix {
            true => LocalListener::register(socket).map(Family::Unix),
            false => TcpListener::from_std(socket.into()).map(Family::Tcp),
        })?;
        let queue = ClosableQueue::new(Backlog { socket, pause: None });
        Ok(CachedArc::new(|| Self { queue, fd, runtime: runtime.clone() }).into_raw())
    }

    fn listen(runtime: &Handle, socket: Socket, backlog: u32) -> Result<*mut Self> {
        // The system cuts it down to its own limit.
        socket.listen(backlog.try_into().ok().filter(|&it| it > 0).unwrap_or(c_int::MAX))?;
        Self::register(runtime, socket)
    }

    async fn accept(&self) -> Result<CachedArc<Stream>> {
        let ends = self.queue.take(|backlog, cx| backlog.poll_accept(cx, &self.runtime)).await?;
        Ok(Stream::new(&self.runtime, ends))
    }
}

/// Makes a listener, which the caller frees. `host` is a numeric address, such as "127.0.0.1", or
/// "0.0.0.0" for every interface; or a name, and looking that up is a wait. Port 0 picks a free one.
///
/// Returns `RT_OK`; `RT_E_IO`; `RT_E_UNKNOWN_HOST`; `RT_E_SHUTDOWN`; `RT_E_WOULD_DEADLOCK` for a
/// name inside a poll.
#[unsafe(no_mangle)]
pub extern "C" fn rt_listen(
    runtime: Counted<Runtime>,
    host: Text,
    port: u16,
    out: Out<*mut Listener>,
) -> Status {
    rt_listen_with(runtime, host, port, 0, 0, out)
}

/// Like `rt_listen`, with any of the `RT_BIND_` flags, and with room for `backlog` connections to
/// wait. A backlog of 0 is the most that the system allows. An unknown flag gives `RT_E_INVALID`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_listen_with(
    runtime: Counted<Runtime>,
    host: Text,
    port: u16,
    flags: u32,
    backlog: u32,
    out: Out<*mut Listener>,
) -> Status {
    create(out, || {
        let runtime = runtime.get()?.open_handle()?;
        Listener::listen(runtime, bind(Type::STREAM, host.required()?, port, flags)?, backlog)
    })
}

/// Like `rt_listen_with`, for a Unix socket. Nothing may be at `path`, and the caller removes the
/// file afterwards. A path that is empty or too long gives `RT_E_INVALID`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_listen_unix(
    runtime: Counted<Runtime>,
    path: Text,
    backlog: u32,
    out: Out<*mut Listener>,
) -> Status {
    create(out, || {
        let runtime = runtime.get()?.open_handle()?;
        Listener::listen(runtime, LocalListener::bind(path.path()?)?, backlog)
    })
}

/// Makes a listener, which the caller frees, of a socket that is listening, such as one from systemd.
/// It takes the descriptor as `rt_stream_adopt` does.
///
/// Returns `RT_OK`; `RT_E_IO`; `RT_E_SHUTDOWN`; `RT_E_INVALID` if it is not listening.
#[unsafe(no_mangle)]
pub extern "C" fn rt_listener_adopt(
    runtime: Counted<Runtime>,
    fd: c_int,
    out: Out<*mut Listener>,
) -> Status {
    create(out, || {
        let runtime = runtime.get()?.open_handle()?;
        sys::take_if(fd, |socket| {
            ensure(sys::is_listening(&socket)?, Invalid::NotListening)?;
            Listener::register(runtime, socket)
        })
    })
}

/// Gives the address that a listener is bound to. Returns `RT_OK`; `RT_E_IO`; `RT_E_CLOSED`;
/// `RT_E_INVALID` for a Unix socket.
#[unsafe(no_mangle)]
pub extern "C" fn rt_listener_address(listener: Counted<Listener>, out: Out<Address>) -> Status {
    give(out, || {
        listener.get()?.queue.with(|backlog| match &backlog.socket {
            Family::Tcp(socket) => Ok(Some(socket.local_addr()?)),
            Family::Unix(_) => Ok(None),
        })
    })
}

/// Like `rt_stream_fd`, for a listener.
#[unsafe(no_mangle)]
pub extern "C" fn rt_listener_fd(listener: Counted<Listener>, fd: Out<c_int>) -> Status {
    call_with_out(fd, -1, || {
        listener.get().and_then(|listener| listener.queue.with(|_| Ok(listener.fd)))
    })
}

/// Makes an op that accepts a connection. It ends with `RT_OK` and, as its value, an `rt_stream` to be
/// freed; with `RT_E_IO`, after which the listener still works; `RT_E_CLOSED`; or `RT_E_SHUTDOWN`.
///
/// With no descriptor or memory to spare, as for `EMFILE`, the connection stays queued and the next
/// accept first waits 20 ms. So a loop may go straight on after `RT_E_IO`, and does not spin.
#[unsafe(no_mangle)]
pub extern "C" fn rt_accept(listener: Counted<Listener>, out: Out<*mut Op>) -> Status {
    make(out, || {
        let listener = listener.share()?;
        let runtime_id = Some(listener.runtime.id());
        Ok((runtime_id, move || async move { listener.accept().await.map(Stream::outcome) }))
    })
}

/// Accepts as `rt_accept` does, and waits for that. The caller frees `*out`. It also waits out a lack
/// of descriptors or memory, so a loop may stop at its first failure.
///
/// Returns what that op would end with; `RT_E_TIMEOUT`, having taken none; `RT_E_WOULD_DEADLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_accept_wait(
    listener: Counted<Listener>,
    timeout_ns: i64,
    out: Out<*mut Stream>,
) -> Status {
    create(out, || {
        let listener = listener.share()?;
        wait_for(Some(listener.runtime.id()), timeout_ns, async {
            loop {
                match listener.accept().await {
                    Err(error) if is_shortage(error) => {}
                    accepted => return accepted.map(CachedArc::into_raw),
                }
            }
        })
    })
}

/// Closes the socket now. Every accept, pending or later, ends with `RT_E_CLOSED`. The listener must
/// still be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_listener_close(listener: Counted<Listener>) {
    call_or_default(|| listener.share().map(|listener| listener.queue.close()));
}

/// Frees a listener. It closes once every op on it has ended.
#[unsafe(no_mangle)]
pub extern "C" fn rt_listener_free(listener: Counted<Listener>) {
    call_or_default(|| listener.take().map(drop));
}
