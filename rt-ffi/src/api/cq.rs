//! Completion queues

use std::collections::VecDeque;
use std::ffi::c_int;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::pin::pin;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};

use rt_sync::Notify;
use rt_task::budget;
use rt_task::loom::Mutex;

use super::op::{Op, OpResult, Work};
use super::status::*;
use crate::body::Outcome;
use crate::boundary::{Result, answer, call, create, quietly};
use crate::pointer::{Counted, Opaque, Out, Owned};
use crate::wait::Timeout;

/// Collects the results of many ops, for a thread or an event loop to take one at a time.
///
/// Its ops advance only inside `rt_cq_next`, so a result is never held where freeing would lose it.
pub struct Cq {
    woken: Mutex<Woken>,
    pushed: Notify,
}

#[derive(Default)]
struct Woken {
    ops: VecDeque<Arc<Posted>>,
    /// The end that the host watches, and the one that fills it. It holds a byte while there are ops.
    bell: Option<(UnixStream, UnixStream)>,
}

/// An op in a queue. It is its own waker.
pub(crate) struct Posted {
    work: Mutex<Option<Work>>,
    /// Whether it is in `Woken::ops`, under whose lock this is read and written.
    listed: AtomicBool,
    queue: Weak<Cq>,
    op: Opaque,
    tag: Opaque,
}

/// An op that has ended.
#[repr(C)]
pub struct Completion {
    /// The op, which its owner must still free.
    pub op: *mut Op,
    /// What it was posted with.
    pub tag: Opaque,
    /// How it ended.
    pub result: OpResult,
}

impl Woken {
    /// Only a host that misuses the descriptor can make this or the read in `pop` fail.
    fn ring(&mut self) {
        if let Some((_, clapper)) = &mut self.bell {
            _ = clapper.write(&[0]);
        }
    }

    fn pop(&mut self) -> Option<Arc<Posted>> {
        let posted = self.ops.pop_front()?;
        posted.listed.store(false, Relaxed);
        if let Some((bell, _)) = self.bell.as_mut().filter(|_| self.ops.is_empty()) {
            _ = bell.read(&mut [0]);
        }
        Some(posted)
    }
}

impl Wake for Posted {
    fn wake(self: Arc<Self>) {
        let Some(queue) = self.queue.upgrade() else { return };
        let mut woken = queue.woken.lock();
        if !self.listed.load(Relaxed) {
            self.listed.store(true, Relaxed);
            woken.ops.push_back(self);
            if woken.ops.len() == 1 {
                woken.ring();
            }
            drop(woken);
            queue.pushed.notify_one();
        }
    }
}

impl Posted {
    pub(crate) fn cancel(&self) {
        let work = self.work.lock().take();
        drop(work);
    }

    /// The lock is held across the poll, so that `cancel` cannot return while a buffer is in use.
    fn advance(self: Arc<Self>) -> Option<Completion> {
        let waker = Waker::from(Arc::clone(&self));
        let mut work = self.work.lock();
        let Poll::Ready(outcome) = work.as_mut()?.as_mut().poll(&mut Context::from_waker(&waker))
        else {
            return None;
        };
        *work = None;
        let result = outcome.unwrap_or_else(Outcome::failure).release();
        Some(Completion { op: self.op.0.cast(), tag: self.tag, result })
    }
}

impl Cq {
    fn try_next(&self) -> Option<Completion> {
        let pop = || self.woken.lock().pop();
        budget::suspend(|| std::iter::from_fn(pop).find_map(Posted::advance))
    }

    async fn next(&self) -> Completion {
        loop {
            // In line before the look, so that each later push finds a different thread to wake.
            let mut pushed = pin!(self.pushed.notified());
            pushed.as_mut().enable();
            match self.try_next() {
                Some(completion) => return completion,
                None => pushed.await,
            }
        }
    }

    fn descriptor(&self) -> Result<c_int> {
        let mut woken = self.woken.lock();
        if let Some((bell, _)) = &woken.bell {
            return Ok(bell.as_raw_fd());
        }
        let (bell, clapper) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        let descriptor = woken.bell.insert((bell, clapper)).0.as_raw_fd();
        if !woken.ops.is_empty() {
            woken.ring();
        }
        Ok(descriptor)
    }
}

/// Makes a completion queue, which the caller frees. Returns `RT_OK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_cq_new(out: Out<*mut Cq>) -> Status {
    create(out, || Ok(Counted::create(Cq { woken: Mutex::default(), pushed: Notify::new() })))
}

/// Gives a descriptor that is readable whenever `rt_cq_next` has work. That may yield no completion.
/// When it is readable, call `rt_cq_next` with a timeout of 0 until that times out. It belongs to
/// the queue: only watch it, and stop before `rt_cq_free`.
///
/// Returns `RT_OK` or `RT_E_IO`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_cq_fd(cq: Counted<Cq>, fd: Out<c_int>) -> Status {
    answer(fd, -1, || cq.get()?.descriptor())
}

/// Has an op's result delivered by `rt_cq_next`, with `tag`. The op stays the caller's, and the only
/// call left for it is `rt_op_free`, which withdraws it. If that races with `rt_cq_next` on another
/// thread, the completion may still be delivered, naming the freed op.
///
/// Returns `RT_OK`, or `RT_E_INVALID` if the op has ended or is posted.
#[unsafe(no_mangle)]
pub extern "C" fn rt_cq_post(cq: Counted<Cq>, mut op: Owned<Op>, tag: Opaque) -> Status {
    call(|| {
        let (queue, name) = (Arc::downgrade(&cq.share()?), Opaque(op.raw()?.as_ptr().cast()));
        let posted = op.get_mut()?.post(|work| Posted {
            work: Mutex::new(Some(work)),
            listed: false.into(),
            queue,
            op: name,
            tag,
        })?;
        posted.wake();
        Ok(())
    })
}

/// Waits for one of the queue's ops to end. The caller owns the value in its result.
///
/// Returns `RT_OK` whatever the op's own status; `RT_E_TIMEOUT`; `RT_E_WOULD_DEADLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_cq_next(cq: Counted<Cq>, timeout_ns: i64, out: Out<Completion>) -> Status {
    let result = Outcome::failure(RT_PENDING).release();
    answer(out, Completion { op: ptr::null_mut(), tag: Opaque::NULL, result }, || {
        let (cq, timeout) = (cq.get()?, Timeout::new(timeout_ns)?);
        cq.try_next().map_or_else(|| timeout.block_on(None, cq.next()), Ok)
    })
}

/// Frees a queue. Ops that are still posted to it never end, and their owners must still free them.
#[unsafe(no_mangle)]
pub extern "C" fn rt_cq_free(cq: Counted<Cq>) {
    quietly(|| cq.take().map(drop));
}
