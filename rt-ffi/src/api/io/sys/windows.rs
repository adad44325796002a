//! Windows. Sockets are polled. Any other handle, a pipe included, is served by the blocking pool.

use std::ffi::c_int;
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::mem::ManuallyDrop;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::{
    AsHandle, AsRawHandle, AsRawSocket, FromRawHandle, FromRawSocket, HandleOrInvalid, OwnedHandle,
    RawSocket,
};
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::ptr;
use std::task::{Context, Poll};

use rt_core::Handle;
use rt_io::io::ReadBuf;
use rt_io::net::TcpStream;
use rt_io::process::{Child, Command};
use rt_io::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};
use socket2::{Socket, Type};
use windows_sys::Win32::Foundation::{
    ERROR_INVALID_HANDLE, GENERIC_READ, GENERIC_WRITE, GetHandleInformation,
};
use windows_sys::Win32::Networking::WinSock::{SO_ACCEPTCONN, SOL_SOCKET, getsockopt};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE, FILE_TYPE_DISK, GetFileType, ReOpenFile,
};
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

use crate::api::io::ends::{Ends, ReadEnd, WriteEnd};
use crate::boundary::error::Result;
use crate::boundary::invalid::Invalid;
use crate::runtime::in_runtime;

pub(crate) const SEND_FLAGS: c_int = 0;
/// `<errno.h>` has no `EHOSTDOWN`.
pub(crate) const HOST_IS_DOWN: c_int = libc::EHOSTUNREACH;

fn unsupported<T>() -> io::Result<T> {
    Err(ErrorKind::Unsupported.into())
}

/// Lends a handle that the caller keeps open during the call.
pub(crate) fn lend<R>(fd: c_int, call: impl FnOnce(&File) -> R) -> R {
    // SAFETY: it is open, and this owner is never dropped.
    call(&ManuallyDrop::new(unsafe {
        File::from_raw_handle(ptr::without_provenance_mut(fd as usize))
    }))
}

/// The same for a socket. A call on any other handle fails.
pub(crate) fn lend_socket<R>(fd: c_int, call: impl FnOnce(&Socket) -> R) -> R {
    // SAFETY: as in `lend`.
    call(&ManuallyDrop::new(unsafe { Socket::from_raw_socket(fd as RawSocket) }))
}

fn check_open(fd: c_int) -> io::Result<()> {
    let handle = ptr::without_provenance_mut(fd as usize);
    // SAFETY: the call writes one number, and fails for a bad handle. Negative ones are not real.
    match fd > 0 && unsafe { GetHandleInformation(handle, &mut 0) } != 0 {
        true => Ok(()),
        false => Err(io::Error::from_raw_os_error(ERROR_INVALID_HANDLE.cast_signed())),
    }
}

/// No handle is 0, 1 or 2, so those name the standard streams.
fn duplicate(fd: c_int) -> io::Result<OwnedHandle> {
    match fd {
        0 => io::stdin().as_handle().try_clone_to_owned(),
        1 => io::stdout().as_handle().try_clone_to_owned(),
        2 => io::stderr().as_handle().try_clone_to_owned(),
        _ => check_open(fd).and_then(|()| lend(fd, |file| file.as_handle().try_clone_to_owned())),
    }
}

fn duplicate_socket(fd: c_int) -> io::Result<Socket> {
    check_open(fd).and_then(|()| lend_socket(fd, Socket::try_clone))
}

/// Takes a socket that the host has given up. `open` gets a duplicate, so if that fails the host still
/// has its own.
pub(crate) fn take_if<T>(fd: c_int, open: impl FnOnce(Socket) -> Result<T>) -> Result<T> {
    let opened = open(duplicate_socket(fd)?)?;
    // SAFETY: it is an open socket, and nothing else owns it now.
    drop(unsafe { Socket::from_raw_socket(fd as RawSocket) });
    Ok(opened)
}

/// Takes any socket or handle that the host has given up.
pub(crate) fn adopt(runtime: &Handle, fd: c_int) -> Result<Ends> {
    if (0..=2).contains(&fd) {
        return Ok(Ends::blocking(runtime, duplicate(fd)?.into()));
    }
    check_open(fd)?;
    if lend_socket(fd, Socket::r#type).is_ok() {
        let open = |socket: Socket| in_runtime(runtime, || TcpStream::from_std(socket.into()));
        return take_if(fd, |socket| Ok(Ends::tcp(open(socket)?)));
    }
    // SAFETY: it is open, and nothing else owns it now.
    let file = unsafe { File::from_raw_handle(ptr::without_provenance_mut(fd as usize)) };
    Ok(Ends::blocking(runtime, file))
}

/// There is no kind of stream that only this system has.
pub(crate) enum LocalReader {}

impl LocalReader {
    pub(crate) fn poll_read(
        &mut self,
        _: &mut Context<'_>,
        _: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match *self {}
    }
}

pub(crate) enum LocalWriter {}

impl LocalWriter {
    pub(crate) fn poll_write(
        &mut self,
        _: &mut Context<'_>,
        _: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match *self {}
    }

    pub(crate) fn poll_shutdown(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        match *self {}
    }

    pub(crate) fn forget(self) {}
}

/// A port that was closed can be bound again at once, and `SO_REUSEADDR` would take one that is in use.
pub(crate) fn allow_reuse(_: &Socket, _: Type, shares_port: bool) -> io::Result<()> {
    if shares_port { unsupported() } else { Ok(()) }
}

pub(crate) fn is_listening(socket: &Socket) -> io::Result<bool> {
    let (mut on, mut size): (c_int, _) = (0, size_of::<c_int>() as c_int);
    let (socket, buffer) = (socket.as_raw_socket() as _, (&raw mut on).cast());
    // SAFETY: the call writes at most `size` bytes, to `on`.
    match unsafe { getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, buffer, &mut size) } {
        0 => Ok(on != 0),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Unix sockets are not supported.
pub(crate) enum LocalListener {}

impl LocalListener {
    pub(crate) fn bind(_: &Path) -> Result<Socket> {
        Ok(unsupported()?)
    }

    pub(crate) fn register(_: Socket) -> io::Result<Self> {
        unsupported()
    }

    pub(crate) fn poll_accept(&self, _: &mut Context<'_>) -> Poll<io::Result<Ends>> {
        match *self {}
    }
}

pub(crate) async fn connect_locally(_: &Path) -> io::Result<Ends> {
    unsupported()
}

/// One of the host's sockets, to be watched.
pub(crate) struct Watched {
    socket: RawSocket,
    _duplicate: Option<Socket>,
}

impl Watched {
    pub(crate) fn borrow(fd: c_int) -> Self {
        Self { socket: fd as RawSocket, _duplicate: None }
    }

    pub(crate) fn duplicate(fd: c_int) -> io::Result<Self> {
        duplicate_socket(fd)
            .map(|copy| Self { socket: copy.as_raw_socket(), _duplicate: Some(copy) })
    }
}

impl AsRawSocket for Watched {
    fn as_raw_socket(&self) -> RawSocket {
        self.socket
    }
}

/// A file that has just been opened.
pub(crate) struct OpenedFile(File);

impl OpenedFile {
    /// It blocks. `flags` are those of `_open`. There is no text mode, and no `mode`.
    pub(crate) fn new(path: &Path, flags: c_int, _mode: u32) -> io::Result<Self> {
        let has = |flag| flags & flag == flag;
        let (mut options, writes) = (OpenOptions::new(), has(libc::O_WRONLY) || has(libc::O_RDWR));
        options.read(!has(libc::O_WRONLY)).write(writes).truncate(has(libc::O_TRUNC));
        options.create(has(libc::O_CREAT)).create_new(has(libc::O_CREAT | libc::O_EXCL));
        // `std` creates a file only if `write` is set. The access mode then overrides that.
        if has(libc::O_CREAT) && !writes && !has(libc::O_TRUNC) {
            options.write(true).access_mode(GENERIC_READ);
        }
        // A handle that appends cannot truncate.
        if has(libc::O_APPEND | libc::O_TRUNC) {
            options.open(path)?;
            options.truncate(false).create_new(false);
        }
        options.append(writes && has(libc::O_APPEND)).open(path).map(Self)
    }

    pub(crate) fn into_ends(self, runtime: &Handle) -> Result<Ends> {
        Ok(Ends::blocking(runtime, self.0))
    }
}

/// A call at an offset moves its handle's position, so it gets a handle of its own.
fn reopen(file: &File, access: u32) -> io::Result<File> {
    let share = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // SAFETY: the calls take no pointers, and any handle that is made is ours.
    let handle = unsafe {
        if GetFileType(file.as_raw_handle()) != FILE_TYPE_DISK {
            return Err(ErrorKind::NotSeekable.into());
        }
        HandleOrInvalid::from_raw_handle(ReOpenFile(file.as_raw_handle(), access, share, 0))
    };
    OwnedHandle::try_from(handle).map(File::from).map_err(|_| io::Error::last_os_error())
}

pub(crate) fn read_at(mut file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    let own = reopen(file, GENERIC_READ)?;
    // An empty read fails if the original handle was not opened for reading, which the new one
    // would hide.
    file.read(&mut []).and_then(|_| own.seek_read(buffer, offset))
}

pub(crate) fn write_at(mut file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    let own = reopen(file, GENERIC_WRITE)?;
    // As above.
    file.write(&[]).and_then(|_| own.seek_write(bytes, offset))
}

/// Our end of a pipe to a child. It has no source, so that a shutdown closes it.
pub(crate) fn pipe_to_child(runtime: &Handle, end: io::PipeWriter) -> Result<Ends> {
    Ok(Ends { source: ReadEnd::None, ..Ends::blocking(runtime, OwnedHandle::from(end).into()) })
}

pub(crate) fn pipe_from_child(runtime: &Handle, end: io::PipeReader) -> Result<Ends> {
    Ok(Ends {
        sink: WriteEnd::None(libc::EBADF),
        ..Ends::blocking(runtime, OwnedHandle::from(end).into())
    })
}

/// A duplicate of one of the host's handles, for a child.
pub(crate) fn stdio(fd: c_int) -> io::Result<Stdio> {
    duplicate(fd).map(Stdio::from)
}

pub(crate) fn set_identity(
    command: &mut Command,
    uid: u32,
    gid: u32,
    new_group: bool,
) -> io::Result<()> {
    if new_group {
        command.creation_flags(CREATE_NEW_PROCESS_GROUP);
    }
    if (uid, gid) == (0, 0) { Ok(()) } else { unsupported() }
}

/// The exit code.
pub(crate) fn raw_status(status: ExitStatus) -> usize {
    status.code().expect("every process has one").cast_unsigned() as usize
}

/// Any signal but 0 ends the child.
pub(crate) fn kill(child: &mut Child, signal: c_int) -> io::Result<()> {
    if signal == 0 || child.try_wait()?.is_some() { Ok(()) } else { child.start_kill() }
}

pub(crate) enum Signal {
    Interrupt(CtrlC),
    Break(CtrlBreak),
}

impl Signal {
    pub(crate) fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
        match self {
            Self::Interrupt(listener) => listener.poll_recv(cx),
            Self::Break(listener) => listener.poll_recv(cx),
        }
    }
}

pub(crate) fn listen_for(signal: c_int) -> Result<Signal> {
    const SIGBREAK: c_int = 21;
    match signal {
        libc::SIGINT => Ok(Signal::Interrupt(ctrl_c()?)),
        SIGBREAK => Ok(Signal::Break(ctrl_break()?)),
        _ => Err(Invalid::SignalNumber.into()),
    }
}
