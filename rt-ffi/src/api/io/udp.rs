//! UDP

use std::ffi::c_int;
use std::sync::Arc;

use rt_core::driver::{Direction, Readiness, Source};
use rt_core::{Handle, RuntimeId};
use socket2::{MaybeUninitSlice, SockAddr, Socket, Type};

use super::address::{Address, give};
use super::bind::bind;
use super::sys;
use crate::api::op::{Op, make};
use crate::boundary::entry::{call, call_or_default, call_with_out, create};
use crate::boundary::error::{Result, ensure, os_error};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, In, InBytes, Out, OutBytes, Text};
use crate::boundary::status::Status;
use crate::host::outcome::OpOutcome;
use crate::memory::block::CachedArc;
use crate::op::closable_queue::ClosableQueue;
use crate::runtime::Runtime;

/// A UDP socket. Receives take turns, first come, first served, and so do sends. Any of them may end
/// with `RT_E_IO`, after which the socket still works, or with `RT_E_CLOSED` or `RT_E_SHUTDOWN`.
#[doc(alias = "rt_udp")]
pub struct Udp {
    // Not rt-io's socket, which does not tell that a datagram was cut short.
    receiving: ClosableQueue<Arc<Readiness<Socket>>>,
    sending: ClosableQueue<Arc<Readiness<Socket>>>,
    runtime_id: Option<RuntimeId>,
}

impl Udp {
    fn register(runtime: &Handle, socket: Socket) -> Result<*mut Self> {
        socket.set_nonblocking(true)?;
        let socket = Arc::new(Readiness::new(runtime, socket)?);
        let (receiving, sending) =
            (ClosableQueue::new(Arc::clone(&socket)), ClosableQueue::new(socket));
        Ok(CachedArc::new(|| Self { receiving, sending, runtime_id: Some(runtime.id()) })
            .into_raw())
    }

    fn with_socket<R>(&self, run: impl FnOnce(&Socket) -> std::io::Result<R>) -> Result<R> {
        self.sending.with(|socket| Ok(run(socket.get_ref())?))
    }
}

/// Makes a UDP socket, which the caller frees. The arguments and statuses are as for `rt_listen_with`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_udp_bind(
    runtime: Counted<Runtime>,
    host: Text,
    port: u16,
    flags: u32,
    out: Out<*mut Udp>,
) -> Status {
    create(out, || {
        let runtime = runtime.get()?.open_handle()?;
        Udp::register(runtime, bind(Type::DGRAM, host.required()?, port, flags)?)
    })
}

/// Like `rt_listener_adopt`, for a datagram socket. Another kind gives `RT_E_INVALID`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_udp_adopt(runtime: Counted<Runtime>, fd: c_int, out: Out<*mut Udp>) -> Status {
    create(out, || {
        let runtime = runtime.get()?.open_handle()?;
        sys::take_if(fd, |socket| {
            ensure(socket.r#type()? == Type::DGRAM, Invalid::NotDatagrams)?;
            Udp::register(runtime, socket)
        })
    })
}

/// Makes `peer` the target of sends that name none, and the only sender that is heard.
///
/// Returns `RT_OK`; `RT_E_IO`; `RT_E_CLOSED`; `RT_E_INVALID` if the address is not numeric.
#[unsafe(no_mangle)]
pub extern "C" fn rt_udp_connect(udp: Counted<Udp>, peer: In<Address>) -> Status {
    call(|| {
        let peer = peer.get().ok_or(Invalid::NotNumeric)?.parse()?;
        udp.get()?.with_socket(|socket| socket.connect(&peer.into()))
    })
}

/// Makes an op that sends one datagram, and ends with `RT_OK` and its size. `data` must last until
/// the op ends or is freed. `to` is copied, and is NULL for a connected socket. A cancelled op has
/// sent nothing. This call returns `RT_E_INVALID` if the address is not numeric.
#[unsafe(no_mangle)]
pub extern "C" fn rt_udp_send(
    udp: Counted<Udp>,
    data: InBytes,
    size: usize,
    to: In<Address>,
    out: Out<*mut Op>,
) -> Status {
    make(out, || {
        let (udp, data) = (udp.share()?, data.for_op(size)?);
        let to = to.get().map(Address::parse).transpose()?;
        let send = move |socket: &Socket| match to {
            Some(to) => socket.send_to_with_flags(data, &SockAddr::from(to), sys::SEND_FLAGS),
            None => socket.send_with_flags(data, sys::SEND_FLAGS),
        };
        Ok((udp.runtime_id, move || async move {
            let sent = udp
                .sending
                .take(|socket, cx| socket.poll_io(cx, Direction::Write, send).map_err(Into::into));
            Ok(OpOutcome { size: sent.await?, ..OpOutcome::OK })
        }))
    })
}

/// Makes an op that receives one datagram, and ends with `RT_OK` and its size. The buffer and `from`,
/// which may be NULL, are the op's until that ends or is freed. A cancelled op has taken nothing.
///
/// A datagram that does not fit gives its first `size` bytes and its sender, with `RT_E_IO` and
/// `EMSGSIZE`. None is above 65,535 bytes.
#[unsafe(no_mangle)]
pub extern "C" fn rt_udp_recv(
    udp: Counted<Udp>,
    buffer: OutBytes,
    size: usize,
    from: Out<Address>,
    out: Out<*mut Op>,
) -> Status {
    make(out, || {
        let (udp, buffer) = (udp.share()?, buffer.for_op(size)?);
        let wanted = usize::from(from.is_wanted());
        let from = from.for_op(wanted)?;
        Ok((udp.runtime_id, move || async move {
            let mut receive =
                |socket: &Socket| socket.recv_from_vectored(&mut [MaybeUninitSlice::new(buffer)]);
            let received = udp.receiving.take(|socket, cx| {
                socket.poll_io(cx, Direction::Read, &mut receive).map_err(Into::into)
            });
            let (size, flags, sender) = received.await?;
            if let [from] = from {
                from.write(sender.as_socket().map_or(Address::BLANK, Address::new));
            }
            let result = if flags.is_truncated() { Err(os_error(libc::EMSGSIZE)) } else { Ok(()) };
            Ok(OpOutcome { result, size, ..OpOutcome::OK })
        }))
    })
}

/// Like `rt_listener_address`, for a UDP socket.
#[unsafe(no_mangle)]
pub extern "C" fn rt_udp_address(udp: Counted<Udp>, out: Out<Address>) -> Status {
    give(out, || Ok(udp.get()?.with_socket(Socket::local_addr)?.as_socket()))
}

/// Like `rt_stream_fd`, for a UDP socket: set multicast and broadcast options on it.
#[unsafe(no_mangle)]
pub extern "C" fn rt_udp_fd(udp: Counted<Udp>, fd: Out<c_int>) -> Status {
    call_with_out(fd, -1, || udp.get()?.with_socket(|socket| Ok(socket.raw_source() as c_int)))
}

/// Closes the socket now. Every op, pending or later, ends with `RT_E_CLOSED`. It must still be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_udp_close(udp: Counted<Udp>) {
    call_or_default(|| {
        let udp = udp.share()?;
        udp.sending.close();
        udp.receiving.close();
        Ok(())
    });
}

/// Frees a UDP socket. It closes once every op on it has ended.
#[unsafe(no_mangle)]
pub extern "C" fn rt_udp_free(udp: Counted<Udp>) {
    call_or_default(|| udp.take().map(drop));
}
