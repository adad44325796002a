//! A blocking reader or writer behind `poll` methods.
//!
//! At most one job is in flight, so calls reach the OS in order. A job owns its buffer, and whoever
//! next finds it finished files the outcome here, where it waits for the operation that it belongs
//! to. So a future can be dropped at any point and nothing is lost.

use std::io::{Error, ErrorKind, IoSlice, Result};
use std::mem::take;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker, ready};

use rt_blocking::Pool;
use rt_core::{JoinError, JoinHandle};
use rt_task::budget::{self, Wait};

use super::{never_ran, with_pool};
use crate::io::ReadBuf;

/// The most bytes in one job. More would save trips to the pool, and cost memory in every stream.
pub(crate) const DEFAULT_MAX_CHUNK: usize = 2 << 20;

/// A handle to something whose calls block.
pub(crate) trait Device: Clone + Send + 'static {
    fn read(&self, _: &mut [u8]) -> Result<usize> {
        Err(ErrorKind::Unsupported.into())
    }

    /// Returns once the OS has all the bytes.
    fn write_all(&self, _: &[u8]) -> Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    /// Undoes the reading of the last `count` bytes, if it can, without waiting for a disk.
    fn unread(&self, _count: usize) -> bool {
        false
    }

    /// Lends the pool on which it is read.
    fn with_reading_pool<R>(&self, submit: impl FnOnce(&Pool) -> R) -> R {
        with_pool(submit)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Read,
    Write,
    Call,
}

/// The buffer that a job took, and its count of bytes or other result.
type Outcome = (Vec<u8>, Result<u64>);

/// Who may be waiting: the halves of a split stream can be in two tasks.
#[derive(Clone, Copy)]
enum Side {
    Reader,
    Other,
}

#[derive(Default)]
pub(crate) struct Offloaded {
    job: Option<(Kind, JoinHandle<Outcome>)>,
    /// By [`Side`].
    waiting: [Option<Waker>; 2],
    input: Vec<u8>,
    /// The part of `input` that no caller has had.
    ahead: Range<usize>,
    /// The end, or the error, that a read met and no caller has had.
    read_stop: Option<Result<()>>,
    output: Vec<u8>,
    /// An accepted write's, for the next operation.
    write_error: Option<Error>,
    answer: Option<Result<u64>>,
}

// No code of the caller's runs while it is half changed.
impl UnwindSafe for Offloaded {}
impl RefUnwindSafe for Offloaded {}

impl Offloaded {
    /// Asks the device for no more than `buf` has room for, so it does not read ahead unless a
    /// call is abandoned.
    pub(crate) fn poll_read<D: Device>(
        &mut self,
        cx: &mut Context<'_>,
        device: &D,
        buf: &mut ReadBuf<'_>,
        max_chunk: usize,
    ) -> Poll<Result<()>> {
        budget::poll_op(cx, Wait::Blocking, |cx| {
            while buf.remaining() > 0 {
                ready!(self.poll_job(cx, Side::Reader));
                self.check_writes()?;
                if !self.ahead.is_empty() {
                    let count = self.ahead.len().min(buf.remaining());
                    buf.put_slice(&self.input[self.ahead.start..][..count]);
                    self.ahead.start += count;
                    break;
                }
                if let Some(stop) = self.read_stop.take() {
                    return Poll::Ready(stop);
                }
                self.start_read(device, buf.remaining().min(max_chunk));
            }
            Poll::Ready(Ok(()))
        })
    }

    fn start_read(&mut self, device: &impl Device, len: usize) {
        let (source, mut input) = (device.clone(), take(&mut self.input));
        if input.len() < len {
            input = vec![0; len];
        }
        let read = move || loop {
            match source.read(&mut input[..len]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => return (input, result.map(|count| count as u64)),
            }
        };
        self.job = Some((Kind::Read, device.with_reading_pool(|pool| pool.spawn(read))));
    }

    /// Accepts bytes once the job before has ended well. Their own job then runs whatever becomes
    /// of this stream or of the runtime.
    pub(crate) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        device: &impl Device,
        bufs: &[IoSlice<'_>],
        max_chunk: usize,
    ) -> Poll<Result<usize>> {
        budget::poll_op(cx, Wait::Blocking, |cx| {
            ready!(self.poll_job(cx, Side::Other));
            self.check_writes()?;
            let (device, mut output) = (device.clone(), take(&mut self.output));
            output.clear();
            for buf in bufs {
                output.extend_from_slice(&buf[..buf.len().min(max_chunk - output.len())]);
            }
            let count = output.len();
            if count == 0 {
                return Poll::Ready(Ok(0));
            }
            self.rewind(&device);
            let write = move || {
                let result = device.write_all(&output);
                (output, result.map(|()| 0))
            };
            let mut job = with_pool(|pool| pool.spawn_mandatory(write));
            match job.try_join() {
                None => self.job = Some((Kind::Write, job)),
                // A pool that refuses a job does so at once, and then the bytes are not accepted.
                Some(Err(refusal)) => return Poll::Ready(Err(never_ran(refusal))),
                Some(outcome) => self.file(Kind::Write, outcome),
            }
            Poll::Ready(Ok(count))
        })
    }

    /// Waits for an accepted write or a call, but not for a read, which may never end.
    pub(crate) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        budget::poll_op(cx, Wait::Blocking, |cx| {
            if matches!(self.job, Some((Kind::Write | Kind::Call, _))) {
                ready!(self.poll_job(cx, Side::Other));
            }
            Poll::Ready(self.check_writes())
        })
    }

    /// Waits until no job is in flight, and gives the error of an accepted write.
    pub(crate) fn poll_idle(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        budget::poll_op(cx, Wait::Blocking, |cx| {
            self.poll_job(cx, Side::Other).map(|()| self.check_writes())
        })
    }

    /// Whether no job is in flight, and no error is waiting for the next operation.
    pub(crate) fn is_idle(&mut self) -> bool {
        self.collect();
        self.job.is_none() && self.write_error.is_none()
    }

    /// Starts any other call, at the position that callers have read up to. Its result is the
    /// [`answer`](Self::answer).
    pub(crate) fn start_call<D: Device>(
        &mut self,
        device: &D,
        call: impl FnOnce(D) -> Result<u64> + Send + 'static,
    ) -> Result<()> {
        if self.job.is_some() {
            return Err(Error::other("another operation is pending: call `poll_complete` first"));
        }
        self.check_writes()?;
        self.rewind(device);
        let device = device.clone();
        self.job = Some((Kind::Call, with_pool(|pool| pool.spawn(|| (Vec::new(), call(device))))));
        Ok(())
    }

    /// The result of the last job, if that was a call and has ended.
    pub(crate) fn answer(&mut self) -> Option<Result<u64>> {
        self.answer.take()
    }

    /// Gives back to the device what an abandoned read took. What it cannot take back, as with a
    /// pipe, is kept for the next read.
    pub(crate) fn rewind(&mut self, device: &impl Device) {
        self.read_stop = None;
        if !self.ahead.is_empty() && device.unread(self.ahead.len()) {
            self.ahead = 0..0;
        }
    }

    fn check_writes(&mut self) -> Result<()> {
        self.write_error.take().map_or(Ok(()), Err)
    }

    fn poll_job(&mut self, cx: &Context<'_>, side: Side) -> Poll<()> {
        let Some((_, job)) = &mut self.job else { return Poll::Ready(()) };
        let ours = cx.waker();
        let poll = match self.waiting[side as usize ^ 1].as_ref().filter(|w| !w.will_wake(ours)) {
            Some(theirs) => {
                job.poll_finished(&Arc::new(Both([ours.clone(), theirs.clone()])).into())
            }
            None => job.poll_finished(ours),
        };
        match poll {
            Poll::Ready(()) => {
                // A job that ends while its waker is being replaced wakes nobody.
                let theirs = self.waiting[side as usize ^ 1].take();
                self.collect();
                theirs.into_iter().for_each(rt_task::wake_contained);
            }
            Poll::Pending => self.waiting[side as usize] = Some(ours.clone()),
        }
        poll
    }

    /// Files the job's outcome, if it has one.
    fn collect(&mut self) {
        if let Some((kind, job)) = &mut self.job
            && let (kind, Some(outcome)) = (*kind, job.try_join())
        {
            (self.job, self.waiting) = Default::default();
            self.file(kind, outcome);
        }
    }

    fn file(&mut self, kind: Kind, outcome: std::result::Result<Outcome, JoinError>) {
        let (buffer, result) = outcome.unwrap_or_else(|error| (Vec::new(), Err(never_ran(error))));
        self.answer = None;
        match kind {
            Kind::Read => {
                self.input = buffer;
                match result {
                    Ok(count @ 1..) => self.ahead = 0..count as usize,
                    stop => self.read_stop = Some(stop.map(drop)),
                }
            }
            Kind::Write => (self.output, self.write_error) = (buffer, result.err()),
            Kind::Call => self.answer = Some(result),
        }
    }
}

struct Both([Waker; 2]);

impl Wake for Both {
    fn wake(self: Arc<Self>) {
        self.0.iter().for_each(|waker| rt_task::contain(|| waker.wake_by_ref()));
    }
}
