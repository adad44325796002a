//! Sending and receiving messages, for UDP and Unix datagram sockets.

#![forbid(unsafe_code)]

use std::io::{ErrorKind, Result};

use rt_core::driver::{Interest, Readiness};

/// Calls `receive`, or `end` if the socket is empty and shut down for reading. Linux reports that
/// state only to a blocking call: a non-blocking one gets `WouldBlock`.
#[inline]
pub(super) fn or_end<S, T>(
    socket: &Readiness<S>,
    mut receive: impl FnMut(&S) -> Result<T>,
    end: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let blocked =
        |result: &Result<T>| matches!(result, Err(error) if error.kind() == ErrorKind::WouldBlock);
    let result = receive(socket.get_ref());
    if !blocked(&result) || !socket.reported(Interest::READABLE).is_read_closed() {
        return result;
    }
    // A last message may have come between that call and the shutdown.
    let result = receive(socket.get_ref());
    if blocked(&result) { end() } else { result }
}

/// All that UDP and Unix datagram sockets have in common.
///
/// `$convert` makes an `$addr` of the kernel's form, and `$no_sender`
/// is the address that a receive gives after a shutdown.
macro_rules! datagram_socket {
    ($type:ident($std:ty), $addr:ty, $convert:path, $no_sender:expr $(, $field:ident)*) => {
        use std::io::Result;
        use std::task::{Context, Poll};

        use bytes::BufMut;
        use rt_core::driver::Direction::{Read, Write};

        use crate::io::ReadBuf;
        use crate::net::buffer::{self, RecvMode};
        use crate::net::datagram::or_end;
        use crate::net::socket::{send, send_to};

        socket!($type($std), $addr $(, $field)*);

        #[inline]
        fn recv(socket: &Readiness<$std>, mut buf: impl BufMut, mode: RecvMode) -> Result<usize> {
            or_end(socket, |io| buffer::recv(io, &mut buf, mode), || Ok(0))
        }

        #[inline]
        fn recv_from(
            socket: &Readiness<$std>,
            mut buf: impl BufMut,
            mode: RecvMode,
        ) -> Result<(usize, $addr)> {
            let receive = |io: &$std| {
                let (count, sender) = buffer::recv_from(io, &mut buf, mode)?;
                Ok((count, $convert(&sender)?))
            };
            or_end(socket, receive, || Ok((0, $no_sender?)))
        }

        impl $type {
            peer_addr!($addr);
            waits!(readable and poll_recv_ready for READABLE, writable and poll_send_ready for WRITABLE);
            custom_io!();

            /// Sends `buf` as one message to the connected peer, and returns its length.
            ///
            /// Cancel-safe: a dropped call has sent nothing.
            pub async fn send(&self, buf: &[u8]) -> Result<usize> {
                self.io.async_io(Write, |io| send(io, buf)).await
            }

            /// [`send`](Self::send), for a hand-written `poll`.
            #[inline]
            pub fn poll_send(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<Result<usize>> {
                self.io.poll_io(cx, Write, |io| send(io, buf))
            }

            /// [`send`](Self::send), or `WouldBlock` if there is no room.
            #[inline]
            pub fn try_send(&self, buf: &[u8]) -> Result<usize> {
                self.io.try_io(Write, |io| send(io, buf))
            }

            /// Waits for a message, and returns how much of it fitted in `buf`. The rest is lost.
            ///
            /// Cancel-safe: a dropped call has taken nothing.
            pub async fn recv(&self, mut buf: &mut [u8]) -> Result<usize> {
                self.recv_buf(&mut buf).await
            }

            /// [`recv`](Self::recv), appending to the next free chunk of `buf`. Cancel-safe.
            pub async fn recv_buf<B: BufMut>(&self, buf: &mut B) -> Result<usize> {
                self.io.async_io(Read, |_| recv(&self.io, &mut *buf, RecvMode::Take)).await
            }

            /// [`recv`](Self::recv), for a hand-written `poll`.
            #[inline]
            pub fn poll_recv(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<Result<()>> {
                self.io.poll_io(cx, Read, |_| recv(&self.io, &mut *buf, RecvMode::Take).map(drop))
            }

            /// [`recv`](Self::recv), or `WouldBlock` if there is no message.
            #[inline]
            pub fn try_recv(&self, mut buf: &mut [u8]) -> Result<usize> {
                self.try_recv_buf(&mut buf)
            }

            /// [`recv_buf`](Self::recv_buf), or `WouldBlock` if there is no message.
            pub fn try_recv_buf<B: BufMut>(&self, buf: &mut B) -> Result<usize> {
                self.io.try_io(Read, |_| recv(&self.io, buf, RecvMode::Take))
            }

            /// [`recv`](Self::recv), also returning the sender. Cancel-safe.
            pub async fn recv_from(&self, mut buf: &mut [u8]) -> Result<(usize, $addr)> {
                self.recv_buf_from(&mut buf).await
            }

            /// [`recv_buf`](Self::recv_buf), also returning the sender. Cancel-safe.
            pub async fn recv_buf_from<B: BufMut>(&self, buf: &mut B) -> Result<(usize, $addr)> {
                self.io.async_io(Read, |_| recv_from(&self.io, &mut *buf, RecvMode::Take)).await
            }

            /// [`recv_from`](Self::recv_from), for a hand-written `poll`.
            #[inline]
            pub fn poll_recv_from(
                &self,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<Result<$addr>> {
                self.io.poll_io(cx, Read, |_| Ok(recv_from(&self.io, &mut *buf, RecvMode::Take)?.1))
            }

            /// [`recv_from`](Self::recv_from), or `WouldBlock` if there is no message.
            #[inline]
            pub fn try_recv_from(&self, mut buf: &mut [u8]) -> Result<(usize, $addr)> {
                self.try_recv_buf_from(&mut buf)
            }

            /// [`recv_buf_from`](Self::recv_buf_from), or `WouldBlock` if there is no message.
            pub fn try_recv_buf_from<B: BufMut>(&self, buf: &mut B) -> Result<(usize, $addr)> {
                self.io.try_io(Read, |_| recv_from(&self.io, buf, RecvMode::Take))
            }
        }
    };
}
