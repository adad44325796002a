//! Named pipes. Making an end outside a runtime panics.
//!
//! A server makes one instance of the pipe for each client. A client fails with `NotFound` if there
//! is none, and with `ERROR_PIPE_BUSY` if all are taken, so make the next before serving the last.
//!
//! ```
//! use rt_io::io::{AsyncReadExt, AsyncWriteExt};
//! use rt_io::net::windows::named_pipe::{ClientOptions, ServerOptions};
//!
//! let name = format!(r"\\.\pipe\greeter-{}", std::process::id());
//! rt_core::Runtime::new()?.block_on(async {
//!     let mut server = ServerOptions::new().first_pipe_instance(true).create(&name)?;
//!     let mut client = ClientOptions::new().open(&name)?;
//!     server.connect().await?;
//!     client.write_u8(7).await?;
//!     assert_eq!(server.read_u8().await?, 7);
//!     std::io::Result::Ok(())
//! })?;
//! # std::io::Result::Ok(())
//! ```
//!
//! A write is accepted whole, and goes on in the background, even after a drop. The next write waits
//! for it, and gives its error. `flush` and `shutdown` do nothing: the peer sees the end at a drop,
//! once the runtime has seen the last write finish.
//!
//! An empty write reaches the peer as a read of 0 bytes, which most readers take for the end.

mod ends;
mod options;

pub use self::ends::{NamedPipeClient, NamedPipeServer};
pub use self::options::{ClientOptions, ServerOptions};

/// How a pipe divides what is written to it.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum PipeMode {
    /// Not at all: it is one stream.
    Byte,
    /// Each write is a message, and no read goes past the end of one. What a read leaves of a message
    /// goes to the next.
    Message,
}

/// One of a pipe's two ends.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum PipeEnd {
    /// The end that opened it.
    Client,
    /// The end that created it.
    Server,
}

/// What Windows says of one end of a pipe.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PipeInfo {
    /// The mode that the server created it in.
    pub mode: PipeMode,
    /// Which end this is.
    pub end: PipeEnd,
    /// How many instances there may be at once. 255 stands for no limit.
    pub max_instances: u32,
    /// The size of the buffer for outgoing bytes.
    pub out_buffer_size: u32,
    /// The size of the buffer for incoming bytes.
    pub in_buffer_size: u32,
}
