//! Reading and writing bytes, for TCP and Unix streams, their halves, and pipes.

#![forbid(unsafe_code)]

use std::io::{self, IoSlice, IoSliceMut, Read};

use bytes::BufMut;

/// The system calls of a kind of stream.
pub(super) trait StreamCalls {
    /// Also returns whether a count below the buffer's size would mean that no more data is waiting.
    fn receive(&self, buf: impl BufMut) -> io::Result<(usize, bool)>;

    fn send(&self, buf: &[u8]) -> io::Result<usize>;

    fn send_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize>;
}

/// [`StreamCalls`] for a socket, which differs from others only in how it receives.
macro_rules! socket_calls {
    ($(#[$doc:meta])* $std:ty, |$socket:ident, $buf:ident| $receive:expr) => {
        impl crate::net::stream::StreamCalls for $std {
            $(#[$doc])*
            #[inline]
            fn receive(&self, $buf: impl bytes::BufMut) -> std::io::Result<(usize, bool)> {
                let $socket = self;
                $receive
            }

            #[inline]
            fn send(&self, buf: &[u8]) -> std::io::Result<usize> {
                crate::net::socket::send(self, buf)
            }

            #[inline]
            fn send_vectored(&self, bufs: &[std::io::IoSlice<'_>]) -> std::io::Result<usize> {
                crate::net::socket::send_vectored(self, bufs)
            }
        }
    };
}

// One call takes only so many slices. If those were all empty, its zero would look like the end.

#[inline]
pub(super) fn read_vectored(
    mut stream: impl Read,
    bufs: &mut [IoSliceMut<'_>],
) -> io::Result<usize> {
    let first = bufs.iter().position(|buf| !buf.is_empty()).unwrap_or(0);
    stream.read_vectored(&mut bufs[first..])
}

#[inline]
pub(super) fn write_vectored(stream: &impl StreamCalls, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
    stream.send_vectored(&bufs[bufs.iter().position(|buf| !buf.is_empty()).unwrap_or(0)..])
}

/// `AsyncRead` and the `try_read` family.
macro_rules! reader {
    ($type:ty) => {
        const _: () = {
            use std::io::{IoSliceMut, Result};
            use std::pin::Pin;
            use std::task::{Context, Poll};

            use rt_core::driver::Direction::Read;

            use crate::io::{AsyncRead, ReadBuf};
            use crate::net::stream::{StreamCalls, read_vectored};

            impl $type {
                /// Reads what has arrived, or gives `WouldBlock`. If `buf` has room, 0 means the end.
                #[inline]
                pub fn try_read(&self, mut buf: &mut [u8]) -> Result<usize> {
                    self.try_read_buf(&mut buf)
                }

                /// [`try_read`](Self::try_read), appending to `buf`.
                #[inline]
                pub fn try_read_buf<B: bytes::BufMut>(&self, buf: &mut B) -> Result<usize> {
                    self.io().try_io(Read, |io| Ok(io.receive(buf)?.0))
                }

                /// [`try_read`](Self::try_read), filling each of `bufs` in turn.
                #[inline]
                pub fn try_read_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> Result<usize> {
                    self.io().try_io(Read, |io| read_vectored(io, bufs))
                }
            }

            impl AsyncRead for $type {
                #[inline]
                fn poll_read(
                    self: Pin<&mut Self>,
                    cx: &mut Context<'_>,
                    buf: &mut ReadBuf<'_>,
                ) -> Poll<Result<()>> {
                    self.io().poll_read(cx, |io| {
                        let (count, conclusive) = io.receive(&mut *buf)?;
                        Ok(conclusive && count > 0 && buf.remaining() > 0)
                    })
                }
            }
        };
    };
}

/// `AsyncWrite` and the `try_write` family. The closure is `shutdown`, by default a socket's.
macro_rules! writer {
    ($type:ty) => {
        writer!($type, |stream| crate::net::socket::end_writing(stream.io().get_ref()));
    };
    ($type:ty, |$this:ident| $shutdown:expr) => {
        const _: () = {
            use std::io::{IoSlice, Result};
            use std::pin::Pin;
            use std::task::{Context, Poll};

            use rt_core::driver::Direction::Write;

            use crate::io::AsyncWrite;
            use crate::net::stream::{StreamCalls, write_vectored};

            impl $type {
                /// Writes as much of `buf` as there is room for, or gives `WouldBlock`.
                #[inline]
                pub fn try_write(&self, buf: &[u8]) -> Result<usize> {
                    self.io().try_io(Write, |io| io.send(buf))
                }

                /// [`try_write`](Self::try_write), taking from each of `bufs` in turn.
                #[inline]
                pub fn try_write_vectored(&self, bufs: &[IoSlice<'_>]) -> Result<usize> {
                    self.io().try_io(Write, |io| write_vectored(io, bufs))
                }
            }

            impl AsyncWrite for $type {
                #[inline]
                fn poll_write(
                    self: Pin<&mut Self>,
                    cx: &mut Context<'_>,
                    buf: &[u8],
                ) -> Poll<Result<usize>> {
                    self.io().poll_io(cx, Write, |io| io.send(buf))
                }

                #[inline]
                fn poll_write_vectored(
                    self: Pin<&mut Self>,
                    cx: &mut Context<'_>,
                    bufs: &[IoSlice<'_>],
                ) -> Poll<Result<usize>> {
                    self.io().poll_io(cx, Write, |io| write_vectored(io, bufs))
                }

                #[inline]
                fn is_write_vectored(&self) -> bool {
                    true
                }

                #[inline]
                fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<()>> {
                    Poll::Ready(Ok(()))
                }

                fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<()>> {
                    let $this = self.get_mut();
                    Poll::Ready($shutdown)
                }
            }
        };
    };
}

/// All that TCP and Unix streams have in common, but for their halves.
macro_rules! stream_socket {
    ($type:ident($std:ty), $addr:ty) => {
        socket!($type($std), $addr);
        reader!($type);
        writer!($type);

        impl $type {
            peer_addr!($addr);
            waits!(readable and poll_read_ready for READABLE, writable and poll_write_ready for WRITABLE);
            custom_io!();
        }

        impl AsRef<Self> for $type {
            fn as_ref(&self) -> &Self {
                self
            }
        }
    };
}
