//! What an `rt_task` points to: a `JoinHandle` that any number of threads and ops can share.
//!
//! 1. The latch is never held across the host's code: every waker that C can reach is the library's.
//! 2. The host's pointer and each [`TaskRef`] count one reference. The last frees the block.
//! 3. The task's cell has room for one waker. A lone joiner's goes there. A second joiner replaces
//!    it with a [`Crowd`] that holds both, and each joiner enters the crowd before it looks at the
//!    task, so the end of the task either is seen or finds it there.
//! 4. A task that ends while its waker is being replaced wakes nobody. Whoever replaced it then
//!    takes the result, and so it is the taker that finally wakes the crowd.

use std::collections::HashMap;
use std::future::poll_fn;
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::pin::pin;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker, ready};

use rt_task::budget::{self, Wait};
use rt_task::latch::SpinLatch;
use rt_task::loom::Mutex;
use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use rt_task::{Id, JoinError, JoinHandle};

use crate::api::status::{RT_E_CANCELLED, RT_E_INVALID, Status};
use crate::body::{Outcome, Output};
use crate::boundary::Result;
use crate::pointer::Owned;
use crate::wait::Home;

/// A handle to a task or a blocking job.
pub(crate) struct Joint {
    refs: AtomicUsize,
    pub(crate) home: Home,
    state: SpinLatch<State>,
}

struct State {
    handle: JoinHandle<Output>,
    joiners: Joiners,
}

/// Tells joiners apart: the address of a future, or for a bare poll that of its task.
type Key = usize;

enum Joiners {
    None,
    One(Key, Waker),
    Many(Arc<Crowd>),
    /// The result was taken, and this is what later joins give.
    TooLate(Status),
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
    #[inline(never)]
    fn wait(&mut self, key: Key, cx: &mut Context<'_>) -> Poll<()> {
        budget::poll_op(cx, Wait::Join, |cx| self.enlist(key, cx.waker()))
    }

    /// Has `waker` woken at the task's end, unless that has come (rule 3).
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
            let Joiners::TooLate(status) = self.joiners else { return None };
            return Some(Outcome::failure(status));
        };
        // A cancelled task has no value to take, so every join may as well learn the truth.
        let cancelled = result.as_ref().is_err_and(JoinError::is_cancelled);
        let later = Joiners::TooLate(if cancelled { RT_E_CANCELLED } else { RT_E_INVALID });
        match mem::replace(&mut self.joiners, later) {
            // Rule 4.
            Joiners::Many(crowd) => crowd.wake(),
            Joiners::One(_, waker) => drop(waker),
            Joiners::None | Joiners::TooLate(_) => {}
        }
        Some(Outcome::joined(result))
    }
}

impl Joint {
    /// A join that this lets finish needs the latch, so its caller cannot free the block under us.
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

    /// This is `budget::poll_op` with the finished task first, which keeps the outcome in registers.
    #[inline(always)]
    fn poll_as(&self, key: Key, cx: &mut Context<'_>) -> Poll<Outcome> {
        ready!(budget::poll_remaining(cx));
        let mut state = self.state.lock();
        if state.handle.is_finished() {
            budget::spend();
        } else {
            ready!(state.wait(key, cx));
        }
        state.take().map_or(Poll::Pending, Poll::Ready)
    }

    /// Cancel-safe: the result is taken in the poll that returns it.
    pub(crate) async fn join(&self) -> Outcome {
        struct Place<'a>(Option<&'a Joint>);
        impl Drop for Place<'_> {
            fn drop(&mut self) {
                if let Some(joint) = self.0 {
                    joint.state.lock().withdraw(ptr::from_ref(self).addr());
                }
            }
        }
        let mut place = pin!(Place(Some(self)));
        let key = ptr::from_ref(&*place).addr();
        let outcome = poll_fn(|cx| self.poll_as(key, cx)).await;
        place.0 = None;
        outcome
    }
}

/// Has loom check that every other reference was given up before the block is freed.
#[cfg(rt_loom)]
impl Drop for Joint {
    fn drop(&mut self) {
        self.refs.with_mut(|_| ());
    }
}

/// One reference to a [`Joint`]. Unlike an `Arc`, the only one is dropped with no atomic write.
pub(crate) struct TaskRef(NonNull<Joint>);

// SAFETY: it stands for an `Arc<Joint>`, and `Joint` is `Send` and `Sync`.
unsafe impl Send for TaskRef {}
// SAFETY: as for `Send`.
unsafe impl Sync for TaskRef {}

impl TaskRef {
    #[inline]
    pub(crate) fn new(handle: JoinHandle<Output>, home: Home) -> Self {
        Self(Owned::create(|| Joint {
            refs: AtomicUsize::new(1),
            home,
            state: SpinLatch::new(State { handle, joiners: Joiners::None }),
        }))
    }

    #[inline]
    pub(crate) fn into_raw(self) -> *mut Joint {
        ManuallyDrop::new(self).0.as_ptr()
    }

    /// The host's reference. Only a call that `rt.h` says ends the handle may drop it.
    #[inline]
    pub(crate) fn of(task: &Owned<Joint>) -> Result<ManuallyDrop<Self>> {
        Ok(ManuallyDrop::new(Self(task.raw()?)))
    }

    #[inline]
    fn is_only(&self) -> bool {
        self.refs.load(Acquire) == 1
    }

    /// The handle, unless an op shares it or its result was taken.
    pub(crate) fn into_handle(self) -> std::result::Result<JoinHandle<Output>, Self> {
        if !self.is_only() || matches!(self.state.lock().joiners, Joiners::TooLate(_)) {
            return Err(self);
        }
        let block = ManuallyDrop::new(self).0;
        // SAFETY: ours is the last reference (rule 2). Of the fields only the state has anything to
        // drop, and that is moved out before the block is freed as plain memory.
        unsafe {
            let state = ptr::read(&*block.as_ref().state.lock());
            Owned::destroy(block.cast::<ManuallyDrop<Joint>>());
            Ok(state.handle)
        }
    }
}

impl Deref for TaskRef {
    type Target = Joint;

    #[inline]
    fn deref(&self) -> &Joint {
        // SAFETY: rule 2.
        unsafe { self.0.as_ref() }
    }
}

impl Clone for TaskRef {
    fn clone(&self) -> Self {
        // Each reference is in an allocation of its own, so the count cannot overflow.
        self.refs.fetch_add(1, Relaxed);
        Self(self.0)
    }
}

impl Drop for TaskRef {
    #[inline]
    fn drop(&mut self) {
        if self.is_only() || self.refs.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: ours was the last reference (rule 2).
            unsafe { Owned::destroy(self.0) };
        }
    }
}
