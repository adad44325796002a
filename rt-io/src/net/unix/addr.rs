//! The address of a Unix socket, in its three forms: a path, the standard library's and the kernel's.

#![forbid(unsafe_code)]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net;
use std::path::Path;
use std::{fmt, io};

use socket2::SockAddr;

use crate::sys::net as sys;

/// The address of a Unix socket: a path, an abstract name, or nothing.
#[derive(Clone)]
pub struct SocketAddr(net::SocketAddr);

impl SocketAddr {
    /// Whether the socket has no address, as when it was never bound.
    pub fn is_unnamed(&self) -> bool {
        self.0.is_unnamed()
    }

    /// The path, if the address is one.
    pub fn as_pathname(&self) -> Option<&Path> {
        self.0.as_pathname()
    }

    /// The name, without its leading NUL, if the address is in Linux's abstract namespace.
    pub fn as_abstract_name(&self) -> Option<&[u8]> {
        sys::abstract_name(&self.0)
    }

    pub(super) fn unnamed() -> io::Result<Self> {
        net::SocketAddr::from_pathname("").map(Self)
    }

    pub(super) fn from_kernel(addr: &SockAddr) -> io::Result<Self> {
        match addr.as_abstract_namespace() {
            Some(name) => sys::abstract_addr(name).map(Self),
            // A path can be too long to be held, which the kernel allows. A peer's odd name must not
            // cost us its data.
            None => {
                // macOS and FreeBSD keep whatever followed the path's NUL when the peer was bound.
                let padded = addr.as_pathname().map_or(&[][..], |path| path.as_os_str().as_bytes());
                let path = padded.split(|&byte| byte == 0).next().unwrap_or_default();
                let addr = net::SocketAddr::from_pathname(OsStr::from_bytes(path));
                addr.map(Self).or_else(|_| Self::unnamed())
            }
        }
    }

    pub(super) fn to_kernel(&self) -> io::Result<SockAddr> {
        match self.as_abstract_name() {
            Some(name) => SockAddr::unix(OsStr::from_bytes(&[b"\0", name].concat())),
            None => SockAddr::unix(self.as_pathname().unwrap_or(Path::new(""))),
        }
    }
}

/// The kernel's form of a path, or of an abstract name.
pub(super) fn parse(path: &Path) -> io::Result<SockAddr> {
    let bytes = path.as_os_str().as_bytes();
    if bytes.first() != Some(&0) && bytes.contains(&0) {
        let cause = "a socket's path cannot have a NUL byte in it";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
    }
    SockAddr::unix(path)
}

impl From<net::SocketAddr> for SocketAddr {
    fn from(addr: net::SocketAddr) -> Self {
        Self(addr)
    }
}

impl From<SocketAddr> for net::SocketAddr {
    fn from(addr: SocketAddr) -> Self {
        addr.0
    }
}

impl fmt::Debug for SocketAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
#[test]
fn a_path_ends_at_its_first_nul() {
    for padded in ["path", "path\0\0\0", "path\0stale"] {
        let addr = SocketAddr::from_kernel(&SockAddr::unix(padded).unwrap()).unwrap();
        assert_eq!(addr.as_pathname(), Some(Path::new("path")));
    }
}
