//! The steps that every family of sockets takes in the same way.

#![forbid(unsafe_code)]

use std::io::{self, IoSlice, Write};
use std::net::{Shutdown, SocketAddr};

use rt_core::driver::{self, Interest, Readiness, Ready, Source};
use socket2::{SockAddr, SockRef, Socket, Type};

use crate::runtime::with_runtime;
use crate::sys::net::{self as sys, AsSocket, SEND_FLAGS};

/// The kernel cuts this down to its own limit, which on Linux is `net.core.somaxconn`.
pub(super) const MAX_BACKLOG: u32 = u32::MAX;
/// `IOV_MAX`: a call with more slices fails, where a short write is wanted.
const MAX_SLICES: usize = 1024;
/// Copying this many bytes together costs less than the kernel takes to read a list of slices.
const MAX_COALESCED: usize = 1024;

/// Registers a non-blocking socket with the current runtime.
#[track_caller]
pub(super) fn register<S: Source>(socket: impl Into<S>) -> io::Result<Readiness<S>> {
    with_runtime(|runtime| Readiness::new(runtime, socket.into()))
}

/// [`register`], for a socket that was made elsewhere, and so may still be connecting.
#[track_caller]
pub(super) fn adopt<S: AsSocket + Source>(socket: S) -> io::Result<Readiness<S>> {
    let is_stream = || SockRef::from(&socket).r#type().ok() == Some(Type::STREAM);
    let socket = if sys::BLOCKS_WHILE_CONNECTING || !is_stream() {
        register(socket)?
    } else {
        register_untried(socket)?
    };
    note_type(&socket);
    Ok(socket)
}

/// Registers a socket on which nothing is tried before its first event.
#[track_caller]
fn register_untried<S: Source>(socket: S) -> io::Result<Readiness<S>> {
    let interest = Interest::READABLE | Interest::WRITABLE | Interest::PRIORITY;
    with_runtime(|runtime| Readiness::with_interest(runtime, socket, interest))
}

/// Two connected sockets of a `kind`. Their buffers are empty, so they start out writable.
#[cfg(unix)]
#[track_caller]
pub(super) fn pair<S: Source + From<Socket>>(kind: Type) -> io::Result<[Readiness<S>; 2]> {
    let (a, b) = sys::pair(kind)?;
    with_runtime(|runtime| {
        let register =
            |socket: Socket| Readiness::starting_as(runtime, socket.into(), Ready::WRITABLE);
        Ok([register(a)?, register(b)?])
    })
}

/// Stops trusting short reads if a socket that was made elsewhere is not `SOCK_STREAM`. A `UnixStream`
/// may hold a `SOCK_SEQPACKET` socket, where each read takes one message.
pub(super) fn note_type(socket: &Readiness<impl AsSocket>) {
    if SockRef::from(socket.get_ref()).r#type().ok() != Some(Type::STREAM) {
        socket.distrust_short_reads();
    }
}

#[track_caller]
pub(super) fn listen<S: Source + From<Socket>>(
    socket: Socket,
    backlog: u32,
) -> io::Result<Readiness<S>> {
    socket.listen(backlog.try_into().unwrap_or(i32::MAX))?;
    register(socket)
}

/// Takes one connection, for the current runtime or, outside any, for the listener's.
pub(super) fn accept<S: Source + From<Socket>>(
    listener: &Readiness<impl AsSocket>,
) -> io::Result<(Readiness<S>, SockAddr)> {
    let (socket, peer) = sys::accept(listener.get_ref())?;
    // It has room to write, and its peer has probably sent something.
    let (mut socket, ready) = (Some(socket.into()), Ready::READABLE | Ready::WRITABLE);
    let mut register =
        |runtime: &_| Readiness::starting_as(runtime, socket.take().expect("once"), ready);
    let stream = driver::with_current(|runtime, _| register(runtime))
        .unwrap_or_else(|| register(listener.runtime()))?;
    if !listener.trusts_short_reads() {
        stream.distrust_short_reads();
    }
    Ok((stream, peer))
}

pub(super) async fn connect<S: AsSocket + Source + From<Socket>>(
    socket: Socket,
    peer: impl FnOnce() -> io::Result<SockAddr>,
) -> io::Result<Readiness<S>> {
    let socket = match sys::begin_connecting(&socket, peer()?)? {
        Some(full) => Box::pin(sys::connect_when_room(socket, full)).await?,
        None => socket,
    };
    // Not before now: a socket that is not connecting is reported as hung up.
    let stream = register_untried(S::from(socket))?;
    if stream.ready(Interest::WRITABLE | Interest::ERROR).await?.ready() != Ready::WRITABLE
        && let Some(error) = SockRef::from(stream.get_ref()).take_error()?
    {
        return Err(error);
    }
    Ok(stream)
}

pub(super) fn end_writing(socket: &impl AsSocket) -> io::Result<()> {
    match SockRef::from(socket).shutdown(Shutdown::Write) {
        // The connection is over already, which is all that was asked.
        Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
        result => result,
    }
}

#[inline]
pub(super) fn send(socket: &impl AsSocket, buf: &[u8]) -> io::Result<usize> {
    SockRef::from(socket).send_with_flags(buf, SEND_FLAGS)
}

#[inline]
pub(super) fn send_to(socket: &impl AsSocket, buf: &[u8], target: &SockAddr) -> io::Result<usize> {
    SockRef::from(socket).send_to_with_flags(buf, target, SEND_FLAGS)
}

/// `sendmsg`, since `writev` cannot be told not to raise `SIGPIPE`.
#[inline]
pub(super) fn send_vectored(socket: &impl AsSocket, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
    let bufs = &bufs[..bufs.len().min(MAX_SLICES)];
    if bufs.iter().map(|buf| buf.len()).fold(0, usize::saturating_add) <= MAX_COALESCED {
        let mut coalesced = [0; MAX_COALESCED];
        let length = (&mut coalesced[..]).write_vectored(bufs)?;
        return send(socket, &coalesced[..length]);
    }
    SockRef::from(socket).send_vectored_with_flags(bufs, SEND_FLAGS)
}

#[inline]
pub(super) fn ip_addr(addr: &SockAddr) -> io::Result<SocketAddr> {
    let other =
        || io::Error::new(io::ErrorKind::InvalidInput, "this is not an IPv4 or IPv6 socket");
    addr.as_socket().ok_or_else(other)
}
