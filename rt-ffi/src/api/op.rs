//! Ops

use std::ffi::c_int;
use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use super::runtime::Runtime;
use super::status::*;
use super::task::start;
use super::waker::TaskContext;
use crate::body::Outcome;
use crate::boundary::{Result, call, create, guard, quietly};
use crate::completions::Posted;
use crate::invalid::Invalid;
use crate::joint::Joint;
use crate::pointer::{Counted, Lent, Opaque, Out, Owned};
use crate::then::Then;
use crate::timer::{Deadline, Timer, after};
use crate::wait::{Home, Timeout, look};
use crate::work::Work;
use crate::{block, recycling};

/// One wait: for a timer, a message, a lock, a socket or a task.
///
/// An op does nothing until it is first polled, waited for, given a callback or posted, and gives
/// its result once. Until then it has taken nothing, so freeing it loses no message or permit, but
/// it keeps its place in line, where it holds up those behind it.
///
/// It keeps alive the handle that it was made from. It may move between threads, but no two calls
/// on it may overlap. A function that makes an op returns `RT_OK`, and the caller then frees `*out`;
/// its comment gives the statuses that the op can end with.
#[doc(alias = "rt_op")]
pub struct Op {
    stage: Stage,
    home: Home,
    /// The task that last polled it, which a wait must not leave without its wake-up.
    poller: Option<Waker>,
}

enum Stage {
    /// A sleep that has not started. Given a callback, its timer goes inside the task.
    Sleep(Deadline),
    Idle(Work),
    Posted(Arc<Posted>),
    Spent,
}

/// How an op ended.
#[repr(C)]
#[doc(alias = "rt_result")]
pub struct OpResult {
    /// `RT_OK`, or why not.
    pub status: Status,
    /// With `RT_E_IO`, the `errno`. Otherwise 0.
    pub os_error: c_int,
    /// A message, a task's value or a connection, which the receiver of this result owns. Or NULL.
    pub value: Opaque,
    /// A count of bytes, or a task's index in its set. Or 0.
    pub size: usize,
}

/// Receives an op's result, which is valid during the call. It counts as a poll, and must not block.
#[doc(alias = "rt_callback")]
pub type Callback = Option<extern "C" fn(arg: Opaque, result: *const OpResult)>;

/// For a function that makes an op. `body` gives a function that makes the future, so that the future
/// is built where it stays.
#[inline(always)]
pub(crate) fn make<M, F>(out: Out<*mut Op>, body: impl FnOnce() -> Result<(Home, M)>) -> Status
where
    M: FnOnce() -> F,
    F: Future<Output = Result<Outcome>> + Send + 'static,
{
    create(out, || {
        recycling::start();
        let (home, future) = body()?;
        Ok(block::create(|| Op { stage: Stage::Idle(Work::new(future)), home, poller: None })
            .as_ptr())
    })
}

/// For a function that makes a sleep.
#[inline(always)]
pub(crate) fn make_sleep(out: Out<*mut Op>, body: impl FnOnce() -> Result<Deadline>) -> Status {
    create(out, || {
        recycling::start();
        let at = body()?;
        Ok(block::create(|| Op { stage: Stage::Sleep(at), home: at.home, poller: None }).as_ptr())
    })
}

impl Op {
    #[inline(always)]
    fn work(&mut self) -> Result<&mut Work> {
        if let Stage::Sleep(at) = self.stage {
            self.stage = Stage::Idle(Work::new(|| Timer::new(at)));
        }
        match &mut self.stage {
            Stage::Idle(work) => Ok(work),
            _ => Err(Invalid::OpSpent.into()),
        }
    }

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Outcome>> {
        let outcome = ready!(Pin::new(self.work()?).poll(cx));
        self.stage = Stage::Spent;
        Poll::Ready(outcome)
    }

    fn take_work(&mut self) -> Result<Work> {
        self.work()?;
        match mem::replace(&mut self.stage, Stage::Spent) {
            Stage::Idle(work) => Ok(work),
            _ => unreachable!("it has work"),
        }
    }

    /// Moves the work to a completion queue.
    pub(crate) fn post(&mut self, post: impl FnOnce(Work) -> Posted) -> Result<Arc<Posted>> {
        let posted = Arc::new(post(self.take_work()?));
        self.stage = Stage::Posted(Arc::clone(&posted));
        Ok(posted)
    }
}

impl Drop for Op {
    #[inline]
    fn drop(&mut self) {
        if let Stage::Posted(posted) = &self.stage {
            posted.cancel();
        }
    }
}

/// For a function that gives an op's result.
#[inline(always)]
fn report(out: Out<OpResult>, body: impl FnOnce() -> Result<Outcome>) -> Status {
    let outcome = guard(body).unwrap_or_else(Outcome::failure);
    let result = outcome.result;
    if out.is_wanted() {
        out.set(|| outcome.release());
    } else {
        drop(outcome);
    }
    call(|| result)
}

/// Polls an op from inside a task. `RT_PENDING` means that the task will be woken to try again,
/// which may be only to give other tasks a turn. With NULL `result` the op's value is dropped.
///
/// Returns `result->status`: `RT_PENDING`, the op's own, or `RT_E_INVALID` if it has ended or is
/// posted.
#[unsafe(no_mangle)]
pub extern "C" fn rt_op_poll(
    mut op: Owned<Op>,
    mut cx: Lent<TaskContext>,
    result: Out<OpResult>,
) -> Status {
    report(result, || {
        let (op, mut cx) = (op.get_mut()?, cx.get()?.context());
        if let Poll::Ready(outcome) = op.poll(&mut cx) {
            op.poller = None;
            return outcome;
        }
        op.poller = Some(cx.waker().clone());
        Err(RT_PENDING.into())
    })
}

/// Waits for an op, from outside the runtime or in a blocking job. With NULL `result` the op's value
/// is dropped.
///
/// Returns `result->status`: the op's own; `RT_E_TIMEOUT`, which leaves it waiting;
/// `RT_E_WOULD_DEADLOCK`; `RT_E_INVALID` if it has ended or is posted.
#[unsafe(no_mangle)]
pub extern "C" fn rt_op_wait(mut op: Owned<Op>, timeout_ns: i64, result: Out<OpResult>) -> Status {
    report(result, || {
        let (op, timeout) = (op.get_mut()?, Timeout::new(timeout_ns)?);
        let poller = op.poller.take();
        if let Poll::Ready(outcome) = look(poller.as_ref(), |cx| op.poll(cx)) {
            return outcome;
        }
        let outcome = timeout.block_on(op.home, poll_fn(|cx| op.poll(cx)));
        if timeout.only_looks() {
            op.poller = poller;
        } else if let Some(poller) = poller {
            // The wait has taken its place, so it must poll again.
            poller.wake();
        }
        outcome?
    })
}

/// Turns an op into a task that waits for it and then calls `callback`, never inside this call. The
/// op is consumed: do not use or free it afterwards.
///
/// The callback is called exactly once. If the task is aborted or the runtime shuts down first, the
/// op is cancelled and the status is `RT_E_CANCELLED`. `out` is as for `rt_spawn`, and may be NULL.
///
/// Returns `RT_OK`; `RT_E_SHUTDOWN`; `RT_E_INVALID` if the op has ended or is posted.
#[unsafe(no_mangle)]
pub extern "C" fn rt_op_then(
    mut op: Owned<Op>,
    runtime: Counted<Runtime>,
    callback: Callback,
    arg: Opaque,
    out: Out<*mut Joint>,
) -> Status {
    start(&runtime, out, |runtime, keeper| {
        let callback = callback.ok_or(Invalid::NullFunction)?;
        let inner = op.get_mut()?;
        if let Stage::Sleep(at) = inner.stage {
            Then::spawn(Timer::new(at), (callback, arg), runtime, keeper)
                .map_err(|_| RT_E_SHUTDOWN)?;
        } else if let Err(work) = Then::spawn(inner.take_work()?, (callback, arg), runtime, keeper)
        {
            inner.stage = Stage::Idle(work);
            return Err(RT_E_SHUTDOWN.into());
        }
        op.free()
    })
}

/// Gives an op a deadline, `duration_ns` from now on `runtime`'s timers. If it has not ended by then
/// it is cancelled, and ends with `RT_E_EXPIRED`; or with `RT_E_SHUTDOWN` if that runtime ends first.
/// `RT_FOREVER` sets none, and of several deadlines the earliest counts.
///
/// Returns `RT_OK`; `RT_E_SHUTDOWN`; `RT_E_INVALID` if the op has ended or is posted.
#[unsafe(no_mangle)]
pub extern "C" fn rt_op_expire_after(
    mut op: Owned<Op>,
    runtime: Counted<Runtime>,
    duration_ns: i64,
) -> Status {
    call(|| {
        let (op, runtime) = (op.get_mut()?, runtime.get()?);
        let work = op.work()?;
        if duration_ns != RT_FOREVER {
            work.expire_at(Deadline::new(runtime, after(duration_ns)?)?);
            op.home = op.home.or(runtime.home().filter(|_| runtime.is_current_thread()));
            // A task that is waiting already must poll again, to start the timer.
            op.poller.take().into_iter().for_each(Waker::wake);
        }
        Ok(())
    })
}

/// Frees an op. One that has not ended is cancelled, and does not touch its buffer after this call.
#[unsafe(no_mangle)]
pub extern "C" fn rt_op_free(op: Owned<Op>) {
    quietly(|| op.free());
}

/// Makes an op that joins a task. It ends with the status and the value that `rt_join` would give.
/// Cancelling it does nothing to the task.
#[unsafe(no_mangle)]
pub extern "C" fn rt_join_op(task: Counted<Joint>, out: Out<*mut Op>) -> Status {
    make(out, || {
        let task = task.share()?;
        Ok((task.home, move || async move { Ok(task.join().await) }))
    })
}
