//! The handles to a task. Safety comments cite the rules in [`super::cell`].

use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use super::cell::{Header, Raw};
use super::state::{Completed, Progress};
use super::{JoinError, current, waker};
use crate::base::contained::contain;
use crate::base::list::List;
use crate::info::Id;
use crate::poll::budget;
use crate::poll::inspect::{self, Subject};

/// Awaits a task's result, and can abort the task.
///
/// Dropping the handle detaches the task, which runs on. That includes passing the handle by value
/// to `timeout` or `select!`: pass `&mut handle` to keep it. Awaiting `&mut handle` is cancel-safe.
///
/// When the handle resolves, the task's future has been dropped.
pub struct JoinHandle<T> {
    raw: Raw,
    output: PhantomData<T>,
}

// SAFETY: the handle moves a `T` to its own thread, and touches nothing else of the future's.
unsafe impl<T: Send> Send for JoinHandle<T> {}
// SAFETY: a shared handle touches only the state word and the scheduler, which is `Sync`.
unsafe impl<T: Send> Sync for JoinHandle<T> {}
impl<T> Unpin for JoinHandle<T> {}
impl<T> UnwindSafe for JoinHandle<T> {}
impl<T> RefUnwindSafe for JoinHandle<T> {}

impl<T> JoinHandle<T> {
    /// # Safety
    /// The cell counts this handle, and its output is a `T`.
    #[inline]
    pub(crate) unsafe fn new(raw: Raw) -> Self {
        Self { raw, output: PhantomData }
    }

    /// Cancels the task: its future is dropped in place of its next poll.
    ///
    /// A poll in progress is not interrupted, and a task that finishes first keeps its result. A
    /// blocking job can be aborted only until it starts. Await the handle to know that it is over.
    #[inline]
    pub fn abort(&self) {
        abort(self.raw);
    }

    /// Whether the task has ended, so that awaiting the handle would not wait.
    #[inline]
    pub fn is_finished(&self) -> bool {
        is_finished(self.raw)
    }

    /// A handle that can only abort the task.
    #[inline]
    #[must_use = "an abort handle does nothing unless `abort` is called"]
    pub fn abort_handle(&self) -> AbortHandle {
        AbortHandle::new(self.raw)
    }

    /// The task's id.
    #[inline]
    pub fn id(&self) -> Id {
        self.raw.header().id
    }

    /// Has `waker` woken when the task ends, or returns `Ready` if it has. This takes no result and
    /// spends no budget, for code that watches many tasks.
    #[inline]
    pub fn poll_finished(&mut self, waker: &Waker) -> Poll<()> {
        match self.raw.header().state.progress() {
            Progress::Complete => Poll::Ready(()),
            // SAFETY: we are the handle, borrowed exclusively, and have just seen the state.
            progress => match unsafe { register(self.raw, progress, waker) } {
                Ok(()) => Poll::Pending,
                Err(Completed) => Poll::Ready(()),
            },
        }
    }

    /// Takes the result of a task that has ended, spending no budget. It is `None` before the end,
    /// and after the result was taken.
    #[inline]
    pub fn try_join(&mut self) -> Option<Result<T, JoinError>> {
        // SAFETY: once the task is complete the handle owns the outcome (rule 4).
        self.is_finished().then(|| unsafe { self.raw.take_outcome() })?
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let wait = self.raw.header().kind().wait();
        ready!(budget::poll_op(cx, wait, |cx| self.poll_finished(cx.waker())));
        // SAFETY: the task is complete, so the handle owns the outcome (rule 4).
        Poll::Ready(
            unsafe { self.raw.take_outcome() }.expect("`JoinHandle` polled after it resolved"),
        )
    }
}

/// # Safety
/// The caller is the handle, and `progress` is what it has just seen.
unsafe fn register(raw: Raw, progress: Progress, waker: &Waker) -> Result<(), Completed> {
    let header = raw.header();
    let waker = inspect::record(waker, || Some(Subject::Tasks(vec![header.id])));
    // SAFETY: rule 5. The comparison reads only the stored waker's two pointers, which nobody
    // writes while `JOINER` is set, even once the task has taken the waker.
    unsafe {
        if let Progress::RunningWithJoiner = progress {
            if header.joiner.with(|slot| (*slot).assume_init_ref().will_wake(waker)) {
                return Ok(());
            }
            withdraw(header)?;
        }
        let waker = waker.clone();
        header.joiner.with_mut(|slot| (*slot).write(waker));
        header.state.offer_joiner().inspect_err(|_| drop_joiner(header))
    }
}

/// # Safety
/// The caller is the handle, and has set `JOINER`.
unsafe fn withdraw(header: &Header) -> Result<(), Completed> {
    // SAFETY: clearing `JOINER` first makes the waker ours again (rule 5).
    header.state.withdraw_joiner().map(|()| unsafe { drop_joiner(header) })
}

/// # Safety
/// The caller owns the waker in `joiner`.
unsafe fn drop_joiner(header: &Header) {
    // SAFETY: the caller's promise.
    drop(header.joiner.with(|slot| unsafe { (*slot).assume_init_read() }));
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: we are the handle, and are not used again.
        unsafe {
            match self.raw.header().state.progress() {
                Progress::Complete => discard(self.raw),
                progress => detach(self.raw, progress),
            }
        }
    }
}

/// # Safety
/// The caller is the handle, which it gives up, and `progress` is what it has just seen.
unsafe fn detach(raw: Raw, progress: Progress) {
    let header = raw.header();
    if matches!(progress, Progress::RunningWithJoiner) && header.state.withdraw_joiner().is_ok() {
        // SAFETY: clearing `JOINER` first makes the waker ours again (rule 5). An unwind may be
        // what drops the handle, so a panic must not get out.
        contain(|| unsafe { drop_joiner(header) });
    }
    if header.state.detach().is_err() {
        // SAFETY: the task completed first, so the outcome and the reference are still ours.
        unsafe { discard(raw) };
    }
}

/// Gives up the handle of a complete task.
///
/// # Safety
/// The caller is that handle.
#[inline]
unsafe fn discard(raw: Raw) {
    // SAFETY: the handle owns the outcome (rule 4) and one reference.
    unsafe {
        if raw.outcome_needs_drop() {
            discard_with_outcome(raw);
        } else {
            raw.free_if(raw.header().state.release_likely_last());
        }
    }
}

/// How deep outputs that own handles are dropped by recursion. Deeper ones wait their turn in
/// `DEFERRED`, so that a chain of any length needs a fixed amount of stack.
const MAX_DEPTH: u32 = 16;

crate::loom::thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    static DEFERRED: ManuallyDrop<RefCell<List<Header>>> =
        const { ManuallyDrop::new(RefCell::new(List::new())) };
}

/// # Safety
/// As for `discard`.
unsafe fn discard_with_outcome(raw: Raw) {
    let depth = DEPTH.with(Cell::get);
    if depth > MAX_DEPTH {
        // SAFETY: a complete task's links are the handle's (rule 6), whose reference the list takes.
        return DEFERRED.with(|list| unsafe { list.borrow_mut().push_back(raw.0) });
    }
    DEPTH.with(|cell| cell.set(depth + 1));
    let mut next = Some(raw);
    while let Some(raw) = next {
        // SAFETY: the caller's promise, or that of the call that deferred this cell on this thread.
        unsafe {
            raw.drop_outcome();
            raw.free_if(raw.header().state.release_likely_last());
        }
        next = DEFERRED.with(|list| list.borrow_mut().pop_front()).map(Raw);
    }
    DEPTH.with(|cell| cell.set(depth));
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").field("id", &self.id()).finish()
    }
}

#[inline]
fn abort(raw: Raw) {
    // SAFETY: the transition is of this cell, and keeps the caller's reference.
    unsafe { waker::follow(raw, raw.header().state.abort()) }
}

#[inline]
fn is_finished(raw: Raw) -> bool {
    matches!(raw.header().state.progress(), Progress::Complete)
}

/// Aborts a task, without the right to its result. Dropping it does nothing to the task.
pub struct AbortHandle(pub(crate) Raw);

// SAFETY: it touches only the state word and the scheduler, and frees only plain memory (rule 4).
unsafe impl Send for AbortHandle {}
// SAFETY: as for `Send`.
unsafe impl Sync for AbortHandle {}
impl Unpin for AbortHandle {}
impl UnwindSafe for AbortHandle {}
impl RefUnwindSafe for AbortHandle {}

impl AbortHandle {
    #[inline]
    pub(crate) fn new(raw: Raw) -> Self {
        raw.header().state.retain(1);
        Self(raw)
    }

    /// A handle to the task that is being polled, or `None` outside a poll.
    #[inline]
    pub fn current() -> Option<Self> {
        current::polled_task().map(Self::new)
    }

    /// Cancels the task, as [`JoinHandle::abort`] does.
    #[inline]
    pub fn abort(&self) {
        abort(self.0);
    }

    /// Whether the task has ended.
    #[inline]
    pub fn is_finished(&self) -> bool {
        is_finished(self.0)
    }

    /// The task's id.
    #[inline]
    pub fn id(&self) -> Id {
        self.0.header().id
    }
}

impl Clone for AbortHandle {
    fn clone(&self) -> Self {
        Self::new(self.0)
    }
}

impl Drop for AbortHandle {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: our reference is given up exactly once.
        unsafe { self.0.free_if(self.0.header().state.release()) }
    }
}

impl fmt::Debug for AbortHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortHandle").field("id", &self.id()).finish()
    }
}
