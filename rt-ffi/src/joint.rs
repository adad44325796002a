//! What an `rt_task` points to: a `JoinHandle` that any number of threads and ops can share.
//!
//! 1. `state` belongs to whoever holds the latch. That is one read-modify-write where a mutex has
//!    two, and is never held across the host's code: every waker that C can reach is the library's.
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
use std::task::{Context, Poll, Wake, Waker};

use rt_task::JoinHandle;
use rt_task::budget::{self, Wait};
use rt_task::loom::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use rt_task::loom::atomic::{AtomicBool, AtomicUsize};
use rt_task::loom::{Mutex, UnsafeCell, thread};

use crate::api::status::{RT_E_CANCELLED, RT_E_INVALID, Status};
use crate::body::{Outcome, Output};
use crate::boundary::Result;
use crate::pointer::Owned;
use crate::wait::Home;

/// A handle to a task or a blocking job.
pub(crate) struct Joint {
    refs: AtomicUsize,
    latch: AtomicBool,
    pub(crate) home: Home,
    state: UnsafeCell<State>,
}

// SAFETY: rule 1, and `State` is `Send`.
unsafe impl Sync for Joint {}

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
    /// Has `waker` woken at the task's end, unless that has come (rule 3).
    fn enlist(&mut self, key: Key, waker: &Waker) {
        let crowd = match mem::replace(&mut self.joiners, Joiners::None) {
            Joiners::Many(crowd) => crowd,
            Joiners::One(other, first) if other != key => {
                let crowd = Arc::new(Crowd::default());
                crowd.admit(other, first);
                crowd
            }
            _ => {
                self.joiners = Joiners::One(key, waker.clone());
                _ = self.handle.poll_finished(waker);
                return;
            }
        };
        crowd.admit(key, waker.clone());
        _ = self.handle.poll_finished(&Waker::from(Arc::clone(&crowd)));
        self.joiners = Joiners::Many(crowd);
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

    #[inline]
    fn take(&mut self) -> Option<Outcome> {
        if let Joiners::TooLate(status) = self.joiners {
            return Some(Outcome::failure(status));
        }
        let outcome = Outcome::joined(self.handle.try_join()?);
        // A cancelled task has no value to take, so every join may as well learn the truth.
        let cancelled = outcome.result == Err(RT_E_CANCELLED.into());
        let later = Joiners::TooLate(if cancelled { RT_E_CANCELLED } else { RT_E_INVALID });
        if let Joiners::Many(crowd) = mem::replace(&mut self.joiners, later) {
            // Rule 4.
            crowd.wake();
        }
        Some(outcome)
    }
}

impl Joint {
    #[inline]
    fn with<R>(&self, access: impl FnOnce(&mut State) -> R) -> R {
        struct Unlatch<'a>(&'a AtomicBool);
        impl Drop for Unlatch<'_> {
            #[inline]
            fn drop(&mut self) {
                self.0.store(false, Release);
            }
        }
        while self.latch.compare_exchange(false, true, Acquire, Relaxed).is_err() {
            thread::yield_now();
        }
        let _unlatch = Unlatch(&self.latch);
        // SAFETY: rule 1.
        self.state.with_mut(|state| access(unsafe { &mut *state }))
    }

    /// A join that this lets finish needs the latch, so its caller cannot free the block under us.
    pub(crate) fn abort(&self) {
        self.with(|state| state.handle.abort());
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.with(|state| state.handle.is_finished())
    }

    #[inline]
    pub(crate) fn try_join(&self) -> Option<Outcome> {
        self.with(State::take)
    }

    /// A join that has no future, and so stays enlisted until the task ends.
    #[inline]
    pub(crate) fn poll_join(&self, cx: &mut Context<'_>) -> Poll<Outcome> {
        self.poll_as(cx.waker().data().addr(), cx)
    }

    #[inline]
    fn poll_as(&self, key: Key, cx: &mut Context<'_>) -> Poll<Outcome> {
        budget::poll_op(cx, Wait::Join, |cx| {
            let outcome = self.with(|state| {
                if !state.handle.is_finished() {
                    state.enlist(key, cx.waker());
                }
                state.take()
            });
            outcome.map_or(Poll::Pending, Poll::Ready)
        })
    }

    /// Cancel-safe: the result is taken in the poll that returns it.
    pub(crate) async fn join(&self) -> Outcome {
        struct Place<'a>(Option<&'a Joint>);
        impl Drop for Place<'_> {
            fn drop(&mut self) {
                if let Some(joint) = self.0 {
                    joint.with(|state| state.withdraw(ptr::from_ref(self).addr()));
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

/// Has loom check that every access to the block happens before it is freed.
#[cfg(rt_loom)]
impl Joint {
    fn note_end(&self) {
        self.state.with_mut(|_| ());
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
        let state = UnsafeCell::new(State { handle, joiners: Joiners::None });
        let (refs, latch) = (AtomicUsize::new(1), AtomicBool::new(false));
        Self(Owned::create(Joint { refs, latch, home, state }))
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
        if !self.is_only() || self.with(|state| matches!(state.joiners, Joiners::TooLate(_))) {
            return Err(self);
        }
        // SAFETY: ours is the last reference (rule 2), and is not dropped.
        Ok(unsafe { Owned::destroy(ManuallyDrop::new(self).0) }.state.into_inner().handle)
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
            #[cfg(rt_loom)]
            self.note_end();
            // SAFETY: ours was the last reference (rule 2).
            drop(unsafe { Owned::destroy(self.0) });
        }
    }
}
