//! Messages on a Unix socket.

#![forbid(unsafe_code)]

use std::io::ErrorKind;
use std::net::Shutdown;
use std::os::unix::net;
use std::path::Path;
use std::sync::Mutex;
use std::task::ready;

use rt_core::driver::{Interest, Readiness};
use socket2::{Domain, SockAddr, SockRef, Socket, Type};

use super::addr::{SocketAddr, parse};
use crate::mutex::lock;
use crate::net::UnixSocket;
use crate::net::socket::pair;
use crate::sys::net as sys;

/// A Unix socket for messages, which arrive whole and in order. Every method takes `&self`, so tasks
/// can share one through an `Arc`. Making one outside a runtime panics.
///
/// The `poll_*` methods wake only the latest task to call one for sending, and the latest for
/// receiving.
pub struct UnixDatagram {
    io: Readiness<net::UnixDatagram>,
    /// What last held the waker of `poll_send_to`.
    full_target: Mutex<Option<Box<Readiness<Socket>>>>,
}

/// How an attempt to send to an address ended.
enum Sending {
    Sent(usize),
    /// This socket is connected to the target, and becomes writable when that has room.
    TargetIsFull(Box<Readiness<Socket>>),
}

datagram_socket!(
    UnixDatagram(net::UnixDatagram),
    SocketAddr,
    SocketAddr::from_kernel,
    SocketAddr::unnamed(),
    full_target
);

impl UnixDatagram {
    pub(super) fn new(io: Readiness<net::UnixDatagram>) -> Self {
        Self { io, full_target: Mutex::default() }
    }

    /// A socket at `path`. Its file is not removed when it is dropped.
    #[track_caller]
    pub fn bind<P: AsRef<Path>>(path: P) -> Result<Self> {
        let socket = UnixSocket::new_datagram()?;
        socket.bind(path)?;
        socket.datagram()
    }

    /// A socket with no address, which can send but cannot be answered.
    #[track_caller]
    pub fn unbound() -> Result<Self> {
        UnixSocket::new_datagram()?.datagram()
    }

    /// Two unnamed sockets that are connected to each other.
    #[track_caller]
    pub fn pair() -> Result<(Self, Self)> {
        Ok(pair(Type::DGRAM)?.map(Self::new).into())
    }

    /// Makes `path` the target of [`send`](Self::send), and the only sender that is heard.
    pub fn connect<P: AsRef<Path>>(&self, path: P) -> Result<()> {
        SockRef::from(self).connect(&parse(path.as_ref())?)
    }

    /// [`send`](Self::send), to the socket at `target`. Cancel-safe.
    pub async fn send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> Result<usize> {
        let target = parse(target.as_ref())?;
        loop {
            match self.io.async_io(Write, |_| self.attempt(buf, &target)).await? {
                Sending::Sent(count) => return Ok(count),
                Sending::TargetIsFull(watch) => _ = watch.ready(Interest::WRITABLE).await?,
            }
        }
    }

    /// [`send_to`](Self::send_to), for a hand-written `poll`.
    pub fn poll_send_to<P: AsRef<Path>>(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: P,
    ) -> Poll<Result<usize>> {
        let watch = loop {
            match ready!(
                self.io.poll_io(cx, Write, |_| self.attempt(buf, &parse(target.as_ref())?))
            )? {
                Sending::Sent(count) => return Poll::Ready(Ok(count)),
                Sending::TargetIsFull(watch) => {
                    if watch.poll_ready(cx, Interest::WRITABLE)?.is_pending() {
                        break watch;
                    }
                }
            }
        };
        let replaced = lock(&self.full_target).replace(watch);
        drop(replaced);
        Poll::Pending
    }

    /// Linux tells only a connected socket when its target has room. Any other gets an event for
    /// each message that is refused, and would spin.
    #[inline]
    fn attempt(&self, buf: &[u8], target: &SockAddr) -> Result<Sending> {
        match send_to(self, buf, target) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.watch_if_full(target).map(Sending::TargetIsFull).ok_or(error)
            }
            result => result.map(Sending::Sent),
        }
    }

    /// `None` if it is this socket's own buffer that is full. A target that refuses the connection
    /// is connected to this socket, and sets it no limit.
    #[cold]
    fn watch_if_full(&self, target: &SockAddr) -> Option<Box<Readiness<Socket>>> {
        let socket = sys::socket(Domain::UNIX, Type::DGRAM).ok()?;
        socket.connect(target).ok()?;
        let watch = Readiness::with_interest(self.io.runtime(), socket, Interest::WRITABLE).ok()?;
        (!watch.current_state().is_writable()).then(|| Box::new(watch))
    }

    /// [`send_to`](Self::send_to), or `WouldBlock` if there is no room.
    pub fn try_send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> Result<usize> {
        self.io.try_io(Write, |io| send_to(io, buf, &parse(target.as_ref())?))
    }

    /// Ends receiving, sending or both, and wakes the tasks that wait for them. After the messages
    /// that are queued, a receive gives 0.
    pub fn shutdown(&self, how: Shutdown) -> Result<()> {
        self.io.get_ref().shutdown(how)
    }
}
