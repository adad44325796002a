//! Streams

use std::ffi::{c_int, c_void};
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::{Arc, Weak};

use rt_core::{Handle, RuntimeId};
use socket2::Socket;

use super::blocking::BlockingFile;
use super::drive::wait_for;
use super::ends::{Ends, ReadEnd, WriteEnd};
use super::input::ReadSide;
use super::sys;
use crate::api::op::{Op, make};
use crate::boundary::entry::{call, call_or_default, call_with_out, clone_handle, create};
use crate::boundary::error::{Result, ensure, os_error};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, In, InBytes, Opaque, Out, OutBytes};
use crate::boundary::status::*;
use crate::host::outcome::OpOutcome;
use crate::host::value::Value;
use crate::memory::block::CachedArc;
use crate::op::closable_queue::{ClosableQueue, Turn};
use crate::runtime::Runtime;

/// The same type as `rt_stream`.
#[doc(alias = "rt_tcp")]
pub struct Tcp {
    reading: ClosableQueue<ReadSide>,
    writing: ClosableQueue<WriteSide>,
    fd: c_int,
    /// Dangling unless the blocking pool serves the stream. The reading and writing ends own it.
    blocking: Weak<BlockingFile>,
    pub(super) runtime_id: Option<RuntimeId>,
}

/// Bytes in order: a TCP or Unix connection, a pipe, a file or a terminal. It closes at
/// `rt_stream_close`, or else once every reference is freed and every op on it has ended.
///
/// Reads take turns, first come, first served, and so do writes; a read and a write may overlap. Any
/// of them may end with `RT_E_IO`, `RT_E_CLOSED` or `RT_E_SHUTDOWN`. A write that nobody can read
/// gives `EPIPE`, and never a `SIGPIPE`.
#[doc(alias = "rt_stream")]
pub type Stream = Tcp;

/// Some bytes to write.
#[repr(C)]
#[doc(alias = "rt_slice")]
pub struct Slice {
    /// May be NULL if there are none.
    pub data: InBytes,
    /// How many.
    pub size: usize,
}

struct WriteSide {
    sink: WriteEnd,
    /// `rt_stream_shutdown` was called, and takes effect once no write is queued.
    is_ending: bool,
}

impl Drop for WriteSide {
    fn drop(&mut self) {
        self.sink.release();
    }
}

/// Held by each write. When the last queued write ends or is cancelled, this carries out an
/// `rt_stream_shutdown` that was waiting for it.
struct DeferredShutdown<'a>(&'a Stream);

impl Drop for DeferredShutdown<'_> {
    #[inline]
    fn drop(&mut self) {
        // The caller of the shutdown has gone, and only a dead connection refuses one.
        _ = self.0.writing.with(|side| self.0.end_if_due(side));
    }
}

impl Stream {
    pub(super) fn new(runtime: &Handle, Ends { fd, source, sink }: Ends) -> CachedArc<Self> {
        let blocking = match (&source, &sink) {
            (ReadEnd::BlockingFile(blocking), _) | (_, WriteEnd::BlockingFile(blocking)) => {
                Arc::downgrade(blocking)
            }
            _ => Weak::new(),
        };
        CachedArc::new(|| Self {
            reading: ClosableQueue::new(ReadSide::new(source)),
            writing: ClosableQueue::new(WriteSide { sink, is_ending: false }),
            fd,
            blocking,
            runtime_id: Some(runtime.id()),
        })
    }

    pub(super) fn outcome(stream: CachedArc<Self>) -> OpOutcome {
        extern "C" fn free(stream: Opaque) {
            // SAFETY: this is called at most once, on what `into_raw` gave below.
            drop(unsafe { CachedArc::from_raw(NonNull::new_unchecked(stream.0.cast::<Stream>())) });
        }
        OpOutcome::of(Value::new(Opaque(stream.into_raw().cast::<c_void>()), Some(free)))
    }

    /// Lends the descriptor, which no close can take away meanwhile.
    pub(super) fn with_fd<R>(&self, run: impl FnOnce(&Socket) -> io::Result<R>) -> Result<R> {
        self.reading.with(|input| match input.source {
            ReadEnd::None => self.writing.with(|side| {
                ensure(!matches!(side.sink, WriteEnd::None(_)), RT_E_CLOSED)?;
                Ok(sys::lend_socket(self.fd, run)?)
            }),
            _ => Ok(sys::lend_socket(self.fd, run)?),
        })
    }

    pub(super) fn blocking(&self) -> Result<Arc<BlockingFile>> {
        self.reading.with(|_| self.blocking.upgrade().ok_or_else(|| os_error(libc::ESPIPE)))
    }

    #[inline]
    fn end_if_due(&self, side: &mut WriteSide) -> Result<()> {
        if side.is_ending && self.writing.is_empty() { side.sink.shut_down() } else { Ok(()) }
    }

    /// Runs `change` on a file, as one of its writes.
    pub(super) async fn among_writes<F: Future<Output = Result<()>>>(
        &self,
        change: impl FnOnce(Arc<BlockingFile>) -> F,
    ) -> Result<()> {
        let _shutdown = DeferredShutdown(self);
        let turn = self.writing.join().await?;
        flush(&turn).await?;
        change(self.blocking()?).await
    }

    #[inline]
    async fn read(&self, buffer: &mut [MaybeUninit<u8>]) -> Result<usize> {
        self.reading.take(|input, cx| input.poll_some(cx, buffer)).await
    }

    /// Writes once or, if `is_whole`, until all has gone. It counts in `size` as it goes.
    #[inline]
    async fn write(
        &self,
        mut slices: &mut [IoSlice<'_>],
        is_whole: bool,
        size: &mut usize,
    ) -> Result<()> {
        // A write that starts after `rt_stream_shutdown` must not get in before it.
        if self.writing.with(|side| Ok(side.is_ending))? {
            return Err(os_error(libc::EPIPE));
        }
        let _shutdown = DeferredShutdown(self);
        let turn = self.writing.join().await?;
        IoSlice::advance_slices(&mut slices, 0);
        while !slices.is_empty() && (is_whole || *size == 0) {
            let written = turn.step(|side, cx| side.sink.poll_write(cx, slices)).await?;
            IoSlice::advance_slices(&mut slices, written);
            *size += written;
        }
        if self.blocking.strong_count() == 0 { Ok(()) } else { flush(&turn).await }
    }
}

async fn flush(turn: &Turn<'_, WriteSide>) -> Result<()> {
    turn.step(|side, cx| side.sink.poll_flush(cx)).await
}

/// Makes a stream, which the caller frees, of any open descriptor, and takes ownership of that. Its
/// number may change. 0, 1 and 2 are duplicated, and stay open.
///
/// A socket or a pipe is made non-blocking, for all who share it. Anything else keeps its mode: a
/// file, and a terminal or a device that blocks, is served by the blocking pool.
///
/// Returns `RT_OK`, `RT_E_IO` or `RT_E_SHUTDOWN`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_stream_adopt(
    runtime: Counted<Runtime>,
    fd: c_int,
    out: Out<*mut Stream>,
) -> Status {
    create(out, || {
        let runtime = runtime.get()?.open_handle()?;
        Ok(Stream::new(runtime, sys::adopt(runtime, fd)?).into_raw())
    })
}

pub(super) fn read_buffer(buffer: OutBytes, size: usize) -> Result<&'static mut [MaybeUninit<u8>]> {
    ensure(size > 0, Invalid::EmptyRead).and_then(|()| buffer.for_op(size))
}

/// Makes an op that reads up to `size` bytes, which must not be 0. The buffer is the op's until that
/// ends or is freed. A cancelled op has read nothing.
///
/// It ends with `RT_OK` and the count as its size, which is 0 at the end of the stream.
#[unsafe(no_mangle)]
pub extern "C" fn rt_read(
    stream: Counted<Stream>,
    buffer: OutBytes,
    size: usize,
    out: Out<*mut Op>,
) -> Status {
    make(out, || {
        let (buffer, stream) = (read_buffer(buffer, size)?, stream.share()?);
        Ok((stream.runtime_id, move || async move {
            Ok(OpOutcome { size: stream.read(buffer).await?, ..OpOutcome::OK })
        }))
    })
}

/// Reads as `rt_read` does, and waits for that. `*count` is 0 at the end, and after a failure.
///
/// Returns what that op would end with; `RT_E_TIMEOUT`, having read nothing; `RT_E_WOULD_DEADLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_read_wait(
    stream: Counted<Stream>,
    buffer: OutBytes,
    size: usize,
    timeout_ns: i64,
    count: Out<usize>,
) -> Status {
    call_with_out(count, 0, || {
        let (buffer, stream) = (read_buffer(buffer, size)?, stream.share()?);
        wait_for(stream.runtime_id, timeout_ns, stream.read(buffer))
    })
}

fn read_message<M: FnMut(&[u8]) -> Option<usize> + Send + 'static>(
    stream: Counted<Stream>,
    out: Out<*mut Op>,
    prepare: impl FnOnce() -> Result<(&'static mut [MaybeUninit<u8>], M)>,
) -> Status {
    make(out, || {
        let ((buffer, mut measure), stream) = (prepare()?, stream.share()?);
        Ok((stream.runtime_id, move || async move {
            stream.reading.take(|input, cx| input.poll_message(cx, buffer, &mut measure)).await
        }))
    })
}

/// Like `rt_read`, for exactly `size` bytes. If it is cancelled or fails, the stream keeps what has
/// arrived for the next read, and the buffer holds nothing of use.
///
/// If the stream ends first, the op ends with `RT_E_CLOSED`, and its size is how many bytes are left.
#[unsafe(no_mangle)]
pub extern "C" fn rt_read_exact(
    stream: Counted<Stream>,
    buffer: OutBytes,
    size: usize,
    out: Out<*mut Op>,
) -> Status {
    let measure = move |bytes: &[u8]| (bytes.len() == size).then_some(size);
    read_message(stream, out, || Ok((buffer.for_op(size)?, measure)))
}

/// Like `rt_read_exact`, for the bytes up to and including a delimiter, such as "\r\n", which is
/// copied and must not be empty. No NUL is added. The stream keeps what it has read past that.
///
/// If the next `size` bytes hold no delimiter, it ends with `RT_E_IO` and `EMSGSIZE`, and takes none.
#[unsafe(no_mangle)]
pub extern "C" fn rt_read_until(
    stream: Counted<Stream>,
    buffer: OutBytes,
    size: usize,
    delimiter: InBytes,
    delimiter_size: usize,
    out: Out<*mut Op>,
) -> Status {
    read_message(stream, out, || {
        ensure(delimiter_size > 0, Invalid::EmptyDelimiter)?;
        let (delimiter, mut searched) = (delimiter.for_op(delimiter_size)?.to_vec(), 0);
        let measure = move |bytes: &[u8]| {
            let is_end = |&end: &usize| {
                bytes[end - 1] == delimiter[delimiter_size - 1]
                    && bytes[..end].ends_with(&delimiter)
            };
            (std::mem::replace(&mut searched, bytes.len()) + 1..=bytes.len()).find(is_end)
        };
        Ok((read_buffer(buffer, size)?, measure))
    })
}

#[inline]
fn write<S: AsMut<[IoSlice<'static>]> + Send + 'static>(
    stream: Counted<Stream>,
    is_whole: bool,
    out: Out<*mut Op>,
    slices: impl FnOnce() -> Result<S>,
) -> Status {
    make(out, || {
        let (stream, mut slices) = (stream.share()?, slices()?);
        Ok((stream.runtime_id, move || async move {
            let mut size = 0;
            let result = stream.write(slices.as_mut(), is_whole, &mut size).await;
            Ok(OpOutcome { result, size, ..OpOutcome::OK })
        }))
    })
}

/// Makes an op that writes some of `data`, which must last until the op ends or is freed. It ends
/// with `RT_OK` and the count as its size. A cancelled op has written nothing, except to a stream
/// that the pool serves: there a write that has begun goes on, and bytes that the system refuses are
/// tried again before the next write.
#[unsafe(no_mangle)]
pub extern "C" fn rt_write(
    stream: Counted<Stream>,
    data: InBytes,
    size: usize,
    out: Out<*mut Op>,
) -> Status {
    write(stream, false, out, || Ok([IoSlice::new(data.for_op(size)?)]))
}

/// Like `rt_write`, for all of `data`, with no other op's bytes in between. After a failure its size
/// is what was written. If it is cancelled, an unknown part has been.
#[unsafe(no_mangle)]
pub extern "C" fn rt_write_all(
    stream: Counted<Stream>,
    data: InBytes,
    size: usize,
    out: Out<*mut Op>,
) -> Status {
    write(stream, true, out, || Ok([IoSlice::new(data.for_op(size)?)]))
}

/// Like `rt_write_all`, for the bytes of `count` slices in turn. The array is copied.
#[unsafe(no_mangle)]
pub extern "C" fn rt_write_vectored(
    stream: Counted<Stream>,
    slices: In<Slice>,
    count: usize,
    out: Out<*mut Op>,
) -> Status {
    let borrow = |slice: &Slice| slice.data.for_op(slice.size).map(IoSlice::new);
    write(stream, true, out, || slices.array(count)?.iter().map(borrow).collect::<Result<Vec<_>>>())
}

/// Writes all of `data` as `rt_write_all` does, and waits for that. `count` may be NULL. Whatever
/// the status, `*count` is how much was written, so after a timeout the caller can go on from there.
///
/// Returns what that op would end with, `RT_E_TIMEOUT` or `RT_E_WOULD_DEADLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_write_wait(
    stream: Counted<Stream>,
    data: InBytes,
    size: usize,
    timeout_ns: i64,
    count: Out<usize>,
) -> Status {
    let mut written = 0;
    let status = call(|| {
        let (stream, slices) = (stream.share()?, &mut [IoSlice::new(data.for_op(size)?)]);
        wait_for(stream.runtime_id, timeout_ns, stream.write(slices, true, &mut written))
    });
    count.set(|| written);
    status
}

/// Tells the reader that no more will be written, once the writes that are in line have ended. It
/// does not wait for them. Later writes give `EPIPE`, and reads go on.
///
/// Returns `RT_OK`, `RT_E_IO` or `RT_E_CLOSED`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_stream_shutdown(stream: Counted<Stream>) -> Status {
    call(|| {
        let stream = stream.share()?;
        stream.writing.with(|side| {
            side.is_ending = true;
            stream.end_if_due(side)
        })
    })
}

/// Closes the descriptor now. Every read and write, pending or later, ends with `RT_E_CLOSED`, except
/// that a call at an offset or a sync that has begun runs on. Each reference must still be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_stream_close(stream: Counted<Stream>) {
    call_or_default(|| {
        let stream = stream.share()?;
        stream.reading.close();
        stream.writing.close();
        Ok(())
    });
}

/// Gives the descriptor, for `setsockopt`, `fstat` and the like. Do not close it or change its mode.
///
/// Returns `RT_OK` or `RT_E_CLOSED`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_stream_fd(stream: Counted<Stream>, fd: Out<c_int>) -> Status {
    call_with_out(fd, -1, || stream.get().and_then(|stream| stream.with_fd(|_| Ok(stream.fd))))
}

/// Returns `stream`, with one more reference to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_stream_clone(stream: Counted<Stream>) -> *mut Stream {
    clone_handle(stream)
}

/// Frees one reference to a stream.
#[unsafe(no_mangle)]
pub extern "C" fn rt_stream_free(stream: Counted<Stream>) {
    call_or_default(|| stream.take().map(drop));
}
