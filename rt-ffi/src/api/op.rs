//! Ops

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::{mem, slice};

use rt_core::RuntimeId;

use super::task::start;
use crate::boundary::entry::{call, call_or_default, create, guard};
use crate::boundary::error::{Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, InOut, Opaque, Out, Owned};
use crate::boundary::status::*;
use crate::host::context::TaskContext;
use crate::host::current_fiber;
use crate::host::outcome::{OpOutcome, OpResult};
use crate::memory::{block, recycling};
use crate::op::callback::CallbackTask;
use crate::op::completion_queue::Posted;
use crate::op::fairness::{BudgetMiss, poll_fairly};
use crate::op::future::{OpFuture, unattended};
use crate::op::join::JoinableTask;
use crate::runtime::clock::deadline_after;
use crate::runtime::{Runtime, registry};
use crate::wait::timeout::{WaitTimeout, poll_once};
use crate::wait::timer::{Deadline, RuntimeTimer};

/// One wait: for a timer, a message, a lock, a socket or a task.
///
/// An op does nothing until it is first polled, waited for, given a callback or posted. It has its
/// place in line when that call returns, and there it holds up those behind it. It gives its result
/// once. Until then it has taken nothing, so freeing it loses no message or permit.
///
/// It keeps alive the handle that it was made from. It may move between threads, but no two calls
/// on it may overlap. A function that makes an op returns `RT_OK`, and the caller then frees `*out`;
/// its comment gives the statuses that the op can end with.
#[doc(alias = "rt_op")]
pub struct Op {
    stage: OpStage,
    runtime_id: Option<RuntimeId>,
    /// The waker of the task that last polled it. A wait replaces that waker inside the future, and
    /// must then wake the task so that it registers again.
    poller: Option<Waker>,
    budget_miss: BudgetMiss,
    is_enqueued: bool,
}

enum OpStage {
    /// A sleep that has not started. Given a callback, its timer goes inside the task.
    Sleep(Deadline),
    Idle(OpFuture),
    Posted(Arc<Posted>),
    Spent,
}

/// Receives an op's result, which is valid during the call. It counts as a poll, and must not block.
#[doc(alias = "rt_callback")]
pub type Callback = Option<extern "C" fn(arg: Opaque, result: *const OpResult)>;

/// For a function that makes an op. `body` gives a function that makes the future, so that the future
/// is built where it stays.
#[inline(always)]
pub(crate) fn make<M, F>(
    out: Out<*mut Op>,
    body: impl FnOnce() -> Result<(Option<RuntimeId>, M)>,
) -> Status
where
    M: FnOnce() -> F,
    F: Future<Output = Result<OpOutcome>> + Send + 'static,
{
    create(out, || {
        recycling::start();
        let (runtime_id, future) = body()?;
        Ok(block::create(|| Op::new(OpStage::Idle(OpFuture::new(future)), runtime_id)).as_ptr())
    })
}

/// For a function that makes a sleep.
#[inline(always)]
pub(crate) fn make_sleep(out: Out<*mut Op>, body: impl FnOnce() -> Result<Deadline>) -> Status {
    create(out, || {
        recycling::start();
        let at = body()?;
        Ok(block::create(|| Op::new(OpStage::Sleep(at), at.runtime_id)).as_ptr())
    })
}

impl Op {
    #[inline(always)]
    fn new(stage: OpStage, runtime_id: Option<RuntimeId>) -> Self {
        Self {
            stage,
            runtime_id,
            poller: None,
            budget_miss: BudgetMiss::default(),
            is_enqueued: false,
        }
    }

    #[inline(always)]
    fn future(&mut self) -> Result<&mut OpFuture> {
        if let OpStage::Sleep(at) = self.stage {
            self.stage = OpStage::Idle(OpFuture::new(|| RuntimeTimer::new(at)));
        }
        match &mut self.stage {
            OpStage::Idle(future) => Ok(future),
            _ => Err(Invalid::OpSpent.into()),
        }
    }

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<OpOutcome>> {
        let outcome = ready!(Pin::new(self.future()?).poll(cx));
        self.stage = OpStage::Spent;
        Poll::Ready(outcome)
    }

    /// Joins the op's queue of waiters now, for a call after which ops may be polled in another
    /// order than the one that they came in.
    fn enqueue(&mut self) {
        if let OpStage::Idle(future) = &mut self.stage
            && !mem::replace(&mut self.is_enqueued, true)
        {
            future.enqueue();
        }
    }

    /// Has the task that polled the op do so again, as it must once its waker has been replaced.
    #[inline(always)]
    fn wake_poller(&mut self) {
        self.poller.take().into_iter().for_each(Waker::wake);
    }

    /// Polls with the budget lifted, and leaves the waker of the task that last polled it
    /// registered.
    fn poll_once(&mut self) -> Poll<Result<OpOutcome>> {
        let poller = self.poller.take();
        let poll = unattended(|| poll_once(poller.as_ref(), |cx| self.poll(cx)));
        self.poller = poller.filter(|_| poll.is_pending());
        poll
    }

    fn take_future(&mut self) -> Result<OpFuture> {
        self.enqueue();
        self.future()?;
        match mem::replace(&mut self.stage, OpStage::Spent) {
            OpStage::Idle(future) => Ok(future),
            _ => unreachable!("it has work"),
        }
    }

    /// Moves the future to a completion queue.
    pub(crate) fn post(&mut self, post: impl FnOnce(OpFuture) -> Posted) -> Result<Arc<Posted>> {
        let posted = Arc::new(post(self.take_future()?));
        self.stage = OpStage::Posted(Arc::clone(&posted));
        Ok(posted)
    }
}

impl Drop for Op {
    #[inline]
    fn drop(&mut self) {
        if let OpStage::Posted(posted) = &self.stage {
            posted.cancel();
        }
    }
}

/// For a function that gives an op's result.
#[inline(always)]
fn report(out: Out<OpResult>, body: impl FnOnce() -> Result<OpOutcome>) -> Status {
    let outcome = guard(body).unwrap_or_else(OpOutcome::failure);
    let result = outcome.result;
    if out.is_wanted() {
        out.set(|| outcome.release());
    } else {
        drop(outcome);
    }
    call(|| result)
}

/// Polls an op from inside a task. `RT_PENDING` means that the task will be woken to try again,
/// which may be only to give other tasks a turn. An op that the task keeps polling is never starved
/// by its other ops. With NULL `result` the op's value is dropped.
///
/// Returns `result->status`: `RT_PENDING`, the op's own, or `RT_E_INVALID` if it has ended or is
/// posted.
#[unsafe(no_mangle)]
pub extern "C" fn rt_op_poll(
    op: Owned<Op>,
    cx: InOut<TaskContext>,
    result: Out<OpResult>,
) -> Status {
    poll_fairly(
        (op, cx, result),
        |(op, cx, _)| Ok(op.get_mut()?.budget_miss.record_miss(cx.get()?)),
        poll_op,
    )
}

#[inline(always)]
fn poll_op((mut op, mut cx, result): (Owned<Op>, InOut<TaskContext>, Out<OpResult>)) -> Status {
    report(
        result,
        #[inline(always)]
        || {
            let (op, mut cx) = (op.get_mut()?, cx.get()?.context());
            if let Poll::Ready(outcome) = op.poll(&mut cx) {
                op.poller = None;
                return outcome;
            }
            op.poller = Some(cx.waker().clone());
            Err(RT_PENDING.into())
        },
    )
}

/// Waits for an op, in a fiber, in a job or on a thread. With NULL `result` the op's value is
/// dropped.
///
/// Returns `result->status`: the op's own; `RT_E_TIMEOUT`, or in a fiber `RT_E_CANCELLED`, which leave
/// it waiting; `RT_E_WOULD_DEADLOCK`; `RT_E_INVALID` if it has ended or is posted.
#[unsafe(no_mangle)]
pub extern "C" fn rt_op_wait(mut op: Owned<Op>, timeout_ns: i64, result: Out<OpResult>) -> Status {
    report(result, || {
        let (op, timeout) = (op.get_mut()?, WaitTimeout::new(timeout_ns)?);
        if timeout.is_zero() {
            let Poll::Ready(outcome) = op.poll_once() else { return Err(RT_E_TIMEOUT.into()) };
            return outcome;
        }
        let outcome = timeout.wait(op.runtime_id, poll_fn(|cx| op.poll(cx)));
        op.wake_poller();
        outcome?
    })
}

/// The ops of a call that waits for the first of them. Each is NULL, or the call's alone.
struct OpSelect<'a>(&'a [*mut Op]);

impl OpSelect<'_> {
    /// `None` for an op that is skipped. The same op may be listed twice, so this borrows them all.
    fn get(&mut self, index: usize) -> Option<&mut Op> {
        // SAFETY: the type's promise.
        unsafe { self.0[index].as_mut() }.filter(|op| !matches!(op.stage, OpStage::Spent))
    }

    fn iter(&self) -> impl Iterator<Item = &Op> {
        // SAFETY: the type's promise.
        let ops = self.0.iter().filter_map(|op| unsafe { op.as_ref() });
        ops.filter(|op| !matches!(op.stage, OpStage::Spent))
    }

    fn for_each(&mut self, visit: fn(&mut Op)) {
        (0..self.0.len()).for_each(|index| self.get(index).into_iter().for_each(visit));
    }

    /// Calls `poll` on each op, from `first` round to the one before it, until one is ready.
    fn find<T>(
        &mut self,
        first: usize,
        mut poll: impl FnMut(&mut Op) -> Poll<T>,
    ) -> Poll<(usize, T)> {
        for index in (first..self.0.len()).chain(0..first) {
            if let Some(Poll::Ready(output)) = self.get(index).map(&mut poll) {
                return Poll::Ready((index, output));
            }
        }
        Poll::Pending
    }

    /// The runtime that a thread has to run for any of them.
    fn runtime_to_drive(&self) -> Option<RuntimeId> {
        let is_needed = |runtime: &Runtime| {
            self.iter().any(|op| op.runtime_id.is_some() && runtime.is_driven_for(op.runtime_id))
        };
        current_fiber::get().is_none().then(|| registry::with(is_needed, |it| it.id()))?
    }

    fn wait(&mut self, timeout: WaitTimeout) -> Result<(usize, Result<OpOutcome>)> {
        ensure(self.iter().next().is_some(), Invalid::NoOps)?;
        ensure(!self.iter().any(|op| matches!(op.stage, OpStage::Posted(_))), Invalid::OpSpent)?;
        self.for_each(Op::enqueue);
        // So that an op which is always ready cannot starve those after it.
        let first = rt_task::random_below(self.0.len().try_into().unwrap_or(u32::MAX)) as usize;
        if timeout.is_zero() {
            let Poll::Ready(ended) = self.find(first, Op::poll_once) else {
                return Err(RT_E_TIMEOUT.into());
            };
            return Ok(ended);
        }
        let ended =
            timeout.wait(self.runtime_to_drive(), poll_fn(|cx| self.find(first, |op| op.poll(cx))));
        self.for_each(Op::wake_poller);
        ended
    }
}

/// Like `rt_op_wait`, for the first of `count` ops to end. It skips those that are NULL or have ended.
/// Of several that are ready it picks one at random. The others keep their places in line and have
/// taken nothing: wait for them again, or free them.
///
/// `*index` is that of the op that ended, or `count` if none did. `index` may be NULL.
///
/// Returns what `rt_op_wait` does, with `RT_E_INVALID` if an op is posted or all are skipped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rt_op_wait_any(
    ops: *const *mut Op,
    count: usize,
    timeout_ns: i64,
    index: Out<usize>,
    result: Out<OpResult>,
) -> Status {
    index.set(|| count);
    report(result, || {
        ensure(!ops.is_null(), Invalid::NoOps)?;
        ensure(count <= isize::MAX as usize / size_of::<*mut Op>(), Invalid::HugeBuffer)?;
        // SAFETY: the caller lends `count` handles, and makes no other call on them meanwhile.
        let ops = unsafe { slice::from_raw_parts(ops, count) };
        let (ended, outcome) = OpSelect(ops).wait(WaitTimeout::new(timeout_ns)?)?;
        index.set(|| ended);
        outcome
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
    out: Out<*mut JoinableTask>,
) -> Status {
    start(&runtime, out, |runtime, handle_out| {
        let callback = callback.ok_or(Invalid::NullFunction)?;
        let inner = op.get_mut()?;
        if let OpStage::Sleep(at) = inner.stage {
            CallbackTask::spawn(RuntimeTimer::new(at), (callback, arg), runtime, handle_out)
                .map_err(|_| RT_E_SHUTDOWN)?;
        } else if let Err(future) =
            CallbackTask::spawn(inner.take_future()?, (callback, arg), runtime, handle_out)
        {
            inner.stage = OpStage::Idle(future);
            inner.wake_poller();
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
        let future = op.future()?;
        if duration_ns != RT_FOREVER {
            future.expire_at(Deadline::new(runtime, deadline_after(duration_ns)?)?);
            op.runtime_id = op.runtime_id.or(runtime.is_current_thread().then(|| runtime.id()));
            // A task that is waiting already must poll again, to start the timer.
            op.wake_poller();
        }
        Ok(())
    })
}

/// Frees an op. One that has not ended is cancelled, and does not touch its buffer after this call.
#[unsafe(no_mangle)]
pub extern "C" fn rt_op_free(op: Owned<Op>) {
    call_or_default(|| op.free());
}

/// Makes an op that joins a task. It ends with the status and the value that `rt_join` would give.
/// Cancelling it does nothing to the task.
#[unsafe(no_mangle)]
pub extern "C" fn rt_join_op(task: Counted<JoinableTask>, out: Out<*mut Op>) -> Status {
    make(out, || {
        let task = task.share()?;
        Ok((task.runtime_id, move || async move { Ok(task.join().await) }))
    })
}
