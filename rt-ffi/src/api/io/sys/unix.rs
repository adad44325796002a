//! Unix.

use std::ffi::c_int;
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, IoSlice};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::{FileExt, FileTypeExt, OpenOptionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::pin::Pin;
use std::process::{ExitStatus, Stdio};
use std::task::{Context, Poll};

use rt_core::Handle;
use rt_io::io::{AsyncRead, AsyncWrite, ReadBuf};
use rt_io::net::unix::{self, pipe};
use rt_io::net::{TcpStream, UnixListener, UnixStream};
use rt_io::process::{Child, Command};
pub(crate) use rt_io::signal::unix::Signal;
use socket2::{Domain, SockAddr, SockRef, Socket, Type};

use crate::api::io::ends::{Ends, ReadEnd, WriteEnd, write_to};
use crate::boundary::error::{Error, Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::runtime::in_runtime;
use crate::sys::duplicate;

pub(crate) const SEND_FLAGS: c_int = libc::MSG_NOSIGNAL;
pub(crate) const HOST_IS_DOWN: c_int = libc::EHOSTDOWN;

fn checked(returned: c_int) -> io::Result<c_int> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(returned) }
}

/// The access mode and the status flags. It fails unless `fd` is open.
fn status_flags(fd: RawFd) -> io::Result<c_int> {
    // SAFETY: this command takes no pointer.
    checked(unsafe { libc::fcntl(fd, libc::F_GETFL) })
}

/// Lends a descriptor that the caller keeps open during the call.
pub(crate) fn lend<R>(fd: RawFd, call: impl FnOnce(&File) -> R) -> R {
    // SAFETY: it is open, and this owner is never dropped.
    call(&ManuallyDrop::new(unsafe { File::from_raw_fd(fd) }))
}

/// Takes an open descriptor that the host has given up. A standard stream stays open, or the next
/// file to be opened would take its number.
fn take(fd: RawFd) -> io::Result<OwnedFd> {
    if fd <= libc::STDERR_FILENO {
        return duplicate(fd);
    }
    // SAFETY: the command takes no pointer, and nothing else owns the descriptor now.
    unsafe {
        checked(libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC))?;
        Ok(OwnedFd::from_raw_fd(fd))
    }
}

/// [`take`], for an `open` that may fail. That gets a duplicate, so the host then still has its own.
pub(crate) fn take_if<T>(fd: c_int, open: impl FnOnce(Socket) -> Result<T>) -> Result<T> {
    let opened = open(duplicate(fd)?.into())?;
    drop(take(fd));
    Ok(opened)
}

/// Takes any descriptor that the host has given up.
pub(crate) fn adopt(runtime: &Handle, fd: c_int) -> Result<Ends> {
    // Closing a duplicate of a file would release the process's locks on it.
    match needs_pool(fd)? {
        true => Ok(Ends::blocking(runtime, take(fd)?.into())),
        false => take_if(fd, |fd| polled(runtime, fd.into())),
    }
}

/// Whether calls on `fd` are left to the pool. A terminal's mode is shared with the shell and with
/// the other standard streams, so only its owner may make it non-blocking.
fn needs_pool(fd: RawFd) -> io::Result<bool> {
    let blocks = status_flags(fd)? & libc::O_NONBLOCK == 0;
    let kind = lend(fd, File::metadata)?.file_type();
    let is_storage = kind.is_file() || kind.is_block_device() || kind.is_dir();
    Ok(is_storage || blocks && !kind.is_socket() && !kind.is_fifo())
}

/// For a descriptor that does not [need the pool](needs_pool).
fn polled(runtime: &Handle, fd: OwnedFd) -> Result<Ends> {
    let socket = Socket::from(fd);
    Ok(in_runtime(runtime, || match socket.local_addr() {
        Ok(address) if address.is_unix() => UnixStream::from_std(socket.into()).map(unix_ends),
        Ok(_) => TcpStream::from_std(socket.into()).map(Ends::tcp),
        Err(_) => pipe_ends(socket.into()),
    })?)
}

fn unix_ends(stream: UnixStream) -> Ends {
    let (fd, (source, sink)) = (stream.as_raw_fd(), stream.into_split());
    Ends {
        fd,
        source: ReadEnd::Local(LocalReader::Unix(source)),
        sink: WriteEnd::Local(LocalWriter::Unix(sink)),
    }
}

fn pipe_ends(owned: OwnedFd) -> io::Result<Ends> {
    let fd = owned.as_raw_fd();
    let source =
        |fd| pipe::Receiver::from_owned_fd_unchecked(fd).map(LocalReader::Pipe).map(ReadEnd::Local);
    let sink =
        |fd| pipe::Sender::from_owned_fd_unchecked(fd).map(LocalWriter::Pipe).map(WriteEnd::Local);
    Ok(match status_flags(fd)? & libc::O_ACCMODE {
        libc::O_RDONLY => Ends { fd, source: source(owned)?, sink: WriteEnd::None(libc::EBADF) },
        libc::O_WRONLY => Ends { fd, source: ReadEnd::None, sink: sink(owned)? },
        _ => Ends { fd, sink: sink(owned.try_clone()?)?, source: source(owned)? },
    })
}

/// The reading end of a kind of stream that only this system has.
pub(crate) enum LocalReader {
    Unix(unix::OwnedReadHalf),
    Pipe(pipe::Receiver),
}

impl LocalReader {
    #[inline]
    pub(crate) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match self {
            Self::Unix(half) => Pin::new(half).poll_read(cx, buffer),
            Self::Pipe(end) => Pin::new(end).poll_read(cx, buffer),
        }
    }
}

/// The writing end of such a stream.
pub(crate) enum LocalWriter {
    Unix(unix::OwnedWriteHalf),
    Pipe(pipe::Sender),
}

impl LocalWriter {
    #[inline]
    pub(crate) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match self {
            Self::Unix(half) => write_to(half, cx, slices),
            Self::Pipe(end) => without_sigpipe(end.as_raw_fd(), || write_to(end, cx, slices)),
        }
    }

    pub(crate) fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self::Unix(half) = self else { return Poll::Ready(Ok(())) };
        Pin::new(half).poll_shutdown(cx)
    }

    /// Lets go, with no shutdown.
    pub(crate) fn forget(self) {
        if let Self::Unix(half) = self {
            half.forget();
        }
    }
}

/// Makes a write to a pipe, which has no `MSG_NOSIGNAL`. The signal is sent to the thread that
/// writes, so that thread blocks it meanwhile, and takes it back.
#[cfg(not(target_vendor = "apple"))]
fn without_sigpipe<T>(
    _: RawFd,
    write: impl FnOnce() -> Poll<io::Result<T>>,
) -> Poll<io::Result<T>> {
    use std::mem::zeroed;
    use std::ptr;

    // SAFETY: the sets and the time are ours, and zeroes are valid for each.
    let (sigpipe, before, was_pending) = unsafe {
        let (mut sigpipe, mut before, mut pending) = (zeroed(), zeroed(), zeroed());
        libc::sigemptyset(&mut sigpipe);
        libc::sigaddset(&mut sigpipe, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &sigpipe, &mut before);
        if libc::sigismember(&before, libc::SIGPIPE) == 1 {
            libc::sigpending(&mut pending);
        }
        (sigpipe, before, libc::sigismember(&pending, libc::SIGPIPE) == 1)
    };
    let polled = write();
    let raised = matches!(&polled, Poll::Ready(Err(it)) if it.raw_os_error() == Some(libc::EPIPE));
    // SAFETY: as above.
    unsafe {
        // One that was pending is the host's, and ours has merged with it.
        if raised && !was_pending {
            libc::sigtimedwait(&sigpipe, ptr::null_mut(), &zeroed());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
    }
    polled
}

/// Apple's systems would send the signal to the whole process, but can be told not to send it.
#[cfg(target_vendor = "apple")]
fn without_sigpipe<T>(fd: RawFd, write: impl FnOnce() -> T) -> T {
    const F_SETNOSIGPIPE: c_int = 73;
    // SAFETY: the command takes no pointer.
    unsafe { libc::fcntl(fd, F_SETNOSIGPIPE, 1) };
    write()
}

/// Lends a socket that the caller keeps open during the call.
pub(crate) fn lend_socket<R>(fd: c_int, call: impl FnOnce(&Socket) -> R) -> R {
    lend(fd, |file| call(&SockRef::from(file)))
}

/// Sets what a socket needs before it is bound.
pub(crate) fn allow_reuse(socket: &Socket, kind: Type, shares_port: bool) -> io::Result<()> {
    // A restarted server can then have its port back. For UDP it would let another take the port.
    if kind == Type::STREAM {
        socket.set_reuse_address(true)?;
    }
    if shares_port { socket.set_reuse_port(true) } else { Ok(()) }
}

pub(crate) fn is_listening(socket: &Socket) -> io::Result<bool> {
    let (mut on, mut size): (c_int, _) = (0, size_of::<c_int>() as libc::socklen_t);
    let (fd, buffer) = (socket.as_raw_fd(), (&raw mut on).cast());
    // SAFETY: the call writes at most `size` bytes, to `on`.
    match checked(unsafe {
        libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_ACCEPTCONN, buffer, &mut size)
    }) {
        // macOS does not tell.
        Err(error) if error.raw_os_error() == Some(libc::ENOPROTOOPT) => {
            Ok(socket.r#type()? == Type::STREAM && socket.peer_addr().is_err())
        }
        asked => asked.map(|_| on != 0),
    }
}

/// A listener on a Unix socket.
pub(crate) struct LocalListener(UnixListener);

impl LocalListener {
    pub(crate) fn bind(path: &Path) -> Result<Socket> {
        let address = SockAddr::unix(path)?;
        ensure(!address.is_unnamed(), Invalid::Unusable)?;
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.bind(&address)?;
        Ok(socket)
    }

    pub(crate) fn register(socket: Socket) -> io::Result<Self> {
        UnixListener::from_std(socket.into()).map(Self)
    }

    pub(crate) fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<Ends>> {
        self.0.poll_accept(cx).map_ok(|(stream, _)| unix_ends(stream))
    }
}

pub(crate) async fn connect_locally(path: &Path) -> io::Result<Ends> {
    UnixStream::connect(path).await.map(unix_ends)
}

/// One of the host's descriptors, to be watched.
pub(crate) struct Watched {
    fd: RawFd,
    _duplicate: Option<OwnedFd>,
}

impl Watched {
    pub(crate) fn borrow(fd: c_int) -> Self {
        Self { fd, _duplicate: None }
    }

    pub(crate) fn duplicate(fd: c_int) -> io::Result<Self> {
        duplicate(fd).map(|copy| Self { fd: copy.as_raw_fd(), _duplicate: Some(copy) })
    }
}

impl AsRawFd for Watched {
    fn as_raw_fd(&self) -> RawFd {
        self.fd
    }
}

/// A file that has just been opened.
pub(crate) struct OpenedFile {
    file: File,
    needs_pool: bool,
}

impl OpenedFile {
    /// It blocks. `flags` and `mode` are those of `open`.
    pub(crate) fn new(path: &Path, flags: c_int, mode: u32) -> io::Result<Self> {
        let (mut options, access) = (OpenOptions::new(), flags & libc::O_ACCMODE);
        options.read(access != libc::O_WRONLY).write(access != libc::O_RDONLY);
        let file = options.custom_flags(flags).mode(mode).open(path)?;
        Ok(Self { needs_pool: needs_pool(file.as_raw_fd())?, file })
    }

    pub(crate) fn into_ends(self, runtime: &Handle) -> Result<Ends> {
        match self.needs_pool {
            true => Ok(Ends::blocking(runtime, self.file)),
            false => polled(runtime, self.file.into()),
        }
    }
}

pub(crate) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub(crate) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    file.write_at(bytes, offset)
}

/// Our end of a pipe to a child.
pub(crate) fn pipe_to_child(runtime: &Handle, end: io::PipeWriter) -> Result<Ends> {
    polled(runtime, end.into())
}

pub(crate) fn pipe_from_child(runtime: &Handle, end: io::PipeReader) -> Result<Ends> {
    polled(runtime, end.into())
}

/// A duplicate of one of the host's descriptors, for a child.
pub(crate) fn stdio(fd: c_int) -> io::Result<Stdio> {
    duplicate(fd).map(Stdio::from)
}

/// Zeroes leave the child as this process is.
pub(crate) fn set_identity(
    command: &mut Command,
    uid: u32,
    gid: u32,
    new_group: bool,
) -> io::Result<()> {
    if uid != 0 {
        command.uid(uid);
    }
    if gid != 0 {
        command.gid(gid);
    }
    if new_group {
        command.process_group(0);
    }
    Ok(())
}

/// As `waitpid` gives it.
pub(crate) fn raw_status(status: ExitStatus) -> usize {
    status.into_raw() as usize
}

pub(crate) fn kill(child: &mut Child, signal: c_int) -> io::Result<()> {
    let Some(id) = child.id() else { return Ok(()) };
    // SAFETY: the call takes no pointer.
    checked(unsafe { libc::kill(id.cast_signed(), signal) }).map(drop)
}

pub(crate) fn listen_for(signal: c_int) -> Result<Signal> {
    rt_io::signal::unix::signal(signal.into()).map_err(|error| match error.kind() {
        ErrorKind::Other => Invalid::SignalNumber.into(),
        _ => Error::from(error),
    })
}
