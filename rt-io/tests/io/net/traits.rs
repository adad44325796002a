//! Auto traits, and the methods of `Interest` and `Ready`.

use std::panic::{RefUnwindSafe, UnwindSafe};

#[cfg(unix)]
use rt_io::io::unix::{AsyncFd, AsyncFdReadyGuard, AsyncFdReadyMutGuard};
use rt_io::io::{Interest, Ready};
use rt_io::net::*;

fn all<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
fn shared(_: impl Send + Sync) {}

/// Checked as it compiles.
const _: fn(&UdpSocket) = |udp| {
    all::<(TcpListener, TcpStream, TcpSocket, UdpSocket)>();
    all::<(tcp::ReadHalf<'_>, tcp::WriteHalf<'_>, tcp::ReuniteError)>();
    shared((TcpStream::connect(""), TcpListener::bind(String::new()), UdpSocket::bind(("", 0))));
    shared((udp.connect(""), udp.send_to(&[], ""), udp.recv_from(&mut []), udp.readable()));
    shared(lookup_host(""));
};

#[cfg(unix)]
const _: fn(&UnixDatagram, &mut AsyncFd<std::fs::File>) = |datagram, fd| {
    all::<(unix::pipe::Sender, unix::pipe::Receiver)>();
    all::<(UnixListener, UnixStream, UnixSocket, UnixDatagram, unix::SocketAddr, unix::UCred)>();
    all::<(unix::ReadHalf<'_>, unix::WriteHalf<'_>, unix::ReuniteError)>();
    shared((UnixStream::connect(""), datagram.send_to(&[], "")));
    shared((fd.readable(), None::<AsyncFdReadyGuard<'_, i32>>));
    shared((fd.writable_mut(), None::<AsyncFdReadyMutGuard<'_, i32>>));
};

#[cfg(windows)]
const _: fn(&windows::named_pipe::NamedPipeServer) = |server| {
    all::<(windows::named_pipe::NamedPipeServer, windows::named_pipe::NamedPipeClient)>();
    shared((server.connect(), server.readable()));
};

#[test]
fn interests_add_and_subtract_but_are_never_empty() {
    let both = Interest::READABLE | Interest::ERROR;
    assert!(both.is_readable() && both.is_error() && !both.is_writable() && !both.is_priority());
    assert_eq!(both.remove(Interest::ERROR | Interest::WRITABLE), Some(Interest::READABLE));
    assert_eq!(both.remove(both), None);
    assert_eq!(format!("{both:?}"), "READABLE | ERROR");
}

#[test]
fn a_closed_side_counts_as_ready() {
    assert!(Ready::READ_CLOSED.is_readable() && !Ready::READ_CLOSED.is_writable());
    assert!(Ready::WRITE_CLOSED.is_writable() && !Ready::WRITABLE.is_write_closed());
    let rest = Ready::ALL - Ready::ERROR;
    assert!(rest.is_priority() && !rest.is_error() && (rest & Ready::ERROR).is_empty());
}
