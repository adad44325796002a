//! Windows. C's "descriptor" is here the value of a `SOCKET` or a `HANDLE`, which fits in 32 bits.

use std::ffi::{OsStr, c_int};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, UdpSocket};
use std::os::windows::io::{AsRawHandle, AsRawSocket};
use std::ptr;

use windows_sys::Win32::Foundation::{ERROR_INVALID_HANDLE, ERROR_TOO_MANY_OPEN_FILES};
use windows_sys::Win32::Networking::WinSock::{
    WSAEDESTADDRREQ, WSAEMFILE, WSAEMSGSIZE, WSAENOBUFS, WSAENOPROTOOPT, WSAENOTSOCK, WSAESHUTDOWN,
};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};

/// No signal interrupts a thread, so there is nothing to block.
#[derive(Clone, Copy)]
pub(crate) struct SignalMask;

impl SignalMask {
    pub(crate) fn current() -> Self {
        Self
    }

    pub(crate) fn for_workers(&self) -> Self {
        Self
    }

    pub(crate) fn during<R>(&self, run: impl FnOnce() -> R) -> R {
        run()
    }
}

/// The system cancels no thread.
pub(crate) struct Uncancellable;

impl Uncancellable {
    pub(crate) fn new() -> Self {
        Self
    }
}

/// Keeps the library mapped after `FreeLibrary`, since threads may still be running its code.
pub(super) fn stay_loaded() {
    static HERE: u16 = 0;
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: with these flags the name is only an address in the module.
    unsafe { GetModuleHandleExW(flags, &raw const HERE, &mut ptr::null_mut()) };
}

// SAFETY: the C library gives the address of this thread's `errno`.
unsafe extern "C" {
    safe fn _errno() -> *mut c_int;
}

pub(crate) fn errno() -> c_int {
    // SAFETY: it is this thread's.
    unsafe { *_errno() }
}

pub(crate) fn set_errno(code: c_int) {
    // SAFETY: it is this thread's.
    unsafe { *_errno() = code };
}

/// What `<errno.h>` calls an error, if it came from the system or is for something that it lacks.
pub(crate) fn errno_of(error: &io::Error) -> Option<c_int> {
    const BAD_HANDLE: i32 = ERROR_INVALID_HANDLE.cast_signed();
    const NO_HANDLES: i32 = ERROR_TOO_MANY_OPEN_FILES.cast_signed();
    if error.kind() == ErrorKind::Unsupported {
        return Some(libc::ENOSYS);
    }
    Some(match (error.raw_os_error(), error.kind()) {
        // These two also come with no code, as when no program of a name is found.
        (_, ErrorKind::NotFound) => libc::ENOENT,
        (_, ErrorKind::NotSeekable) => libc::ESPIPE,
        (None, _) => return None,
        (Some(BAD_HANDLE), _) => libc::EBADF,
        (Some(NO_HANDLES | WSAEMFILE), _) => libc::EMFILE,
        (Some(WSAEDESTADDRREQ), _) => libc::EDESTADDRREQ,
        (Some(WSAEMSGSIZE), _) => libc::EMSGSIZE,
        (Some(WSAENOBUFS), _) => libc::ENOBUFS,
        (Some(WSAENOPROTOOPT), _) => libc::ENOPROTOOPT,
        (Some(WSAENOTSOCK), _) => libc::ENOTSOCK,
        (Some(WSAESHUTDOWN), _) | (_, ErrorKind::BrokenPipe) => libc::EPIPE,
        (_, ErrorKind::AddrInUse) => libc::EADDRINUSE,
        (_, ErrorKind::AddrNotAvailable) => libc::EADDRNOTAVAIL,
        (_, ErrorKind::AlreadyExists) => libc::EEXIST,
        (_, ErrorKind::ConnectionAborted) => libc::ECONNABORTED,
        (_, ErrorKind::ConnectionRefused) => libc::ECONNREFUSED,
        (_, ErrorKind::ConnectionReset) => libc::ECONNRESET,
        (_, ErrorKind::HostUnreachable) => libc::EHOSTUNREACH,
        (_, ErrorKind::InvalidInput | ErrorKind::InvalidFilename) => libc::EINVAL,
        (_, ErrorKind::IsADirectory) => libc::EISDIR,
        (_, ErrorKind::NetworkDown) => libc::ENETDOWN,
        (_, ErrorKind::NetworkUnreachable) => libc::ENETUNREACH,
        (_, ErrorKind::NotADirectory) => libc::ENOTDIR,
        (_, ErrorKind::NotConnected) => libc::ENOTCONN,
        (_, ErrorKind::OutOfMemory) => libc::ENOMEM,
        (_, ErrorKind::PermissionDenied) => libc::EACCES,
        (_, ErrorKind::StorageFull) => libc::ENOSPC,
        (_, ErrorKind::TimedOut) => libc::ETIMEDOUT,
        _ => libc::EIO,
    })
}

/// A path or an argument from C, which must be UTF-8.
pub(crate) fn os_str(bytes: &[u8]) -> Option<&OsStr> {
    str::from_utf8(bytes).ok().map(OsStr::new)
}

pub(crate) fn number_of(file: &File) -> c_int {
    file.as_raw_handle().addr() as c_int
}

/// No event loop can watch the runtime's completion port.
pub(crate) fn descriptor_of(_: &rt_core::Runtime) -> io::Result<File> {
    Err(ErrorKind::Unsupported.into())
}

/// The performance counter, which `Instant` reads too, in nanoseconds.
pub(crate) fn monotonic_nanos() -> i64 {
    let (mut count, mut per_second) = (0, 0);
    // SAFETY: each call writes one number, and neither can fail.
    unsafe { (QueryPerformanceCounter(&mut count), QueryPerformanceFrequency(&mut per_second)) };
    count / per_second * 1_000_000_000 + count % per_second * 1_000_000_000 / per_second
}

/// A UDP socket that is readable from a ring until it is cleared. It is connected to itself, so it
/// receives from no other.
pub(crate) struct Doorbell(UdpSocket);

impl Doorbell {
    pub(crate) fn new() -> io::Result<Self> {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.connect(socket.local_addr()?)?;
        socket.set_nonblocking(true).map(|()| Self(socket))
    }

    pub(crate) fn ring(&self) {
        _ = self.0.send(&[0]);
    }

    pub(crate) fn clear(&self) -> bool {
        self.0.recv(&mut [0]).is_ok()
    }

    pub(crate) fn number(&self) -> c_int {
        self.0.as_raw_socket() as c_int
    }
}
