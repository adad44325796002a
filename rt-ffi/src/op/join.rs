//! What an `rt_task` points to: a `JoinHandle` that any number of threads and ops can share.
//!
//! 1. The lock is never held across the host's code: every waker that C can reach is the library's.
//! 2. A task stores one waker for its join. A lone joiner's goes there. A second joiner replaces it
//!    with a [`FanOut`], which wakes them all. Each joiner adds its waker to that before it checks
//!    the task, so it either sees that the task has ended or is woken.
//! 3. A task that ends while its waker is being replaced wakes nobody. Whoever replaced it then
//!    takes the result, and so the joiner that takes the result wakes the others.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::collections::HashMap;
use std::marker::PhantomPinned;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker, ready};
use std::{mem, ptr};

use rt_core::RuntimeId;
use rt_task::budget::{self, Wait};
use rt_task::inspect::{self, Subject};
use rt_task::loom::Mutex;
use rt_task::spin::SpinLock;
use rt_task::{Id, JoinError, JoinHandle};

use super::fairness::BudgetMiss;
use crate::boundary::error::Error;
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::Out;
use crate::boundary::status::RT_E_CANCELLED;
use crate::host::context::TaskContext;
use crate::host::outcome::{OpOutcome, Output};
use crate::memory::block::CachedArc;

/// A handle to a task or a blocking job.
#[doc(alias = "rt_task")]
pub struct JoinableTask {
    pub(crate) runtime_id: Option<RuntimeId>,
    /// What reports say that its joiners wait for.
    kind: Wait,
    state: SpinLock<JoinState>,
}

struct JoinState {
    handle: JoinHandle<Output>,
    joiners: Joiners,
    /// For `rt_join_poll`, which has no op to keep this in.
    budget_miss: BudgetMiss,
}

/// Tells joiners apart: the address of a [`JoinFuture`], or for `rt_join_poll` that of the polling
/// task.
type Key = usize;

enum Joiners {
    None,
    One(Key, Waker),
    Many(Arc<FanOut>),
    /// The result was taken, and this is what later joins give.
    Taken(Error),
}

/// A waker that wakes every joiner.
#[derive(Default)]
struct FanOut(Mutex<JoinerWakers>);

#[derive(Default)]
struct JoinerWakers {
    /// Each with a sequence number, so that they wake in the order in which they came.
    wakers: HashMap<Key, (u64, Waker)>,
    next_order: u64,
}

impl FanOut {
    fn insert(&self, key: Key, waker: Waker) {
        let joiners = &mut *self.0.lock();
        joiners.next_order += 1;
        joiners.wakers.insert(key, (joiners.next_order, waker));
    }
}

impl Wake for FanOut {
    fn wake(self: Arc<Self>) {
        let mut wakers: Vec<_> = mem::take(&mut self.0.lock().wakers).into_values().collect();
        wakers.sort_unstable_by_key(|&(order, _)| order);
        wakers.into_iter().for_each(|(_, waker)| waker.wake());
    }
}

impl JoinState {
    #[inline(always)]
    fn wait(&mut self, kind: Wait, key: Key, cx: &mut Context<'_>) -> Poll<()> {
        budget::poll_op(cx, kind, |cx| {
            let waker =
                inspect::record(cx.waker(), || Some(Subject::Tasks(vec![self.handle.id()])));
            self.register(key, waker)
        })
    }

    /// Has `waker` woken at the task's end, unless that has come (rule 2).
    #[inline]
    fn register(&mut self, key: Key, waker: &Waker) -> Poll<()> {
        if let Joiners::None = self.joiners {
            self.joiners = Joiners::One(key, waker.clone());
            self.handle.poll_finished(waker)
        } else {
            self.register_again(key, waker)
        }
    }

    #[inline(never)]
    fn register_again(&mut self, key: Key, waker: &Waker) -> Poll<()> {
        let fan_out = match mem::replace(&mut self.joiners, Joiners::None) {
            Joiners::Many(fan_out) => fan_out,
            Joiners::One(other, first) if other != key => {
                let fan_out = Arc::new(FanOut::default());
                fan_out.insert(other, first);
                fan_out
            }
            _ => return self.register(key, waker),
        };
        fan_out.insert(key, waker.clone());
        self.joiners = Joiners::Many(Arc::clone(&fan_out));
        self.handle.poll_finished(&Waker::from(fan_out))
    }

    fn deregister(&mut self, key: Key) {
        match &self.joiners {
            Joiners::One(only, _) if *only == key => {
                self.joiners = Joiners::None;
                _ = self.handle.poll_finished(Waker::noop());
            }
            Joiners::Many(fan_out) => drop(fan_out.0.lock().wakers.remove(&key)),
            _ => {}
        }
    }

    #[inline(always)]
    fn take(&mut self) -> Option<OpOutcome> {
        let Some(result) = self.handle.try_join() else {
            let Joiners::Taken(error) = self.joiners else { return None };
            return Some(OpOutcome::failure(error));
        };
        // A cancelled task has no value to take, so every join may as well learn the truth.
        let cancelled = result.as_ref().is_err_and(JoinError::is_cancelled);
        let later = if cancelled { RT_E_CANCELLED.into() } else { Invalid::Joined.into() };
        match mem::replace(&mut self.joiners, Joiners::Taken(later)) {
            // Rule 3.
            Joiners::Many(fan_out) => fan_out.wake(),
            Joiners::One(_, waker) => drop(waker),
            Joiners::None | Joiners::Taken(_) => {}
        }
        Some(OpOutcome::joined(result))
    }
}

impl JoinableTask {
    #[inline(always)]
    pub(crate) fn new(
        handle: JoinHandle<Output>,
        runtime_id: Option<RuntimeId>,
        kind: Wait,
    ) -> CachedArc<Self> {
        CachedArc::new(|| Self {
            runtime_id,
            kind,
            state: SpinLock::new(JoinState {
                handle,
                joiners: Joiners::None,
                budget_miss: BudgetMiss::default(),
            }),
        })
    }

    /// The handle, unless an op shares it or its result was taken.
    pub(crate) fn into_handle(
        this: CachedArc<Self>,
    ) -> Result<JoinHandle<Output>, CachedArc<Self>> {
        if matches!(this.state.lock().joiners, Joiners::Taken(_)) {
            return Err(this);
        }
        Ok(this.try_unwrap()?.state.into_inner().handle)
    }

    /// The abort may wake a joiner, who may then free the handle. That joiner first needs the lock,
    /// so the handle outlives this call.
    pub(crate) fn abort(&self) {
        self.state.lock().handle.abort();
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.state.lock().handle.is_finished()
    }

    pub(crate) fn id(&self) -> Id {
        self.state.lock().handle.id()
    }

    #[inline(always)]
    pub(crate) fn try_join(&self) -> Option<OpOutcome> {
        self.state.lock().take()
    }

    /// A join that has no future to drop, and so stays registered until the task ends.
    #[inline(always)]
    pub(crate) fn poll_join(&self, cx: &mut Context<'_>) -> Poll<OpOutcome> {
        self.poll_as(cx.waker().data().addr(), cx)
    }

    /// See [`BudgetMiss::record_miss`].
    pub(crate) fn record_budget_miss(&self, cx: &mut TaskContext) -> bool {
        self.state.lock().budget_miss.record_miss(cx)
    }

    /// This is `budget::poll_op` with the finished task first, which keeps the outcome in registers.
    #[inline(always)]
    fn poll_as(&self, key: Key, cx: &mut Context<'_>) -> Poll<OpOutcome> {
        ready!(budget::poll_remaining(cx));
        let mut state = self.state.lock();
        if state.handle.is_finished() {
            budget::spend();
        } else {
            ready!(state.wait(self.kind, key, cx));
        }
        state.take().map_or(Poll::Pending, Poll::Ready)
    }

    /// Cancel-safe: the result is taken in the poll that returns it.
    #[inline(always)]
    pub(crate) fn join(&self) -> JoinFuture<'_> {
        JoinFuture { task: self, is_registered: Cell::new(false), _pinned: PhantomPinned }
    }
}

/// Where a new task's `rt_task` is to be stored, with what is needed to make one.
pub(crate) struct HandleOut<'a> {
    pub(crate) out: &'a Out<*mut JoinableTask>,
    pub(crate) runtime_id: Option<RuntimeId>,
    pub(crate) kind: Wait,
}

impl HandleOut<'_> {
    #[inline(always)]
    pub(crate) fn store(self, handle: JoinHandle<Output>) {
        self.out.set(|| JoinableTask::new(handle, self.runtime_id, self.kind).into_raw());
    }
}

/// A join that removes its waker if it is dropped.
pub(crate) struct JoinFuture<'a> {
    task: &'a JoinableTask,
    is_registered: Cell<bool>,
    /// Its address is its [`Key`].
    _pinned: PhantomPinned,
}

impl Future for JoinFuture<'_> {
    type Output = OpOutcome;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<OpOutcome> {
        let poll = self.task.poll_as(ptr::from_ref(&*self).addr(), cx);
        self.is_registered.set(poll.is_pending());
        poll
    }
}

impl Drop for JoinFuture<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_registered.get() {
            self.task.state.lock().deregister(ptr::from_ref(self).addr());
        }
    }
}
