//! The fiber whose stack this thread is running on, and how a wait suspends it. [`crate::fiber`]
//! creates and resumes fibers.
//!
//! 1. `CURRENT` points to a fiber exactly while that is being resumed, further up this thread.
//! 2. Only the fiber's own function may suspend it. Any other code of the host's that the library
//!    calls on its stack, such as a drop function, runs in [`without_suspending`], since the
//!    library's frames below may hold thread state.
//! 3. A cancelled fiber never suspends, so one resume takes it to its end.
//! 4. That resume may be on another thread (see [`crate::runtime::affinity`]), and a compiled
//!    function may keep the address of a thread-local across a switch of stacks. So once a wait is
//!    cancelled, thread-locals may be used only in a function that is called afterwards and is not
//!    inlined.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::ptr::{self, NonNull};
use std::task::{Context, Poll, Waker};

use corosensei::Yielder;
use rt_task::budget;

use crate::boundary::error::{LATEST, Result, ensure};
use crate::boundary::status::RT_E_CANCELLED;
use crate::runtime::Runtime;

thread_local! {
    static CURRENT: Cell<*const Fiber> = const { Cell::new(ptr::null()) };
}

/// What a fiber's task shares with the code on its stack.
pub(crate) struct Fiber {
    runtime: NonNull<Runtime>,
    pub(crate) name: Option<Box<str>>,
    /// The start and the end of the stack, once there is one.
    stack: Cell<(usize, usize)>,
    /// Null before the function starts, and while other code runs on its stack (rule 2).
    yielder: Cell<*const Yielder<(), ()>>,
    /// The waker of the poll in progress.
    waker: Cell<*const Waker>,
    pub(crate) is_cancelled: Cell<bool>,
}

/// Calls `read` with the fiber whose stack this is, whether or not it may be suspended.
#[inline(always)]
pub(crate) fn with_running<R>(read: impl FnOnce(Option<&Fiber>) -> R) -> R {
    // SAFETY: rule 1, and `read` cannot keep the reference.
    read(unsafe { CURRENT.get().as_ref() })
}

/// The fiber whose function made this call from C. It must not be kept beyond that call.
///
/// All that lies between that call and a switch of stacks is to be inlined. The processor predicts
/// returns from one list of calls, so each frame that spans a switch costs two wrong predictions.
#[derive(Clone, Copy)]
pub(crate) struct CurrentFiber(NonNull<Fiber>);

#[inline(always)]
pub(crate) fn get() -> Option<CurrentFiber> {
    with_running(|fiber| Some(CurrentFiber(fiber.filter(|it| !it.yielder.get().is_null())?.into())))
}

impl Deref for CurrentFiber {
    type Target = Fiber;

    #[inline(always)]
    fn deref(&self) -> &Fiber {
        // SAFETY: the fiber's task is pinned, and is not dropped until its function has returned.
        unsafe { self.0.as_ref() }
    }
}

/// Runs code of the host's that is no part of the current fiber, if there is one (rule 2).
#[inline(always)]
pub(crate) fn without_suspending(run: impl FnOnce()) {
    with_running(|fiber| {
        let hidden = fiber.map(|fiber| (fiber, fiber.yielder.replace(ptr::null())));
        run();
        hidden.into_iter().for_each(|(fiber, yielder)| fiber.yielder.set(yielder));
    });
}

pub(crate) struct Entered<'a> {
    outer: *const Fiber,
    _borrowed: PhantomData<&'a Fiber>,
}

impl Drop for Entered<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        CURRENT.set(self.outer);
    }
}

impl Fiber {
    /// # Safety
    /// It is used only by a task of `runtime`, which the registry keeps until its tasks have ended.
    #[inline]
    pub(crate) unsafe fn new(runtime: &Runtime, name: Option<&str>) -> Self {
        Self {
            runtime: runtime.into(),
            name: name.map(Into::into),
            stack: Cell::new((0, 0)),
            yielder: Cell::new(ptr::null()),
            waker: Cell::new(ptr::null()),
            is_cancelled: Cell::new(false),
        }
    }

    #[inline(always)]
    pub(crate) fn runtime(&self) -> &Runtime {
        // SAFETY: the promise of `new`.
        unsafe { self.runtime.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn stack(&self) -> Range<usize> {
        self.stack.get().0..self.stack.get().1
    }

    #[inline(always)]
    pub(crate) fn set_stack(&self, stack: Range<usize>) {
        self.stack.set((stack.start, stack.end));
    }

    /// Makes this the current fiber until the result is dropped. Its task calls this around each
    /// resume.
    #[inline(always)]
    pub(crate) fn enter<'a>(&'a self, waker: &'a Waker) -> Entered<'a> {
        self.waker.set(waker);
        Entered { outer: CURRENT.replace(self), _borrowed: PhantomData }
    }

    /// Lets the fiber suspend. The first frame of its stack calls this, and `yielder` outlives that
    /// frame.
    #[inline(always)]
    pub(crate) fn begin(&self, yielder: &Yielder<(), ()>) {
        self.yielder.set(yielder);
    }
}

impl CurrentFiber {
    /// Fails from the moment of an abort or a shutdown, even one that came during this poll.
    #[inline(always)]
    fn check(self) -> Result<()> {
        if self.runtime().is_closed() || rt_task::is_aborted() {
            self.is_cancelled.set(true);
        }
        ensure(!self.is_cancelled.get(), RT_E_CANCELLED)
    }

    /// Calls `poll` until it is ready, and suspends in between.
    #[inline(always)]
    pub(crate) fn wait<T>(
        self,
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<Result<T>>,
    ) -> Result<T> {
        let (errno, latest) = (crate::sys::errno(), LATEST.get());
        loop {
            self.check()?;
            // SAFETY: `enter` borrows the waker until the fiber next suspends.
            let waker = unsafe { &*self.waker.get() };
            if let Poll::Ready(result) = poll(&mut Context::from_waker(waker)) {
                // Other fibers may have overwritten the thread's `errno` and latest error
                // meanwhile.
                crate::sys::set_errno(errno);
                LATEST.set(latest);
                return result;
            }
            // SAFETY: `get` has found that the yielder is set, and this is its stack (rule 1).
            let yielder = unsafe { &*self.yielder.get() };
            yielder.suspend(());
        }
    }

    /// What each wait begins with. It costs a unit of the budget even if the wait ends at once, so a
    /// fiber that never has to wait still gives others their turn.
    #[inline(always)]
    pub(crate) fn checkpoint(self) -> Result<()> {
        if budget::is_low() {
            self.wait_for_budget()?;
        }
        budget::spend();
        self.check()
    }

    #[cold]
    fn wait_for_budget(self) -> Result<()> {
        self.wait(|cx| budget::poll_remaining(cx).map(|_| Ok(())))
    }

    #[inline(always)]
    pub(crate) fn yield_now(self) -> Result<()> {
        let mut yielding = std::pin::pin!(rt_task::yield_now());
        self.wait(|cx| yielding.as_mut().poll(cx).map(Ok))
    }
}
