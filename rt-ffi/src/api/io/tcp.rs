//! TCP

use std::ffi::{c_char, c_int};
use std::future::poll_fn;
use std::io;
use std::net::{IpAddr, Shutdown, SocketAddr, ToSocketAddrs};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::pin::{Pin, pin};
use std::ptr::NonNull;
use std::task::Poll;

use rt_core::Handle;
use rt_io::io::{AsyncRead, AsyncWriteExt, ReadBuf};
use rt_io::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use rt_io::net::{TcpListener, TcpStream, lookup_host};
use rt_sync::Mutex;
use rt_task::park::Driving;
use socket2::{SockRef, Socket};

use crate::api::op::{Op, make};
use crate::api::runtime::{Runtime, inside};
use crate::api::status::*;
use crate::block::Shared;
use crate::body::{Outcome, Value};
use crate::boundary::{Result, answer, call, create, ensure, quietly};
use crate::census;
use crate::invalid::Invalid;
use crate::pointer::{Counted, Data, Opaque, Out, Room, Text};
use crate::wait::{Home, look};

/// A socket that accepts TCP connections.
#[doc(alias = "rt_listener")]
pub struct Listener {
    socket: TcpListener,
    runtime: Handle,
}

/// A TCP connection. It closes once every reference is freed and every op on it has ended. Reads
/// take turns, first come, first served, and so do writes; a read and a write may overlap.
#[doc(alias = "rt_tcp")]
pub struct Tcp {
    reader: Mutex<OwnedReadHalf>,
    /// `None` only during the drop.
    writer: Mutex<Option<OwnedWriteHalf>>,
    /// For calls that cannot wait for a half.
    fd: RawFd,
    home: Home,
}

/// One end of a connection.
#[repr(C)]
#[doc(alias = "rt_address")]
pub struct Address {
    /// A numeric IPv4 or IPv6 address, ending with a NUL.
    pub host: [c_char; 64],
    /// In the host's byte order.
    pub port: u16,
}

impl Tcp {
    fn outcome(stream: TcpStream, runtime: &Handle) -> Outcome {
        extern "C" fn free(tcp: Opaque) {
            // SAFETY: this is called at most once, on what `into_raw` gave below.
            drop(unsafe { Shared::from_raw(NonNull::new_unchecked(tcp.0.cast::<Tcp>())) });
        }
        let (fd, (reader, writer)) = (stream.as_raw_fd(), stream.into_split());
        let (reader, writer) = (Mutex::new(reader), Mutex::new(Some(writer)));
        let tcp = Shared::new(|| Self { reader, writer, fd, home: Some(runtime.id()) }).into_raw();
        Outcome::of(Value::new(Opaque(tcp.cast()), Some(free)))
    }

    fn with_socket<R>(&self, call: impl FnOnce(&Socket) -> io::Result<R>) -> Result<R> {
        // SAFETY: the halves keep the descriptor open.
        let fd = unsafe { BorrowedFd::borrow_raw(self.fd) };
        Ok(call(&SockRef::from(&fd))?)
    }
}

/// Only closes. Dropping the write half would also end writing for any duplicate of the descriptor.
impl Drop for Tcp {
    fn drop(&mut self) {
        self.writer.get_mut().take().into_iter().for_each(OwnedWriteHalf::forget);
    }
}

fn address(out: Out<Address>, find: impl FnOnce() -> Result<Option<SocketAddr>>) -> Status {
    answer(out, Address { host: [0; _], port: 0 }, || {
        let found = find()?.ok_or(Invalid::Unusable)?;
        let mut address = Address { host: [0; _], port: found.port() };
        for (place, byte) in address.host.iter_mut().zip(found.ip().to_string().bytes()) {
            *place = byte as c_char;
        }
        Ok(address)
    })
}

/// Has what `future` opens belong to `runtime`, whichever thread polls it.
async fn within<F: Future>(runtime: &Handle, future: F) -> F::Output {
    let mut future = pin!(future);
    poll_fn(|cx| inside(runtime, || future.as_mut().poll(cx))).await
}

/// Makes a listener, which the caller frees. `host` is a numeric address, such as "127.0.0.1", or
/// "0.0.0.0" for every interface; or a name, and looking that up blocks. Port 0 picks a free one.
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
    create(out, || {
        let (runtime, host) =
            (runtime.get()?.open_handle()?, host.get()?.ok_or(Invalid::NullText)?);
        ensure(host.parse::<IpAddr>().is_ok() || !Driving::is_active(), RT_E_WOULD_DEADLOCK)?;
        let found = (host, port).to_socket_addrs().map_err(|_| RT_E_UNKNOWN_HOST)?;
        let mut bind = pin!(within(runtime, TcpListener::bind(found.as_slice())));
        let Poll::Ready(socket) = look(None, |cx| bind.as_mut().poll(cx)) else {
            unreachable!("only a name makes `bind` wait")
        };
        let socket = socket?;
        Ok(Shared::new(|| Listener { socket, runtime: runtime.clone() }).into_raw())
    })
}

/// Gives the address that a listener is bound to. Returns `RT_OK` or `RT_E_IO`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_listener_address(listener: Counted<Listener>, out: Out<Address>) -> Status {
    address(out, || Ok(Some(listener.get()?.socket.local_addr()?)))
}

/// Makes an op that accepts a connection. It ends with `RT_OK` and, as its value, an `rt_tcp` to be
/// freed; with `RT_E_IO`, after which the listener still works; or with `RT_E_SHUTDOWN`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_accept(listener: Counted<Listener>, out: Out<*mut Op>) -> Status {
    make(out, || {
        let listener = listener.share()?;
        Ok((Some(listener.runtime.id()), move || async move {
            let Listener { socket, runtime } = &*listener;
            Ok(Tcp::outcome(within(runtime, socket.accept()).await?.0, runtime))
        }))
    })
}

/// Frees a listener. It closes once every op on it has ended.
#[unsafe(no_mangle)]
pub extern "C" fn rt_listener_free(listener: Counted<Listener>) {
    quietly(|| listener.take().map(drop));
}

async fn connect(runtime: &Handle, host: &str, port: u16) -> Result<Outcome> {
    let Ok(found) = lookup_host((host, port)).await else {
        let open = census::find(|at| at.home() == Some(runtime.id()) && !at.is_closed());
        return Err(open.map_or(RT_E_SHUTDOWN, |_| RT_E_UNKNOWN_HOST).into());
    };
    Ok(Tcp::outcome(TcpStream::connect(&*found.collect::<Vec<_>>()).await?, runtime))
}

/// Makes an op that connects to `host`, which is copied. A name is looked up on the blocking pool,
/// and its addresses are tried in turn.
///
/// The op ends with `RT_OK` and, as its value, an `rt_tcp` to be freed; or with `RT_E_IO`,
/// `RT_E_UNKNOWN_HOST` or `RT_E_SHUTDOWN`. This call may return `RT_E_SHUTDOWN` too.
#[unsafe(no_mangle)]
pub extern "C" fn rt_connect(
    runtime: Counted<Runtime>,
    host: Text,
    port: u16,
    out: Out<*mut Op>,
) -> Status {
    make(out, || {
        let runtime = runtime.get()?.open_handle()?.clone();
        let host = host.get()?.ok_or(Invalid::NullText)?.to_owned();
        let home = Some(runtime.id());
        Ok((home, move || async move { within(&runtime, connect(&runtime, &host, port)).await }))
    })
}

/// Makes an op that reads up to `size` bytes, which must not be 0. The buffer is the op's until that
/// ends or is freed. A cancelled op has read nothing.
///
/// It ends with `RT_OK` and the count as its size, which is 0 once the peer has finished; or with
/// `RT_E_IO` or `RT_E_SHUTDOWN`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_read(
    tcp: Counted<Tcp>,
    buffer: Room,
    size: usize,
    out: Out<*mut Op>,
) -> Status {
    make(out, || {
        ensure(size > 0, Invalid::EmptyRead)?;
        let (tcp, mut buffer) = (tcp.share()?, ReadBuf::uninit(buffer.for_op(size)?));
        Ok((tcp.home, move || async move {
            let mut reader = tcp.reader.lock().await;
            poll_fn(|cx| Pin::new(&mut *reader).poll_read(cx, &mut buffer)).await?;
            Ok(Outcome { size: buffer.filled().len(), ..Outcome::OK })
        }))
    })
}

/// Writes until at least `least` bytes have gone.
fn write(tcp: Counted<Tcp>, data: Data, size: usize, least: usize, out: Out<*mut Op>) -> Status {
    make(out, || {
        let (tcp, data) = (tcp.share()?, data.for_op(size)?);
        Ok((tcp.home, move || async move {
            let (mut turn, mut size) = (tcp.writer.lock().await, 0);
            let writer = turn.as_mut().ok_or(Invalid::WriteShut)?;
            while size < least {
                match writer.write(&data[size..]).await {
                    Ok(count) => size += count,
                    Err(error) => return Ok(Outcome { size, ..Outcome::failure(error) }),
                }
            }
            Ok(Outcome { size, ..Outcome::OK })
        }))
    })
}

/// Makes an op that writes some of `data`, which must last until the op ends or is freed. A
/// cancelled op has written nothing.
///
/// It ends with `RT_OK` and the count as its size, with `RT_E_SHUTDOWN`, or with `RT_E_IO`: a closed
/// peer is that error, never a `SIGPIPE`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_write(
    tcp: Counted<Tcp>,
    data: Data,
    size: usize,
    out: Out<*mut Op>,
) -> Status {
    write(tcp, data, size, size.min(1), out)
}

/// Like `rt_tcp_write`, for all of `data`, with no other op's bytes in between. After a failure its
/// size is what was written. If it is cancelled, an unknown part has been.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_write_all(
    tcp: Counted<Tcp>,
    data: Data,
    size: usize,
    out: Out<*mut Op>,
) -> Status {
    write(tcp, data, size, size, out)
}

/// Tells the peer that no more will be written. Call it once the last write has ended. Reads go on.
///
/// Returns `RT_OK` or `RT_E_IO`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_shutdown(tcp: Counted<Tcp>) -> Status {
    call(|| tcp.get()?.with_socket(|socket| socket.shutdown(Shutdown::Write)))
}

/// Sets `TCP_NODELAY`, which sends small writes at once. Returns `RT_OK` or `RT_E_IO`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_set_nodelay(tcp: Counted<Tcp>, nodelay: bool) -> Status {
    call(|| tcp.get()?.with_socket(|socket| socket.set_tcp_nodelay(nodelay)))
}

/// Gives the socket, for `setsockopt` and the like. Do not close it or make it blocking. Returns
/// `RT_OK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_fd(tcp: Counted<Tcp>, fd: Out<c_int>) -> Status {
    answer(fd, -1, || Ok(tcp.get()?.fd))
}

/// Gives the address of this end. Returns `RT_OK` or `RT_E_IO`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_local_address(tcp: Counted<Tcp>, out: Out<Address>) -> Status {
    address(out, || Ok(tcp.get()?.with_socket(Socket::local_addr)?.as_socket()))
}

/// Gives the address of the other end. Returns `RT_OK` or `RT_E_IO`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_peer_address(tcp: Counted<Tcp>, out: Out<Address>) -> Status {
    address(out, || Ok(tcp.get()?.with_socket(Socket::peer_addr)?.as_socket()))
}

/// Returns `tcp`, with one more reference to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_clone(tcp: Counted<Tcp>) -> *mut Tcp {
    tcp.duplicate()
}

/// Frees one reference to a connection.
#[unsafe(no_mangle)]
pub extern "C" fn rt_tcp_free(tcp: Counted<Tcp>) {
    quietly(|| tcp.take().map(drop));
}
