//! What is built on the four traits alone, and needs no runtime.

mod buffered;
mod chain;
mod copy;
mod duplex;
mod ext;
mod join;
mod retry;
mod split;
mod take;
mod trivial;
mod uninit;

pub use self::buffered::{reader::BufReader, stream::BufStream, writer::BufWriter};
pub use self::chain::Chain;
pub use self::copy::{copy, copy_bidirectional, copy_bidirectional_with_sizes, copy_buf};
#[expect(deprecated)]
pub use self::duplex::simplex;
pub use self::duplex::{DuplexStream, SimplexStream, duplex};
pub use self::ext::buf_read::{AsyncBufReadExt, Lines, Split};
pub use self::ext::{read::AsyncReadExt, seek::AsyncSeekExt, write::AsyncWriteExt};
pub use self::join::{Join, join};
pub use self::split::{ReadHalf, WriteHalf, split};
pub use self::take::Take;
pub use self::trivial::{Empty, Repeat, Sink, empty, repeat, sink};
use super::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};
