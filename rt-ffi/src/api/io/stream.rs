//! Streams

use std::ffi::{c_int, c_void};
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::{Arc, Weak};

use rt_core::Handle;
use socket2::Socket;

use super::disk::Disk;
use super::drive::wait_for;
use super::ends::{Ends, Sink, Source};
use super::input::Input;
use super::sys;
use crate::api::op::{Op, make};
use crate::api::runtime::Runtime;
use crate::api::status::*;
use crate::block::Shared;
use crate::body::{Outcome, Value};
use crate::boundary::{Result, answer, call, create, ensure, os_error, quietly};
use crate::invalid::Invalid;
use crate::line::{Line, Turn};
use crate::pointer::{Counted, Data, Given, Opaque, Out, Room};
use crate::wait::Home;

/// The same type as `rt_stream`.
#[doc(alias = "rt_tcp")]
pub struct Tcp {
    reading: Line<Input>,
    writing: Line<Outflow>,
    fd: c_int,
    /// Dangling unless the pool serves the stream. The ends own it.
    disk: Weak<Disk>,
    pub(super) home: Home,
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
    pub data: Data,
    /// How many.
    pub size: usize,
}

struct Outflow {
    sink: Sink,
    /// It is to be shut down once the line is empty.
    is_ending: bool,
}

impl Drop for Outflow {
    fn drop(&mut self) {
        self.sink.release();
    }
}

/// Whichever way the last write leaves the line, it makes the shutdown that waited for it.
struct Leaving<'a>(&'a Stream);

impl Drop for Leaving<'_> {
    #[inline]
    fn drop(&mut self) {
        // The caller of the shutdown has gone, and only a dead connection refuses one.
        _ = self.0.writing.with(|outflow| self.0.end_if_due(outflow));
    }
}

impl Stream {
    pub(super) fn new(runtime: &Handle, Ends { fd, source, sink }: Ends) -> Shared<Self> {
        let disk = match (&source, &sink) {
            (Source::Disk(disk), _) | (_, Sink::Disk(disk)) => Arc::downgrade(disk),
            _ => Weak::new(),
        };
        Shared::new(|| Self {
            reading: Line::new(Input::new(source)),
            writing: Line::new(Outflow { sink, is_ending: false }),
            fd,
            disk,
            home: Some(runtime.id()),
        })
    }

    pub(super) fn outcome(stream: Shared<Self>) -> Outcome {
        extern "C" fn free(stream: Opaque) {
            // SAFETY: this is called at most once, on what `into_raw` gave below.
            drop(unsafe { Shared::from_raw(NonNull::new_unchecked(stream.0.cast::<Stream>())) });
        }
        Outcome::of(Value::new(Opaque(stream.into_raw().cast::<c_void>()), Some(free)))
    }

    /// Lends the descriptor, which no close can take away meanwhile.
    pub(super) fn with_fd<R>(&self, run: impl FnOnce(&Socket) -> io::Result<R>) -> Result<R> {
        self.reading.with(|input| match input.source {
            Source::None => self.writing.with(|outflow| {
                ensure(!matches!(outflow.sink, Sink::None(_)), RT_E_CLOSED)?;
                Ok(sys::lend_socket(self.fd, run)?)
            }),
            _ => Ok(sys::lend_socket(self.fd, run)?),
        })
    }

    pub(super) fn disk(&self) -> Result<Arc<Disk>> {
        self.reading.with(|_| self.disk.upgrade().ok_or_else(|| os_error(libc::ESPIPE)))
    }

    #[inline]
    fn end_if_due(&self, outflow: &mut Outflow) -> Result<()> {
        if outflow.is_ending && self.writing.is_empty() { outflow.sink.shut_down() } else { Ok(()) }
    }

    /// Runs `change` on a file, as one of its writes.
    pub(super) async fn among_writes<F: Future<Output = Result<()>>>(
        &self,
        change: impl FnOnce(Arc<Disk>) -> F,
    ) -> Result<()> {
        let _leaving = Leaving(self);
        let turn = self.writing.join().await?;
        flush(&turn).await?;
        change(self.disk()?).await
    }

    #[inline]
    async fn read(&self, room: &mut [MaybeUninit<u8>]) -> Result<usize> {
        self.reading.take(|input, cx| input.poll_some(cx, room)).await
    }

    /// Writes once or, if `is_whole`, until all has gone. It counts in `size` as it goes.
    #[inline]
    async fn write(
        &self,
        mut slices: &mut [IoSlice<'_>],
        is_whole: bool,
        size: &mut usize,
    ) -> Result<()> {
        // It would pass a shutdown that is waiting for the line.
        if self.writing.with(|outflow| Ok(outflow.is_ending))? {
            return Err(os_error(libc::EPIPE));
        }
        let _leaving = Leaving(self);
        let turn = self.writing.join().await?;
        IoSlice::advance_slices(&mut slices, 0);
        while !slices.is_empty() && (is_whole || *size == 0) {
            let written = turn.step(|outflow, cx| outflow.sink.poll_write(cx, slices)).await?;
            IoSlice::advance_slices(&mut slices, written);
            *size += written;
        }
        if self.disk.strong_count() == 0 { Ok(()) } else { flush(&turn).await }
    }
}

async fn flush(turn: &Turn<'_, Outflow>) -> Result<()> {
    turn.step(|outflow, cx| outflow.sink.poll_flush(cx)).await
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

pub(super) fn room_to_read(buffer: Room, size: usize) -> Result<&'static mut [MaybeUninit<u8>]> {
    ensure(size > 0, Invalid::EmptyRead).and_then(|()| buffer.for_op(size))
}

/// Makes an op that reads up to `size` bytes, which must not be 0. The buffer is the op's until that
/// ends or is freed. A cancelled op has read nothing.
///
/// It ends with `RT_OK` and the count as its size, which is 0 at the end of the stream.
#[unsafe(no_mangle)]
pub extern "C" fn rt_read(
    stream: Counted<Stream>,
    buffer: Room,
    size: usize,
    out: Out<*mut Op>,
) -> Status {
    make(out, || {
        let (room, stream) = (room_to_read(buffer, size)?, stream.share()?);
        Ok((stream.home, move || async move {
            Ok(Outcome { size: stream.read(room).await?, ..Outcome::OK })
        }))
    })
}

/// Reads as `rt_read` does, and waits for that. `*count` is 0 at the end, and after a failure.
///
/// Returns what that op would end with; `RT_E_TIMEOUT`, having read nothing; `RT_E_WOULD_DEADLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_read_wait(
    stream: Counted<Stream>,
    buffer: Room,
    size: usize,
    timeout_ns: i64,
    count: Out<usize>,
) -> Status {
    answer(count, 0, || {
        let (room, stream) = (room_to_read(buffer, size)?, stream.share()?);
        wait_for(stream.home, timeout_ns, stream.read(room))
    })
}

fn read_message<M: FnMut(&[u8]) -> Option<usize> + Send + 'static>(
    stream: Counted<Stream>,
    out: Out<*mut Op>,
    prepare: impl FnOnce() -> Result<(&'static mut [MaybeUninit<u8>], M)>,
) -> Status {
    make(out, || {
        let ((room, mut measure), stream) = (prepare()?, stream.share()?);
        Ok((stream.home, move || async move {
            stream.reading.take(|input, cx| input.poll_message(cx, room, &mut measure)).await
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
    buffer: Room,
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
    buffer: Room,
    size: usize,
    delimiter: Data,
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
        Ok((room_to_read(buffer, size)?, measure))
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
        Ok((stream.home, move || async move {
            let mut size = 0;
            let result = stream.write(slices.as_mut(), is_whole, &mut size).await;
            Ok(Outcome { result, size, ..Outcome::OK })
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
    data: Data,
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
    data: Data,
    size: usize,
    out: Out<*mut Op>,
) -> Status {
    write(stream, true, out, || Ok([IoSlice::new(data.for_op(size)?)]))
}

/// Like `rt_write_all`, for the bytes of `count` slices in turn. The array is copied.
#[unsafe(no_mangle)]
pub extern "C" fn rt_write_vectored(
    stream: Counted<Stream>,
    slices: Given<Slice>,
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
    data: Data,
    size: usize,
    timeout_ns: i64,
    count: Out<usize>,
) -> Status {
    let mut written = 0;
    let status = call(|| {
        let (stream, slices) = (stream.share()?, &mut [IoSlice::new(data.for_op(size)?)]);
        wait_for(stream.home, timeout_ns, stream.write(slices, true, &mut written))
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
        stream.writing.with(|outflow| {
            outflow.is_ending = true;
            stream.end_if_due(outflow)
        })
    })
}

/// Closes the descriptor now. Every read and write, pending or later, ends with `RT_E_CLOSED`, except
/// that a call at an offset or a sync that has begun runs on. Each reference must still be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_stream_close(stream: Counted<Stream>) {
    quietly(|| {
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
    answer(fd, -1, || stream.get().and_then(|stream| stream.with_fd(|_| Ok(stream.fd))))
}

/// Returns `stream`, with one more reference to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_stream_clone(stream: Counted<Stream>) -> *mut Stream {
    stream.duplicate()
}

/// Frees one reference to a stream.
#[unsafe(no_mangle)]
pub extern "C" fn rt_stream_free(stream: Counted<Stream>) {
    quietly(|| stream.take().map(drop));
}
