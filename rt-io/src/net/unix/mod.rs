//! What goes with Unix sockets, and pipes.
//!
//! Wherever a socket takes a path, one that starts with a NUL byte is a name in Linux's abstract
//! namespace, which makes no file.

mod addr;
pub(super) mod datagram;
pub(super) mod listener;
pub mod pipe;
mod pipe_fd;
pub(super) mod socket;
pub(super) mod stream;

pub use self::addr::SocketAddr;
pub use self::socket::Permissions;
pub use self::stream::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, ReuniteError, UCred, WriteHalf};

/// A user's id.
#[allow(non_camel_case_types)]
pub type uid_t = u32;
/// A group's id.
#[allow(non_camel_case_types)]
pub type gid_t = u32;
/// A process's id.
#[allow(non_camel_case_types)]
pub type pid_t = i32;
/// A file's permission bits.
#[allow(non_camel_case_types)]
pub type mode_t = libc::mode_t;
