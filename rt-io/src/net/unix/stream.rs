//! A connection on a Unix socket, and its halves.

#![forbid(unsafe_code)]

use std::io;
use std::os::unix::net;
use std::path::Path;

use rt_core::driver::Readiness;
use socket2::{Domain, Type};

use super::addr::parse;
use super::{SocketAddr, gid_t, pid_t, uid_t};
use crate::net::socket::{connect, pair};
use crate::sys::net as sys;

/// A connection on a Unix socket. Dropping it closes the socket; `shutdown` ends only the writing.
pub struct UnixStream {
    pub(super) io: Readiness<net::UnixStream>,
}

socket_calls!(
    /// A read also stops after bytes that were sent with descriptors or credentials.
    net::UnixStream,
    |socket, buf| {
        let (count, has_control) = sys::recv_noting_control(socket, buf)?;
        Ok((count, sys::TRUSTS_SHORT_READS && !has_control))
    }
);
stream_socket!(UnixStream(net::UnixStream), SocketAddr);
halves!(UnixStream(net::UnixStream), SocketAddr);

impl UnixStream {
    /// Connects to the listener at `path`. If its backlog is full, this waits for room on
    /// Linux. Other systems refuse the connection.
    ///
    /// Not cancel-safe: the peer may see a connection open and close.
    pub async fn connect<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        let socket = sys::socket(Domain::UNIX, Type::STREAM)?;
        Ok(Self { io: connect(socket, move || parse(path.as_ref())).await? })
    }

    /// [`connect`](Self::connect), for an address. Not cancel-safe.
    pub async fn connect_addr(socket_addr: &SocketAddr) -> io::Result<Self> {
        let socket = sys::socket(Domain::UNIX, Type::STREAM)?;
        Ok(Self { io: connect(socket, || socket_addr.to_kernel()).await? })
    }

    /// Two unnamed streams that are connected to each other.
    ///
    /// # Panics
    /// Outside a runtime.
    #[track_caller]
    pub fn pair() -> io::Result<(Self, Self)> {
        Ok(pair(Type::STREAM)?.map(|io| Self { io }).into())
    }

    /// Who the peer was when it connected, listened or made the pair.
    pub fn peer_cred(&self) -> io::Result<UCred> {
        let (uid, gid, pid) = sys::peer_cred(self)?;
        Ok(UCred { pid, uid, gid })
    }
}

/// The credentials of a process.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct UCred {
    pid: Option<pid_t>,
    uid: uid_t,
    gid: gid_t,
}

impl UCred {
    /// Its effective user.
    pub fn uid(&self) -> uid_t {
        self.uid
    }

    /// Its effective group.
    pub fn gid(&self) -> gid_t {
        self.gid
    }

    /// Its id, where the system tells, as Linux, macOS and FreeBSD do.
    pub fn pid(&self) -> Option<pid_t> {
        self.pid
    }
}
