//! What an `rt_task` points to: a `JoinHandle` that any number of threads and ops can share.
//!
//! 1. The lock is never held across the host's code: every waker that C can reach is the library's.
//! 2. The task's cell has room for one waker. A lone joiner's goes there. A second joiner replaces
//!    it with a [`Crowd`] that holds both, and each joiner enters the crowd before it looks at the
//!    task, so the end of the task either is seen or finds it there.
//! 3. A task that ends while its waker is being replaced wakes nobody. Whoever replaced it then
//!    takes the result, and so it is the taker that finally wakes the crowd.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::collections::HashMap;
use std::marker::PhantomPinned;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker, ready};
use std::{mem, ptr};

use rt_task::budget::{self, Wait};
use rt_task::inspect::{self, Subject};
use rt_task::loom::Mutex;
use rt_task::spin::SpinLock;
use rt_task::{Id, JoinError, JoinHandle};

use crate::api::status::RT_E_CANCELLED;
use crate::api::waker::TaskContext;
use crate::block::Shared;
use crate::body::{Outcome, Output};
use crate::boundary::Error;
use crate::invalid::Invalid;
use crate::refusal::Refusal;
use crate::wait::Home;

/// A handle to a task or a blocking job.
#[doc(alias = "rt_task")]
pub(crate) struct Joint {
    pub(crate) home: Home,
    /// What reports say that its joiners wait for.
    kind: Wait,
    state: SpinLock<State>,
}

struct State {
    handle: JoinHandle<Output>,
    joiners: Joiners,
    /// For the joins that have no op.
    refusal: Refusal,
}

/// Tells joiners apart: the address of a future, or for a bare poll that of its task.
type Key = usize;

enum Joiners {
    None,
    One(Key, Waker),
    Many(Arc<Crowd>),
    /// The result was taken, and this is what later joins give.
    TooLate(Error),
}

#[derive(Default)]
struct Crowd(Mutex<Members>);

#[derive(Default)]
struct Members {
    /// Each with the time at which it came, so that they wake in that order.
    wakers: HashMap<Key, (u64, Waker)>,
    clock: u64,
}

impl Crowd {
    fn admit(&self, key: Key, waker: Waker) {
        let members = &mut *self.0.lock();
        members.clock += 1;
        members.wakers.insert(key, (members.clock, waker));
    }
}

impl Wake for Crowd {
    fn wake(self: Arc<Self>) {
        let mut wakers: Vec<_> = mem::take(&mut self.0.lock().wakers).into_values().collect();
        wakers.sort_unstable_by_key(|&(came, _)| came);
        wakers.into_iter().for_each(|(_, waker)| waker.wake());
    }
}

impl State {
    #[inline(always)]
    fn wait(&mut self, kind: Wait, key: Key, cx: &mut Context<'_>) -> Poll<()> {
        budget::poll_op(cx, kind, |cx| {
            let waker =
                inspect::record(cx.waker(), || Some(Subject::Tasks(vec![self.handle.id()])));
            self.enlist(key, waker)
        })
    }

    /// Has `waker` woken at the task's end, unless that has come (rule 2).
    #[inline]
    fn enlist(&mut self, key: Key, waker: &Waker) -> Poll<()> {
        if let Joiners::None = self.joiners {
            self.joiners = Joiners::One(key, waker.clone());
            self.handle.poll_finished(waker)
        } else {
            self.enlist_again(key, waker)
        }
    }

    #[inline(never)]
    fn enlist_again(&mut self, key: Key, waker: &Waker) -> Poll<()> {
        let crowd = match mem::replace(&mut self.joiners, Joiners::None) {
            Joiners::Many(crowd) => crowd,
            Joiners::One(other, first) if other != key => {
                let crowd = Arc::new(Crowd::default());
                crowd.admit(other, first);
                crowd
            }
            _ => return self.enlist(key, waker),
        };
        crowd.admit(key, waker.clone());
        self.joiners = Joiners::Many(Arc::clone(&crowd));
        self.handle.poll_finished(&Waker::from(crowd))
    }

    fn withdraw(&mut self, key: Key) {
        match &self.joiners {
            Joiners::One(only, _) if *only == key => {
                self.joiners = Joiners::None;
                _ = self.handle.poll_finished(Waker::noop());
            }
            Joiners::Many(crowd) => drop(crowd.0.lock().wakers.remove(&key)),
            _ => {}
        }
    }

    #[inline(always)]
    fn take(&mut self) -> Option<Outcome> {
        let Some(result) = self.handle.try_join() else {
            let Joiners::TooLate(error) = self.joiners else { return None };
            return Some(Outcome::failure(error));
        };
        // A cancelled task has no value to take, so every join may as well learn the truth.
        let cancelled = result.as_ref().is_err_and(JoinError::is_cancelled);
        let later = if cancelled { RT_E_CANCELLED.into() } else { Invalid::Joined.into() };
        match mem::replace(&mut self.joiners, Joiners::TooLate(later)) {
            // Rule 3.
            Joiners::Many(crowd) => crowd.wake(),
            Joiners::One(_, waker) => drop(waker),
            Joiners::None | Joiners::TooLate(_) => {}
        }
        Some(Outcome::joined(result))
    }
}

impl Joint {
    #[inline(always)]
    pub(crate) fn new(handle: JoinHandle<Output>, home: Home, kind: Wait) -> Shared<Self> {
        Shared::new(|| Self {
            home,
            kind,
            state: SpinLock::new(State {
                handle,
                joiners: Joiners::None,
                refusal: Refusal::default(),
            }),
        })
    }

    /// The handle, unless an op shares it or its result was taken.
    pub(crate) fn into_handle(this: Shared<Self>) -> Result<JoinHandle<Output>, Shared<Self>> {
        if matches!(this.state.lock().joiners, Joiners::TooLate(_)) {
            return Err(this);
        }
        Ok(this.try_unwrap()?.state.into_inner().handle)
    }

    /// A join that this lets finish needs the lock, so its caller cannot free the block under us.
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
    pub(crate) fn try_join(&self) -> Option<Outcome> {
        self.state.lock().take()
    }

    /// A join that has no future, and so stays enlisted until the task ends.
    #[inline(always)]
    pub(crate) fn poll_join(&self, cx: &mut Context<'_>) -> Poll<Outcome> {
        self.poll_as(cx.waker().data().addr(), cx)
    }

    /// See [`Refusal::renew`].
    pub(crate) fn renew_refusal(&self, cx: &mut TaskContext) -> bool {
        self.state.lock().refusal.renew(cx)
    }

    /// This is `budget::poll_op` with the finished task first, which keeps the outcome in registers.
    #[inline(always)]
    fn poll_as(&self, key: Key, cx: &mut Context<'_>) -> Poll<Outcome> {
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
    pub(crate) fn join(&self) -> Join<'_> {
        Join { joint: self, is_enlisted: Cell::new(false), _pinned: PhantomPinned }
    }
}

/// A join that withdraws if it is dropped.
pub(crate) struct Join<'a> {
    joint: &'a Joint,
    is_enlisted: Cell<bool>,
    /// Its address is its [`Key`].
    _pinned: PhantomPinned,
}

impl Future for Join<'_> {
    type Output = Outcome;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Outcome> {
        let poll = self.joint.poll_as(ptr::from_ref(&*self).addr(), cx);
        self.is_enlisted.set(poll.is_pending());
        poll
    }
}

impl Drop for Join<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_enlisted.get() {
            self.joint.state.lock().withdraw(ptr::from_ref(self).addr());
        }
    }
}
