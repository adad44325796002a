//! Reading and writing without blocking a thread.

#[cfg(feature = "net")]
#[cfg(any(target_os = "freebsd", all(test, target_os = "linux", not(rt_loom))))]
pub mod bsd;
#[cfg(feature = "io-util")]
pub(crate) mod delegate;
mod memory;
mod read_buf;
#[cfg(all(any(unix, windows), feature = "io-std"))]
mod stdio;
mod traits;
#[cfg(all(unix, feature = "net"))]
pub mod unix;
#[cfg(feature = "io-util")]
mod util;

#[doc(no_inline)]
pub use std::io::{Error, ErrorKind, Result, SeekFrom};

#[cfg(feature = "net")]
pub use rt_core::driver::{Interest, Ready};

pub use self::read_buf::ReadBuf;
#[cfg(all(any(unix, windows), feature = "io-std"))]
pub use self::stdio::{Stderr, Stdin, Stdout, stderr, stdin, stdout};
pub use self::traits::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};
#[cfg(feature = "io-util")]
pub use self::util::*;
