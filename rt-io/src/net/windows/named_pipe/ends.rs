//! The two ends of a pipe. mio keeps one read in flight on each, and reports its completion as readiness.

use std::fmt;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, FromRawHandle, RawHandle};

use bytes::BufMut;
use mio::windows::NamedPipe;
use rt_core::driver::{Interest, Readiness};
use windows_sys::Win32::System::Pipes::{GetNamedPipeInfo, PIPE_SERVER_END, PIPE_TYPE_MESSAGE};

use super::{PipeEnd, PipeInfo, PipeMode};
use crate::net::stream::StreamCalls;
use crate::runtime::with_runtime;
use crate::sys::check;
use crate::sys::fill;

/// The most that mio reads at once, and so the most of a caller's buffer that is worth initializing.
const MAX_READ: usize = 64 << 10;

impl StreamCalls for NamedPipe {
    fn receive(&self, buf: impl BufMut) -> io::Result<(usize, bool)> {
        // SAFETY: the bytes are zeroed before they are lent as initialized, and the count is within them.
        unsafe {
            fill(buf, |chunk| {
                let (start, len) = (chunk.as_mut_ptr().cast::<u8>(), chunk.len().min(MAX_READ));
                start.write_bytes(0, len);
                Ok(({ self }.read(std::slice::from_raw_parts_mut(start, len))?, false))
            })
        }
    }

    fn send(&self, buf: &[u8]) -> io::Result<usize> {
        { self }.write(buf)
    }

    fn send_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        { self }.write_vectored(bufs)
    }
}

/// The server's end of one instance of a pipe, from [`ServerOptions`](super::ServerOptions).
pub struct NamedPipeServer {
    io: Readiness<NamedPipe>,
}

/// A client's end of a pipe, from [`ClientOptions`](super::ClientOptions).
pub struct NamedPipeClient {
    io: Readiness<NamedPipe>,
}

impl NamedPipeServer {
    /// Waits for a client. It succeeds at once if one has connected, even if that has gone again.
    ///
    /// Cancel-safe: a client that comes meanwhile is kept for the next call.
    pub async fn connect(&self) -> io::Result<()> {
        let attempt = |pipe: &NamedPipe| pipe.take_error()?.map_or_else(|| pipe.connect(), Err);
        // The first attempt is what asks for an event, so it cannot wait for one.
        match attempt(self.io.get_ref()) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.io.async_io(Interest::WRITABLE, attempt).await
            }
            result => {
                rt_task::coop::consume_budget().await;
                result
            }
        }
    }

    /// Sends the client away, so that [`connect`](Self::connect) can wait for another. Whatever
    /// either end has not read is lost.
    pub fn disconnect(&self) -> io::Result<()> {
        self.io.get_ref().disconnect()
    }
}

macro_rules! ends {
    ($($end:ident),*) => {$(
        reader!($end);
        writer!($end, |_pipe| Ok(()));

        impl $end {
            /// Takes over this end of a pipe. It is closed if that fails.
            ///
            /// # Safety
            /// The handle must be open, with `FILE_FLAG_OVERLAPPED`, and nothing else may own it. It
            /// must not be set to `FILE_SKIP_COMPLETION_PORT_ON_SUCCESS`.
            ///
            /// # Panics
            /// Outside a runtime.
            #[track_caller]
            pub unsafe fn from_raw_handle(handle: RawHandle) -> io::Result<Self> {
                // SAFETY: the caller's promise.
                let pipe = unsafe { NamedPipe::from_raw_handle(handle) };
                let interest = Interest::READABLE | Interest::WRITABLE;
                Ok(Self { io: with_runtime(|runtime| Readiness::from_source(runtime, pipe, interest))? })
            }

            /// The pipe's mode and limits.
            pub fn info(&self) -> io::Result<PipeInfo> {
                info(self.as_handle())
            }

            #[inline]
            fn io(&self) -> &Readiness<NamedPipe> {
                &self.io
            }

            waits!(readable and poll_read_ready for READABLE, writable and poll_write_ready for WRITABLE);
            custom_io!();
        }

        // No user code runs in the middle of an update, so a panic cannot leave it inconsistent.
        impl std::panic::UnwindSafe for $end {}
        impl std::panic::RefUnwindSafe for $end {}

        impl AsRawHandle for $end {
            fn as_raw_handle(&self) -> RawHandle {
                self.io.get_ref().as_raw_handle()
            }
        }

        impl AsHandle for $end {
            fn as_handle(&self) -> BorrowedHandle<'_> {
                // SAFETY: the handle is open for as long as `self` lives.
                unsafe { BorrowedHandle::borrow_raw(self.as_raw_handle()) }
            }
        }

        impl fmt::Debug for $end {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($end)).field("handle", &self.as_raw_handle()).finish()
            }
        }
    )*};
}

ends!(NamedPipeServer, NamedPipeClient);

fn info(pipe: BorrowedHandle<'_>) -> io::Result<PipeInfo> {
    let [mut flags, mut out_buffer_size, mut in_buffer_size, mut max_instances] = [0; 4];
    // SAFETY: the call writes one `u32` through each pointer.
    check(unsafe {
        GetNamedPipeInfo(
            pipe.as_raw_handle(),
            &mut flags,
            &mut out_buffer_size,
            &mut in_buffer_size,
            &mut max_instances,
        )
    })?;
    let mode = if flags & PIPE_TYPE_MESSAGE == 0 { PipeMode::Byte } else { PipeMode::Message };
    let end = if flags & PIPE_SERVER_END == 0 { PipeEnd::Client } else { PipeEnd::Server };
    Ok(PipeInfo { mode, end, max_instances, out_buffer_size, in_buffer_size })
}
