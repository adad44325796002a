//! The standard output and error: a queue of accepted writes for each, which any job may drain.
//!
//! A handle that must wait starts a job of its own, on its own runtime. That job ends once the OS
//! has all that was accepted before it began, whoever wrote it. So no handle depends on another
//! runtime's pool, and each runtime's shutdown waits for what it accepted.
//!
//! The order of locks is the standard library's, `current`, `queue`.

#![forbid(unsafe_code)]

use std::collections::VecDeque;
use std::io::{self, Result, Write};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, ready};
use std::thread;
use std::time::{Duration, Instant};

use rt_core::{Handle, JoinHandle, RuntimeId, driver};
use rt_task::budget::{self, Wait};

use super::process::{drain_at_exit, if_closed, streams};
use crate::mutex::lock;
use crate::offload::{DEFAULT_MAX_CHUNK, never_ran};
use crate::runtime::with_runtime;
use crate::sys::blocking::wait_for_room;
use crate::sys::retry::{retrying, write_some};
use crate::sys::stdio::{STD_STREAMS, StdStream};

/// With so many bytes, or so many writes, in the queue, even a new handle waits for the OS.
const MAX_BACKLOG: (u64, usize) = (DEFAULT_MAX_CHUNK as u64, 1 << 14);

/// The most bytes in one system call on a pipe or a terminal. Less shows a slow reader's progress
/// sooner, and costs more calls.
const MAX_PIECE: usize = 64 << 10;

/// How long the process's exit waits for a stream that takes nothing. Longer serves a slower reader,
/// and delays a program whose reader has stopped for good.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(super) enum OutputStream {
    Stdout,
    Stderr,
}

impl OutputStream {
    fn output(self) -> &'static SharedOutput {
        &streams().outputs[self as usize]
    }

    fn descriptor(self) -> &'static StdStream {
        &STD_STREAMS[self as usize + 1]
    }

    fn lock_std(self) -> Box<dyn Write> {
        match self {
            Self::Stdout => Box::new(io::stdout().lock()),
            Self::Stderr => Box::new(io::stderr().lock()),
        }
    }
}

#[derive(Default)]
pub(super) struct SharedOutput {
    /// The write that has left the queue, and how much of it the OS has. Only the lock's holder writes.
    current: Mutex<(Vec<u8>, usize)>,
    queue: Mutex<WriteQueue>,
}

#[derive(Default)]
struct WriteQueue {
    /// They are not merged, so that each is as atomic among processes as the OS makes it.
    writes: VecDeque<Vec<u8>>,
    /// Counts of bytes since the process began.
    accepted: u64,
    written: u64,
    /// Whether the last drain failed.
    failed: bool,
    /// A runtime with a job that has yet to start writing, and so will write what is accepted now.
    /// The job holds the `Arc`, so this lapses if the OS refuses that job a thread.
    scheduled: Option<(RuntimeId, Weak<()>)>,
}

impl WriteQueue {
    fn is_full(&self) -> bool {
        self.accepted - self.written >= MAX_BACKLOG.0 || self.writes.len() >= MAX_BACKLOG.1
    }
}

/// Why a handle waits for the queue to drain.
#[derive(Clone, Copy, PartialEq)]
enum DrainReason {
    Write,
    Flush,
    /// A flush's second job. The first may have been that of an earlier flush, which was dropped.
    FlushAgain,
}

/// The state of one `Stdout` or `Stderr` handle.
pub(super) struct OutputWriter {
    stream: OutputStream,
    output: &'static SharedOutput,
    /// The count of accepted bytes at this handle's last write.
    end: u64,
    job: Option<JoinHandle<Result<()>>>,
    /// What `job` was started to wait for, unless a write started it.
    reason: Option<DrainReason>,
}

// No user code runs in the middle of an update, so a panic cannot leave it inconsistent.
impl UnwindSafe for OutputWriter {}
impl RefUnwindSafe for OutputWriter {}

impl OutputWriter {
    pub(super) fn new(stream: OutputStream) -> Self {
        Self { stream, output: stream.output(), end: 0, job: None, reason: None }
    }

    /// Accepts bytes once the OS has this handle's last, so that their error is known.
    pub(super) fn poll_write(&mut self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<Result<usize>> {
        budget::poll_op(cx, Wait::Blocking, |cx| {
            ready!(self.poll_drained(cx, DrainReason::Write))?;
            let bytes = &buf[..buf.len().min(DEFAULT_MAX_CHUNK)];
            if !bytes.is_empty() {
                with_runtime(|runtime| self.accept(runtime, bytes.to_vec()))?;
            }
            Poll::Ready(Ok(bytes.len()))
        })
    }

    pub(super) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        budget::poll_op(cx, Wait::Blocking, |cx| self.poll_drained(cx, DrainReason::Flush))
    }

    fn accept(&mut self, runtime: &Handle, bytes: Vec<u8>) -> Result<()> {
        let mut queue = lock(&self.output.queue);
        let is_ours =
            |(id, job): &(RuntimeId, Weak<()>)| *id == runtime.id() && job.strong_count() > 0;
        if !queue.scheduled.as_ref().is_some_and(is_ours) {
            // The job needs the lock to end, so a result is a refusal, and nothing is accepted.
            let (mut job, is_alive) = self.spawn(runtime);
            job.try_join().transpose().map_err(never_ran)?;
            (self.job, queue.scheduled) = (Some(job), Some((runtime.id(), is_alive)));
        }
        if queue.accepted == 0 {
            drain_at_exit();
        }
        queue.accepted += bytes.len() as u64;
        queue.writes.push_back(bytes);
        self.end = queue.accepted;
        Ok(())
    }

    /// Waits for this handle's job and then, if `reason` needs it, for all that has been accepted. It
    /// does not wait for later writes, since other handles may keep the stream busy for ever.
    fn poll_drained(&mut self, cx: &Context<'_>, mut reason: DrainReason) -> Poll<Result<()>> {
        if !std::ptr::eq(self.output, self.stream.output()) {
            // This is a forked child, and the handle's job stayed in the parent.
            *self = Self::new(self.stream);
        }
        loop {
            if let Some(job) = &mut self.job {
                ready!(job.poll_finished(cx.waker()));
                let result = self.job.take().and_then(|mut job| job.try_join());
                let reached = self.reason.take();
                result.expect("the job has ended").map_err(never_ran)??;
                match (reached, reason) {
                    (Some(DrainReason::Flush), DrainReason::Flush) => {
                        reason = DrainReason::FlushAgain
                    }
                    (Some(DrainReason::Write), DrainReason::Write)
                    | (
                        Some(DrainReason::FlushAgain),
                        DrainReason::Flush | DrainReason::FlushAgain,
                    ) => {
                        return Poll::Ready(Ok(()));
                    }
                    _ => {}
                }
            }
            if !self.must_wait(reason) {
                return Poll::Ready(Ok(()));
            }
            self.job = driver::with_current(|runtime, _| self.spawn(runtime).0);
            if self.job.is_none() {
                // Outside a runtime, there is no other thread to do it.
                return Poll::Ready(self.output.drain_with_std_lock(self.stream));
            }
            self.reason = Some(reason);
        }
    }

    fn must_wait(&self, reason: DrainReason) -> bool {
        let queue = lock(&self.output.queue);
        match reason {
            DrainReason::Write => queue.written < self.end || queue.failed || queue.is_full(),
            DrainReason::Flush | DrainReason::FlushAgain => queue.written < queue.accepted,
        }
    }

    fn spawn(&self, runtime: &Handle) -> (JoinHandle<Result<()>>, Weak<()>) {
        let (output, stream, alive) = (self.output, self.stream, Arc::new(()));
        let is_alive = Arc::downgrade(&alive);
        let drain = move || (output.drain_with_std_lock(stream), alive).0;
        (driver::blocking_pool(runtime).spawn_mandatory(drain), is_alive)
    }
}

impl SharedOutput {
    /// Drains the queue after whatever `print!` has left in its buffer.
    fn drain_with_std_lock(&self, stream: OutputStream) -> Result<()> {
        stream.descriptor().locked(|| stream.lock_std(), |std| self.drain(stream, std))
    }

    fn drain(&self, stream: OutputStream, mut std: Option<Box<dyn Write>>) -> Result<()> {
        let (mut current, descriptor) = (lock(&self.current), stream.descriptor());
        let flush = || std.as_mut().map_or(Ok(()), Write::flush);
        retrying(flush, || wait_for_room(&descriptor.raw()))
            .and_then(|()| self.write_accepted(&mut current, descriptor))
            .inspect_err(|_| {
                let mut queue = lock(&self.queue);
                (queue.failed, queue.scheduled) = (true, None);
            })
    }

    /// Writes all that has been accepted by now.
    fn write_accepted(
        &self,
        (bytes, done): &mut (Vec<u8>, usize),
        descriptor: &StdStream,
    ) -> Result<()> {
        let file = descriptor.raw();
        let mut queue = lock(&self.queue);
        let target = queue.accepted;
        queue.scheduled = None;
        while queue.written < target {
            if bytes.is_empty() {
                *bytes = queue.writes.pop_front().expect("bytes are unwritten");
            }
            drop(queue);
            let mut rest = &bytes[*done..];
            if rest.len() > MAX_PIECE && !file.metadata().is_ok_and(|it| it.is_file()) {
                rest = &rest[..MAX_PIECE];
            }
            let count = write_some(&file, || if_closed(descriptor.write(rest), rest.len()))?;
            *done += count;
            if *done == bytes.len() {
                (*bytes, *done) = (Vec::new(), 0);
            }
            queue = lock(&self.queue);
            queue.written += count as u64;
        }
        queue.failed = false;
        Ok(())
    }
}

/// Waits for both streams to take what was accepted, for as long as either makes progress.
///
/// The standard library has flushed its buffer by now, and the exiting thread may hold its lock.
pub(super) fn drain_before_exit() {
    let both = [OutputStream::Stdout, OutputStream::Stderr];
    let backlogs = || {
        both.map(|stream| lock(&stream.output().queue)).map(|queue| (queue.written, queue.accepted))
    };
    let start = backlogs();
    let mut threads = Vec::new();
    for (stream, (written, accepted)) in both.into_iter().zip(start) {
        if written < accepted {
            // A write cannot be given a deadline, so another thread makes it.
            let drain = move || drop(stream.output().drain(stream, None));
            threads.extend(thread::Builder::new().spawn(drain).inspect_err(|_| drain()));
        }
    }
    let (mut progress, mut since) = (start.map(|(written, _)| written), Instant::now());
    while !threads.iter().all(thread::JoinHandle::is_finished) && since.elapsed() < EXIT_TIMEOUT {
        thread::sleep(Duration::from_micros(200));
        let now = backlogs().map(|(written, _)| written);
        if now != progress {
            (progress, since) = (now, Instant::now());
        }
    }
    threads.into_iter().filter(|thread| thread.is_finished()).for_each(|thread| _ = thread.join());
}
