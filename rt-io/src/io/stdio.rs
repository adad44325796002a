//! The standard streams.
//!
//! Other processes share their descriptors, so they cannot be made non-blocking. They go through
//! the standard library's handles, and so keep in step with `print!` and `std::io::stdin`.

#![forbid(unsafe_code)]

use std::fmt;
use std::io::{self, IoSlice, Read, Result, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use rt_blocking::Pool;

use super::{AsyncRead, AsyncWrite, ReadBuf};
use crate::offload::{DEFAULT_MAX_CHUNK, Device, Offloaded};

macro_rules! standard_stream {
    ($(#[$doc:meta])* $open:ident -> $stream:ident $(with $field:ident: $type:ident)?) => {
        $(#[$doc])*
        pub fn $open() -> $stream {
            static STD: LazyLock<io::$stream> = LazyLock::new(io::$open);
            $stream { std: &STD, jobs: Offloaded::default(), $($field: $type::open())? }
        }

        #[doc = concat!("A handle to a standard stream, from [`", stringify!($open), "`].")]
        pub struct $stream {
            std: &'static io::$stream,
            jobs: Offloaded,
            $($field: $type,)?
        }

        impl AsFd for $stream {
            fn as_fd(&self) -> BorrowedFd<'_> {
                self.std.as_fd()
            }
        }

        impl AsRawFd for $stream {
            fn as_raw_fd(&self) -> RawFd {
                self.std.as_raw_fd()
            }
        }

        impl fmt::Debug for $stream {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.std.fmt(f)
            }
        }
    };
}

standard_stream! {
    /// The process's standard input.
    ///
    /// A read that has begun cannot be stopped. If its future is dropped, the bytes go to the next
    /// read on the same handle, so keep one handle. It waits on a thread that belongs to no
    /// runtime, and so holds up neither a shutdown nor the process's exit.
    stdin -> Stdin with input: Input
}

standard_stream! {
    /// The process's standard output.
    ///
    /// It is written as a file is: a write is accepted at once and then reaches the OS whole, even
    /// after a drop or a shutdown, and `flush` waits for that. The writes of one handle keep their
    /// order. Those of two may pass each other unless you flush between them.
    stdout -> Stdout
}

standard_stream! {
    /// The process's standard error. It is written as [`stdout`] is.
    stderr -> Stderr
}

/// The thread that reads the standard input: one, since reads take turns anyway. It starts at the
/// first read, and ends once no handle and no read is left to own it.
#[derive(Clone)]
struct Input(Arc<Pool>);

// No code of the caller's runs in this pool.
impl UnwindSafe for Input {}
impl RefUnwindSafe for Input {}

impl Input {
    fn open() -> Self {
        static SHARED: Mutex<Weak<Pool>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        let pool = shared.upgrade().unwrap_or_else(|| {
            // A thread that ended sooner would be left unjoined if the process then exited.
            let pool = Pool::builder().max_threads(1).keep_alive(Duration::MAX);
            Arc::new(pool.thread_name_fn(|| "rt-stdin".into()).build())
        });
        *shared = Arc::downgrade(&pool);
        Self(pool)
    }
}

impl Device for Input {
    fn read(&self, buf: &mut [u8]) -> Result<usize> {
        io::stdin().read(buf)
    }

    fn with_reading_pool<R>(&self, submit: impl FnOnce(&Pool) -> R) -> R {
        submit(&self.0)
    }
}

impl AsyncRead for Stdin {
    #[inline]
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>> {
        let this = self.get_mut();
        this.jobs.poll_read(cx, &this.input, buf, DEFAULT_MAX_CHUNK)
    }
}

macro_rules! outputs {
    ($($stream:ident),*) => {$(
        impl Device for &'static io::$stream {
            fn write_all(&self, bytes: &[u8]) -> Result<()> {
                let mut stream = self.lock();
                stream.write_all(bytes).and_then(|()| stream.flush())
            }
        }

        impl AsyncWrite for $stream {
            #[inline]
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<Result<usize>> {
                let this = self.get_mut();
                this.jobs.poll_write(cx, &this.std, &[IoSlice::new(buf)], DEFAULT_MAX_CHUNK)
            }

            #[inline]
            fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                self.jobs.poll_flush(cx)
            }

            #[inline]
            fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                self.poll_flush(cx)
            }
        }
    )*};
}

outputs!(Stdout, Stderr);
