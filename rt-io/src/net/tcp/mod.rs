//! The halves of a [`TcpStream`].

/// The options that a connection takes over from the socket that it was made from.
macro_rules! connection_options {
    () => {
        options! {
            /// Whether small writes are sent at once, and not held back to be joined (`TCP_NODELAY`).
            nodelay() -> bool = tcp_nodelay();
            /// Sets [`nodelay`](Self::nodelay).
            set_nodelay(nodelay: bool) -> () = set_tcp_nodelay(nodelay);
            /// How long closing the socket waits for unsent data (`SO_LINGER`).
            linger() -> Option<std::time::Duration> = linger();
            /// Sets [`linger`](Self::linger).
            #[deprecated = "dropping a socket that lingers blocks the thread; see `set_zero_linger`"]
            set_linger(dur: Option<std::time::Duration>) -> () = set_linger(dur);
            /// Makes closing the socket discard unsent data and reset the connection.
            set_zero_linger() -> () = set_linger(Some(std::time::Duration::ZERO));
        }
    };
}

pub(super) mod listener;
pub(super) mod socket;
pub(super) mod stream;

#[cfg(doc)]
use self::stream::TcpStream;
pub use self::stream::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, ReuniteError, WriteHalf};
