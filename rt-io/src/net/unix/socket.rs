//! Setting a Unix socket up.

use std::io;
use std::path::Path;

use socket2::{Domain, Socket, Type};

use super::addr::parse;
use super::mode_t;
use crate::net::socket::{connect, listen, note_type, register};
use crate::net::{UnixDatagram, UnixListener, UnixStream};
use crate::sys::net as sys;

/// A Unix socket that can be bound and given permissions before it is put to use.
/// Until then it needs no runtime.
pub struct UnixSocket {
    socket: Socket,
}

unregistered_socket!(UnixSocket);

impl UnixSocket {
    /// A socket for [`connect`](Self::connect) or [`listen`](Self::listen).
    pub fn new_stream() -> io::Result<Self> {
        Ok(Self { socket: sys::socket(Domain::UNIX, Type::STREAM)? })
    }

    /// A socket for [`datagram`](Self::datagram).
    pub fn new_datagram() -> io::Result<Self> {
        Ok(Self { socket: sys::socket(Domain::UNIX, Type::DGRAM)? })
    }

    /// Sets the mode, less the umask, of the file that [`bind`](Self::bind) will make.
    /// It is an error after `bind`, when it would have no effect.
    #[cfg(target_os = "linux")]
    pub fn set_permissions(&self, perm: Permissions) -> io::Result<()> {
        if !self.socket.local_addr()?.is_unnamed() {
            return Err(io::Error::other("the socket is bound: set its permissions before `bind`"));
        }
        sys::set_mode(self, perm.mode)
    }

    /// Gives the socket its own address.
    pub fn bind(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.socket.bind(&parse(path.as_ref())?)
    }

    /// Starts to listen, with room for `backlog` connections to wait for `accept`.
    ///
    /// # Panics
    /// Outside a runtime.
    #[track_caller]
    pub fn listen(self, backlog: u32) -> io::Result<UnixListener> {
        let socket = self.unless(Type::DGRAM, "listen cannot be called on a datagram socket")?;
        let io = listen(socket, backlog)?;
        note_type(&io);
        Ok(UnixListener { io })
    }

    /// As [`UnixStream::connect`]. Not cancel-safe.
    pub async fn connect(self, path: impl AsRef<Path>) -> io::Result<UnixStream> {
        let socket = self.unless(Type::DGRAM, "connect cannot be called on a datagram socket")?;
        let io = connect(socket, move || parse(path.as_ref())).await?;
        note_type(&io);
        Ok(UnixStream { io })
    }

    /// Puts a datagram socket to use.
    ///
    /// # Panics
    /// Outside a runtime.
    #[track_caller]
    pub fn datagram(self) -> io::Result<UnixDatagram> {
        let socket = self.unless(Type::STREAM, "datagram cannot be called on a stream socket")?;
        Ok(UnixDatagram::new(register(socket)?))
    }

    fn unless(self, wrong: Type, complaint: &'static str) -> io::Result<Socket> {
        if self.socket.r#type()? == wrong {
            Err(io::Error::other(complaint))
        } else {
            Ok(self.socket)
        }
    }
}

/// The permission bits of a socket's file, for `UnixSocket::set_permissions`, which only Linux has.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Permissions {
    mode: mode_t,
}

impl Permissions {
    /// Permissions such as `0o600`.
    pub fn from_mode(mode: mode_t) -> Self {
        Self { mode }
    }

    /// The bits.
    pub fn mode(&self) -> mode_t {
        self.mode
    }
}
