//! The task that runs a fiber.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::marker::PhantomPinned;
use std::pin::Pin;
use std::ptr;
use std::task::{Context, Poll, Waker, ready};

use corosensei::Coroutine;
use rt_core::driver;
use rt_task::{AbortHandle, Id};

use super::stack::{FiberStack, GUARD};
use super::switch::{self, SavedState};
use super::thread;
use crate::boundary::error::{Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::Opaque;
use crate::boundary::sanitizer::TsanSide;
use crate::host::current_fiber::Fiber;
use crate::host::no_wait::without_waits;
use crate::host::outcome::Output;
use crate::host::value::{DropFn, Value};
use crate::runtime::Runtime;

const DEFAULT_STACK: usize = 256 << 10;
const MAX_STACK: usize = 1 << 30;

pub(crate) struct FiberTask {
    fiber: Fiber,
    function: (extern "C" fn(Opaque) -> Opaque, Opaque),
    /// `None` once the function has started, and so owns its argument.
    drop_arg: Cell<DropFn>,
    stack_size: usize,
    /// `Some` from the function's start until its return.
    started: RefCell<Option<StartedFiber>>,
    stack: Cell<Option<FiberStack>>,
    /// The task's id, once it is in the [`Affinity`](crate::runtime::affinity::Affinity) of a current-thread runtime.
    bound: Cell<Option<Id>>,
    /// The stack points to `fiber`.
    _pinned: PhantomPinned,
}

struct StartedFiber {
    coroutine: switch::Coroutine,
    saved: SavedState,
}

// SAFETY: a fiber that has not started is plain data. A started one is pinned to its thread; for
// the one exception, see `runtime::affinity`. The library's frames on its stack may move: they hold
// a wait's future, and no state of the thread's (rule 2 of `host::current_fiber`).
unsafe impl Send for FiberTask {}

impl FiberTask {
    /// Does all that can fail before a spawn, and gives the size of the stack. A `wanted` of 0 is
    /// the default.
    #[inline(always)]
    pub(crate) fn prepare(wanted: usize) -> Result<usize> {
        ensure(wanted <= MAX_STACK, Invalid::FiberStack)?;
        thread::prepare_process()?;
        Ok(if wanted == 0 { DEFAULT_STACK } else { wanted.next_multiple_of(GUARD) })
    }

    /// # Safety
    /// It is spawned on `runtime`, or else never polled. `stack_size` is from [`Self::prepare`].
    #[inline(always)]
    pub(crate) unsafe fn new(
        runtime: &Runtime,
        name: Option<&str>,
        stack_size: usize,
        function: (extern "C" fn(Opaque) -> Opaque, Opaque),
        drop_arg: DropFn,
    ) -> Self {
        Self {
            // SAFETY: the caller's promise.
            fiber: unsafe { Fiber::new(runtime, name) },
            function,
            drop_arg: Cell::new(drop_arg),
            stack_size,
            started: RefCell::new(None),
            stack: Cell::new(None),
            bound: Cell::new(None),
            _pinned: PhantomPinned,
        }
    }

    #[inline(always)]
    pub(crate) fn disown_arg(&self) {
        self.drop_arg.set(None);
    }

    #[inline(always)]
    fn start(&self, stack: FiberStack) -> StartedFiber {
        self.disown_arg();
        let (fiber, (function, arg)) = (ptr::from_ref(&self.fiber), self.function);
        self.fiber.set_stack(stack.usable());
        // SAFETY: `resume` keeps the stack until the function has returned.
        let bounds = unsafe { stack.bounds() };
        self.stack.set(Some(stack));
        let coroutine = Coroutine::with_stack(bounds, move |yielder, ()| {
            // SAFETY: the task is pinned, and its drop waits for this to return.
            unsafe { &*fiber }.begin(yielder);
            function(arg)
        });
        StartedFiber { coroutine, saved: SavedState::default() }
    }

    /// Runs a started fiber until it suspends, or gives what it returned.
    #[inline(always)]
    fn resume(&self, started: &mut Option<StartedFiber>, waker: &Waker) -> Option<Opaque> {
        let (StartedFiber { coroutine, saved }, fiber) = (started.as_mut()?, &self.fiber);
        let entered = fiber.enter(waker);
        let returned = saved.resume(coroutine, fiber.stack());
        drop(entered);
        let value = returned?;
        *started = None;
        thread::put_stack(self.stack.take()?, fiber.runtime());
        Some(value)
    }

    /// Takes a started fiber to its end, with its waits failing.
    #[inline(never)]
    fn cancel(&self, started: &mut Option<StartedFiber>) {
        self.fiber.is_cancelled.set(true);
        without_waits(|| _ = TsanSide::Library.run(|| self.resume(started, Waker::noop())));
    }

    /// For a fiber of a current-thread runtime that has suspended for the first time.
    #[inline(never)]
    fn bind(&self, started: &mut Option<StartedFiber>) {
        let runtime = self.fiber.runtime();
        self.bound.set(runtime.affinity.bind(runtime));
        if self.bound.get().is_none() {
            self.cancel(started);
        }
    }
}

impl Future for FiberTask {
    type Output = Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Output> {
        let this = self.into_ref().get_ref();
        let started = &mut *this.started.borrow_mut();
        // An `rt_runtime_tick` can get here if another thread bound the runtime just after the tick
        // checked.
        if this.fiber.runtime().affinity.is_elsewhere() {
            return left_to_another_thread(cx);
        }
        if started.is_none() {
            if this.fiber.runtime().is_closed() {
                return cancelled();
            }
            ready!(driver::pin_to_worker(cx));
            match thread::take_stack(this.stack_size) {
                Ok(Some(stack)) => *started = Some(this.start(stack)),
                Ok(None) => return left_to_another_thread(cx),
                Err(error) => return Poll::Ready(refused(&error)),
            }
        }
        let returned = this.resume(started, cx.waker());
        if returned.is_none()
            && this.bound.get().is_none()
            && this.fiber.runtime().is_current_thread()
        {
            this.bind(started);
        }
        if this.fiber.is_cancelled.get() {
            return cancelled();
        }
        returned.map_or(Poll::Pending, |value| Poll::Ready(Ok(Value::new(value, None))))
    }
}

/// Has the task dropped in place of its next poll, so that its join reports the cancellation.
#[cold]
fn cancelled() -> Poll<Output> {
    AbortHandle::current().expect("this is a task").abort();
    Poll::Pending
}

#[cold]
fn left_to_another_thread(cx: &Context<'_>) -> Poll<Output> {
    cx.waker().wake_by_ref();
    Poll::Pending
}

/// A detached fiber has no other way to say that it never ran.
#[cold]
fn refused(error: &io::Error) -> Output {
    _ = writeln!(
        io::stderr(),
        "rt: a fiber failed, as the system refused it a stack: {error}. See vm.max_map_count, and \
         the limit on address space"
    );
    Err(Value::NONE)
}

impl Drop for FiberTask {
    #[inline]
    fn drop(&mut self) {
        let started = &mut *self.started.borrow_mut();
        if started.is_some() {
            self.cancel(started);
        }
        if let Some(drop_arg) = self.drop_arg.get() {
            without_waits(|| drop_arg(self.function.1));
        }
        if let Some(task) = self.bound.get() {
            self.fiber.runtime().affinity.unbind(self.fiber.runtime(), task);
        }
    }
}
