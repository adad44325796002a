//! The four traits, and how pointers pass them on.

#![forbid(unsafe_code)]

use std::io::{IoSlice, Result, SeekFrom};
use std::ops::DerefMut;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::ReadBuf;

/// A source of bytes that makes a task wait where [`std::io::Read`] would block a thread.
pub trait AsyncRead {
    /// Adds bytes to the filled part of `buf`. If it had room, adding none means the end.
    ///
    /// With nothing to give yet, it adds nothing, returns `Pending`, and wakes the task later.
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>>;
}

/// A reader that lends out its own buffer.
pub trait AsyncBufRead: AsyncRead {
    /// The bytes that are buffered, after reading more if there were none. Empty means the end.
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<&[u8]>>;

    /// Marks the first `amt` of those bytes as read.
    fn consume(self: Pin<&mut Self>, amt: usize);
}

/// A sink for bytes that makes a task wait where [`std::io::Write`] would block a thread.
pub trait AsyncWrite {
    /// Takes bytes from the front of `buf`, and returns how many.
    ///
    /// With no room yet, it takes nothing, returns `Pending`, and wakes the task later.
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<Result<usize>>;

    /// Passes on whatever has been taken and is still buffered.
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>>;

    /// Flushes, and then tells the other end that nothing more will be written.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>>;

    /// Writes `bufs` as if they were one slice. By default, it writes the first that is not empty.
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<Result<usize>> {
        let first = bufs.iter().find(|buf| !buf.is_empty());
        self.poll_write(cx, first.map_or(&[], |buf| buf))
    }

    /// Whether [`poll_write_vectored`](Self::poll_write_vectored) does better than its default.
    fn is_write_vectored(&self) -> bool {
        false
    }
}

/// A reader or writer whose position can be moved.
pub trait AsyncSeek {
    /// Begins a move. It may fail while another operation is unfinished, so first wait for
    /// [`poll_complete`](Self::poll_complete).
    fn start_seek(self: Pin<&mut Self>, position: SeekFrom) -> Result<()>;

    /// Waits for the move that was begun, if any, and returns the position.
    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<u64>>;
}

/// Implements the traits for a pointer to `$target`, which `$pinned` reaches from `$this`.
macro_rules! forward {
    ($pointer:ty, $target:ty, [$($bounds:tt)*], |$this:ident| $pinned:expr) => {
        forward!(@impl AsyncRead, $pointer, $target, [$($bounds)*], $this, $pinned, {
            poll_read(cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<Result<()>>;
        });
        forward!(@impl AsyncBufRead, $pointer, $target, [$($bounds)*], $this, $pinned, {
            poll_fill_buf(cx: &mut Context<'_>) -> Poll<Result<&[u8]>>;
            consume(amt: usize);
        });
        forward!(@impl AsyncSeek, $pointer, $target, [$($bounds)*], $this, $pinned, {
            start_seek(position: SeekFrom) -> Result<()>;
            poll_complete(cx: &mut Context<'_>) -> Poll<Result<u64>>;
        });
        forward!(@impl AsyncWrite, $pointer, $target, [$($bounds)*], $this, $pinned, {
            poll_write(cx: &mut Context<'_>, buf: &[u8]) -> Poll<Result<usize>>;
            poll_write_vectored(cx: &mut Context<'_>, bufs: &[IoSlice<'_>]) -> Poll<Result<usize>>;
            poll_flush(cx: &mut Context<'_>) -> Poll<Result<()>>;
            poll_shutdown(cx: &mut Context<'_>) -> Poll<Result<()>>;
        } fn is_write_vectored(&self) -> bool {
            (**self).is_write_vectored()
        });
    };
    (@impl $trait:ident, $pointer:ty, $target:ty, [$($bounds:tt)*], $this:ident, $pinned:expr, {
        $($method:ident($($arg:ident: $type:ty),*) $(-> $output:ty)?;)*
    } $($more:item)?) => {
        impl<$($bounds)*> $trait for $pointer where $target: $trait {
            $(
                #[inline]
                fn $method(self: Pin<&mut Self>, $($arg: $type),*) $(-> $output)? {
                    let $this = self;
                    $pinned.$method($($arg),*)
                }
            )*
            $($more)?
        }
    };
}

forward!(&mut T, T, [T: ?Sized + Unpin], |this| Pin::new(&mut **this.get_mut()));
forward!(Box<T>, T, [T: ?Sized + Unpin], |this| Pin::new(&mut **this.get_mut()));
forward!(Pin<P>, P::Target, [P: DerefMut], |this| this.as_deref_mut());
