//! TCP and UDP; on Unix its sockets and pipes, and on Windows named pipes.
//!
//! Each belongs to the runtime that was current when it was made, and making one outside a runtime
//! panics. It can then be used from any task, thread or runtime, for as long as its own runtime is
//! running. Afterwards its operations fail with an error that `is_rt_shutdown_err` recognises.
//!
//! | method | waits | how many tasks at once |
//! | --- | --- | --- |
//! | `async` | yes | any number |
//! | `poll_*`, and the I/O traits | yes | one that reads and one that writes: the latest of each |
//! | `try_*` | no: it gives `WouldBlock` | any number |
//!
//! No write to a socket raises `SIGPIPE`. An error or a hang-up wakes both readers and writers.

#[macro_use]
mod methods;
#[macro_use]
mod datagram;
#[macro_use]
mod split;
#[macro_use]
mod stream;

mod addresses;
mod buffer;
mod lookup;
mod socket;
pub mod tcp;
mod udp;
#[cfg(unix)]
pub mod unix;
#[cfg(windows)]
pub mod windows;

pub use self::addresses::ToSocketAddrs;
pub use self::lookup::lookup_host;
pub use self::tcp::{listener::TcpListener, socket::TcpSocket, stream::TcpStream};
pub use self::udp::UdpSocket;
#[cfg(unix)]
pub use self::unix::{
    datagram::UnixDatagram, listener::UnixListener, socket::UnixSocket, stream::UnixStream,
};
