//! What only TCP has, and TCP's names for the calls of any stream

use std::ffi::c_int;

use socket2::Socket;

use super::address::{Address, give};
use super::stream::*;
use crate::api::op::Op;
use crate::boundary::entry::call;
use crate::boundary::pointer::{Counted, InBytes, Out, OutBytes};
use crate::boundary::status::Status;

/// Sets `TCP_NODELAY`, which sends small writes at once. Returns `RT_OK`, `RT_E_IO` or `RT_E_CLOSED`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_set_nodelay(tcp: Counted<Stream>, nodelay: bool) -> Status {
    call(|| tcp.get()?.with_fd(|socket| socket.set_tcp_nodelay(nodelay)))
}

/// Gives the address of this end. Returns `RT_OK`; `RT_E_IO`; `RT_E_CLOSED`; `RT_E_INVALID` for a
/// Unix socket.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_local_address(tcp: Counted<Stream>, out: Out<Address>) -> Status {
    give(out, || Ok(tcp.get()?.with_fd(Socket::local_addr)?.as_socket()))
}

/// Like `rt_tcp_local_address`, for the other end.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_peer_address(tcp: Counted<Stream>, out: Out<Address>) -> Status {
    give(out, || Ok(tcp.get()?.with_fd(Socket::peer_addr)?.as_socket()))
}

/// The same as `rt_read`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_read(
    tcp: Counted<Tcp>,
    buffer: OutBytes,
    size: usize,
    out: Out<*mut Op>,
) -> Status {
    rt_read(tcp, buffer, size, out)
}

/// The same as `rt_write`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_write(
    tcp: Counted<Tcp>,
    data: InBytes,
    size: usize,
    out: Out<*mut Op>,
) -> Status {
    rt_write(tcp, data, size, out)
}

/// The same as `rt_write_all`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_write_all(
    tcp: Counted<Tcp>,
    data: InBytes,
    size: usize,
    out: Out<*mut Op>,
) -> Status {
    rt_write_all(tcp, data, size, out)
}

/// The same as `rt_stream_shutdown`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_shutdown(tcp: Counted<Tcp>) -> Status {
    rt_stream_shutdown(tcp)
}

/// The same as `rt_stream_fd`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_fd(tcp: Counted<Tcp>, fd: Out<c_int>) -> Status {
    rt_stream_fd(tcp, fd)
}

/// The same as `rt_stream_clone`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_clone(tcp: Counted<Tcp>) -> *mut Tcp {
    rt_stream_clone(tcp)
}

/// The same as `rt_stream_free`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_free(tcp: Counted<Tcp>) {
    rt_stream_free(tcp);
}
