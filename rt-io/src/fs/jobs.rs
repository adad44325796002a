//! A file's jobs on the blocking pool, behind `poll` methods.
//!
//! At most one job is in flight, so calls reach the OS in order. Whoever next finds it finished
//! stores its result here, until the operation that it belongs to takes it. So a future can be
//! dropped at any point and nothing is lost.

#![forbid(unsafe_code)]

use std::io::{Error, ErrorKind, IoSlice, Result};
use std::mem::take;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker, ready};

use rt_core::JoinHandle;
use rt_task::budget::{self, Wait};

use super::buffer::FileBuffer;
use super::unwritten::Unwritten;
use crate::io::ReadBuf;
use crate::offload::{never_ran, with_pool};
use crate::sys::device::{Device, REJECTIONS};

#[derive(Clone, Copy, PartialEq)]
enum JobKind {
    Read,
    Write,
    /// Any other call, such as a seek or a sync.
    Call,
}

enum JobResult {
    /// With the buffer that the job took.
    Read(FileBuffer, Result<usize>),
    Write(Result<()>),
    /// With the new position, if it was a seek.
    Call(Result<Option<u64>>),
}

/// Which of two wakers to keep: the halves of a split file can be in two tasks.
#[derive(Clone, Copy, PartialEq)]
enum WakerSlot {
    Reader,
    Other,
}

#[derive(Default)]
pub(super) struct FileJobs {
    device: Weak<Device>,
    job: Option<(JobKind, JoinHandle<JobResult>)>,
    /// By [`WakerSlot`].
    waiting: [Option<Waker>; 2],
    input: FileBuffer,
    /// The part of `input` that no caller has had.
    unconsumed: Range<usize>,
    /// The end, or the error, that a read met and no caller has had.
    read_end: Option<Result<()>>,
    /// Whether the last read was interrupted for another operation.
    has_interrupted: bool,
    unwritten: Arc<Unwritten>,
    /// The fork generation of the process that accepted the last write, until
    /// that is known to have reached the OS.
    writer: Option<u32>,
    /// The error of a background write, for the next operation to return.
    write_error: Option<Error>,
    /// Which of [`REJECTIONS`] last made the file give up accepted bytes.
    rejection: Option<i32>,
    /// The error of the last job, if that was neither a read nor a write.
    call_error: Option<Error>,
    /// Where the last seek ended.
    position: u64,
}

// No user code runs in the middle of an update, so a panic cannot leave it inconsistent.
impl UnwindSafe for FileJobs {}
impl RefUnwindSafe for FileJobs {}

impl FileJobs {
    pub(super) fn new(device: &Arc<Device>) -> Self {
        let mut jobs = Self::default();
        jobs.device = Arc::downgrade(device);
        jobs
    }

    /// Asks the device for no more than `buf` has room for, so it does not read ahead unless a
    /// call is abandoned.
    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        device: &Arc<Device>,
        buf: &mut ReadBuf<'_>,
        max_chunk: usize,
    ) -> Poll<Result<()>> {
        budget::poll_op(cx, Wait::Blocking, |cx| {
            while buf.remaining() > 0 {
                ready!(self.poll_job(cx, WakerSlot::Reader));
                self.check_writes()?;
                if !self.unconsumed.is_empty() {
                    let count = self.unconsumed.len().min(buf.remaining());
                    buf.put_slice(&self.input[self.unconsumed.start..][..count]);
                    self.unconsumed.start += count;
                    break;
                }
                match self.read_end.take() {
                    // The other half of a split file interrupted the read. Yield, so that it can run.
                    Some(Err(error)) if error.kind() == ErrorKind::Interrupted => {
                        cx.waker().wake_by_ref();
                        return Poll::Pending;
                    }
                    Some(stop) => return Poll::Ready(stop),
                    None => self.start_read(device, buf.remaining().min(max_chunk)),
                }
            }
            Poll::Ready(Ok(()))
        })
    }

    fn start_read(&mut self, device: &Arc<Device>, len: usize) {
        if take(&mut self.has_interrupted) {
            device.interrupt.reset();
        }
        let (device, mut input) = (device.clone(), take(&mut self.input));
        let unwritten = self.writer.map(|_| self.unwritten.clone());
        self.start(JobKind::Read, move || {
            // Allocated here: on the caller's thread it would land just after a vector that the
            // caller is growing, and force that to move.
            input.prepare(len);
            let result = match unwritten {
                None => device.read(&mut input, len),
                Some(unwritten) => unwritten.read(&device, &mut input, len),
            };
            JobResult::Read(input, result)
        });
    }

    /// Accepts bytes once the OS has all those before. Their own job then runs whatever becomes of
    /// this file or of the runtime.
    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        device: &Arc<Device>,
        bufs: &[IoSlice<'_>],
        max_chunk: usize,
    ) -> Poll<Result<usize>> {
        budget::poll_op(cx, Wait::Blocking, |cx| {
            ready!(self.poll_written(cx, device))?;
            let count = self.unwritten.accept(bufs, max_chunk);
            if count > 0 {
                self.rewind(device);
                // A pool that refuses a job does so at once, and then the bytes are not accepted.
                self.start_write(device).inspect_err(|_| {
                    self.unwritten.discard();
                    self.writer = None;
                })?;
            }
            Poll::Ready(Ok(count))
        })
    }

    fn start_write(&mut self, device: &Arc<Device>) -> Result<()> {
        let mut job = with_pool(|pool| {
            let write = self.unwritten.job(device);
            pool.spawn_mandatory(|| JobResult::Write(write()))
        });
        self.writer = Some(rt_task::generation());
        match job.try_join() {
            None => self.job = Some((JobKind::Write, job)),
            Some(Ok(outcome)) => self.store(outcome),
            Some(Err(refusal)) => {
                self.unwritten.cancel_job();
                return Err(never_ran(refusal));
            }
        }
        Ok(())
    }

    /// Waits until the OS has every accepted byte, and for a call, but leaves a read alone if it can.
    pub(super) fn poll_flush(
        &mut self,
        cx: &mut Context<'_>,
        device: &Arc<Device>,
    ) -> Poll<Result<()>> {
        budget::poll_op(cx, Wait::Blocking, |cx| {
            if !matches!((&self.job, self.writer), (Some((JobKind::Read, _)), None)) {
                ready!(self.poll_written(cx, device))?;
            }
            Poll::Ready(self.check_rejection())
        })
    }

    /// Fails if the OS has ever rejected accepted bytes, which it will now never have.
    pub(super) fn check_rejection(&self) -> Result<()> {
        self.rejection.map_or(Ok(()), |code| Err(Error::from_raw_os_error(code)))
    }

    /// Waits until no job is in flight and the OS has every accepted byte. Those whose error has
    /// been reported get another try.
    fn poll_written(&mut self, cx: &Context<'_>, device: &Arc<Device>) -> Poll<Result<()>> {
        loop {
            ready!(self.poll_job(cx, WakerSlot::Other));
            self.check_writes()?;
            if self.writer.is_none() {
                return Poll::Ready(Ok(()));
            }
            self.start_write(device)?;
        }
    }

    /// Waits until no job is in flight, and gives the error of an accepted write.
    pub(super) fn poll_idle(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        budget::poll_op(cx, Wait::Blocking, |cx| {
            self.poll_job(cx, WakerSlot::Other).map(|()| self.check_writes())
        })
    }

    /// Whether no job is in flight, and no error is waiting for the next operation.
    pub(super) fn is_idle(&mut self) -> bool {
        self.collect();
        self.job.is_none() && self.write_error.is_none()
    }

    /// Starts any other call, at the position that callers have read up to. A seek gives where it
    /// ended.
    pub(super) fn start_call(
        &mut self,
        device: &Arc<Device>,
        call: impl FnOnce(&Device, &Unwritten) -> Result<Option<u64>> + Send + 'static,
    ) -> Result<()> {
        if self.job.is_some() {
            return Err(Error::other("another operation is pending: call `poll_complete` first"));
        }
        self.check_writes()?;
        self.rewind(device);
        let (device, unwritten) = (device.clone(), self.unwritten.clone());
        self.start(JobKind::Call, move || JobResult::Call(call(&device, &unwritten)));
        Ok(())
    }

    /// Waits for a call, and gives its error or where the last seek ended.
    pub(super) fn poll_call(&mut self, cx: &mut Context<'_>) -> Poll<Result<u64>> {
        ready!(self.poll_idle(cx))?;
        Poll::Ready(self.call_error.take().map_or(Ok(self.position), Err))
    }

    /// Gives back to the device what an abandoned read took. What it cannot take back, as with a
    /// pipe, is kept for the next read.
    pub(super) fn rewind(&mut self, device: &Device) {
        self.read_end = None;
        if !self.unconsumed.is_empty() && device.unread(self.unconsumed.len()) {
            self.unconsumed = 0..0;
        }
    }

    fn start(&mut self, kind: JobKind, work: impl FnOnce() -> JobResult + Send + 'static) {
        self.job = Some((kind, with_pool(|pool| pool.spawn(work))));
    }

    fn check_writes(&mut self) -> Result<()> {
        self.write_error.take().map_or(Ok(()), Err)
    }

    /// A read may wait for input for ever, so any other operation interrupts it.
    fn interrupt_read(&mut self) {
        if let Some((JobKind::Read, _)) = self.job
            && let Some(device) = self.device.upgrade()
        {
            device.interrupt.raise();
            self.has_interrupted = true;
        }
    }

    fn poll_job(&mut self, cx: &Context<'_>, slot: WakerSlot) -> Poll<()> {
        if slot == WakerSlot::Other {
            self.interrupt_read();
        }
        let Some((_, job)) = &mut self.job else { return Poll::Ready(()) };
        let ours = cx.waker();
        let poll = match self.waiting[slot as usize ^ 1].as_ref().filter(|w| !w.will_wake(ours)) {
            Some(theirs) => {
                job.poll_finished(&Arc::new(WakeBoth([ours.clone(), theirs.clone()])).into())
            }
            None => job.poll_finished(ours),
        };
        match poll {
            Poll::Ready(()) => {
                // A job that ends while its waker is being replaced wakes nobody.
                let theirs = self.waiting[slot as usize ^ 1].take();
                self.collect();
                budget::waking_as(Wait::Blocking, || {
                    theirs.into_iter().for_each(rt_task::wake_contained)
                });
            }
            Poll::Pending => self.waiting[slot as usize] = Some(ours.clone()),
        }
        poll
    }

    /// Stores the job's result, if it has one.
    fn collect(&mut self) {
        let Some((kind, job)) = &mut self.job else { return };
        let Some(outcome) = job.try_join() else { return };
        let outcome = outcome.map_err(never_ran).unwrap_or_else(|error| match kind {
            JobKind::Read => JobResult::Read(FileBuffer::default(), Err(error)),
            JobKind::Write => {
                self.unwritten.cancel_job();
                JobResult::Write(Err(error))
            }
            JobKind::Call => JobResult::Call(Err(error)),
        });
        (self.job, self.waiting) = Default::default();
        self.store(outcome);
    }

    fn store(&mut self, outcome: JobResult) {
        self.call_error = None;
        match outcome {
            JobResult::Read(input, Ok(count @ 1..)) => {
                (self.input, self.unconsumed) = (input, 0..count)
            }
            // The buffer is given up, as there is probably no more to read.
            JobResult::Read(_, stop) => self.read_end = Some(stop.map(drop)),
            JobResult::Write(Ok(())) => self.writer = None,
            JobResult::Write(Err(error)) => {
                if let Some(code) = error.raw_os_error().filter(|code| REJECTIONS.contains(code)) {
                    self.unwritten.discard();
                    (self.writer, self.rejection) = (None, Some(code));
                }
                self.write_error = Some(error);
            }
            JobResult::Call(Ok(position)) => self.position = position.unwrap_or(self.position),
            JobResult::Call(Err(error)) => self.call_error = Some(error),
        }
    }
}

impl Drop for FileJobs {
    fn drop(&mut self) {
        self.interrupt_read();
        // A forked child leaves the bytes, and their lock, to its parent.
        if self.writer.is_some_and(|writer| writer == rt_task::generation())
            && let Some(device) = self.device.upgrade().filter(|device| device.is_storage())
        {
            self.unwritten.finish(&device);
        }
    }
}

struct WakeBoth([Waker; 2]);

impl Wake for WakeBoth {
    fn wake(self: Arc<Self>) {
        self.0.iter().for_each(|waker| rt_task::contain(|| waker.wake_by_ref()));
    }
}
