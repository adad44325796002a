//! A task that the host has written as a vtable and a state, as a future.

use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::task::{Context, Poll};

use rt_task::inspect;

use super::context::TaskContext;
use super::no_wait::without_waits;
use super::outcome::Output;
use super::value::{DropFn, Value};
use crate::boundary::error::{Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::Opaque;
use crate::boundary::sanitizer::TsanSide;
use crate::boundary::status::*;

/// What a task does. It must outlive its tasks. Its functions run on any thread, one at a time for
/// each task, and must return: no `longjmp`, `pthread_exit` or exception may leave them.
#[derive(Clone, Copy)]
#[repr(C)]
#[doc(alias = "rt_task_vtable")]
pub struct TaskVtable {
    /// Does what can be done without blocking. It returns `RT_PENDING` to be called again once the
    /// task is woken, `RT_OK` when done, or anything else to fail. `*value` starts as NULL, and is
    /// the task's value if this call ends the task.
    pub poll:
        Option<extern "C" fn(state: Opaque, cx: *mut TaskContext, value: *mut Opaque) -> Status>,
    /// Called exactly once, however the task ends, before any join reports that. It must not block.
    /// May be NULL.
    pub drop_state: DropFn,
    /// Called exactly once on a value that is not NULL and that nobody takes. May be NULL.
    pub drop_value: DropFn,
}

/// A vtable that outlives every task made with it, as `rt.h` asks. Only C makes one.
#[repr(transparent)]
pub(crate) struct StaticRef<T: 'static>(Option<&'static T>);

/// A task's state, with the functions that poll and drop it.
pub(crate) struct Body {
    vtable: NonNull<TaskVtable>,
    state: Opaque,
}

// SAFETY: the vtable is only read, and `rt.h` says that its functions run on any thread.
unsafe impl Send for Body {}

impl Body {
    /// Takes ownership of `state`, unless this fails.
    #[inline]
    pub(crate) fn new(vtable: StaticRef<TaskVtable>, state: Opaque) -> Result<Self> {
        let vtable = vtable.0.ok_or(Invalid::NullVtable)?;
        ensure(vtable.poll.is_some(), Invalid::NullVtable)?;
        Ok(Self { vtable: vtable.into(), state })
    }

    #[inline]
    fn vtable(&self) -> TaskVtable {
        // SAFETY: the promise of `StaticRef`.
        unsafe { self.vtable.read() }
    }

    /// The address of its `poll`.
    #[inline]
    pub(crate) fn function(&self) -> usize {
        self.vtable().poll.map_or(0, |poll| poll as usize)
    }

    #[inline]
    fn step(&mut self, cx: *mut TaskContext) -> Poll<Output> {
        let (vtable, mut value) = (self.vtable(), Opaque::NULL);
        let status = TsanSide::Host
            .run(|| vtable.poll.map_or(RT_E_INVALID, |poll| poll(self.state, cx, &raw mut value)));
        match status {
            RT_PENDING => Poll::Pending,
            RT_OK => Poll::Ready(Ok(Value::new(value, vtable.drop_value))),
            _ => Poll::Ready(Err(Value::new(value, vtable.drop_value))),
        }
    }

    /// Runs the body as a blocking job, which fails if it asks to be polled again.
    pub(crate) fn run(mut self) -> Output {
        match self.step(ptr::null_mut()) {
            Poll::Ready(output) => output,
            Poll::Pending => Err(Value::NONE),
        }
    }
}

impl Future for Body {
    type Output = Output;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Output> {
        // A dump polls a task to learn what it waits for. `rt.h` says that `poll` is called again
        // only once the task is woken, so such a poll must not reach the host.
        if inspect::own_waker(cx.waker()).is_some() {
            return Poll::Pending;
        }
        TaskContext::lend(cx, |cx| self.step(cx))
    }
}

impl Drop for Body {
    #[inline]
    fn drop(&mut self) {
        if let Some(drop_state) = self.vtable().drop_state {
            without_waits(|| drop_state(self.state));
        }
    }
}
