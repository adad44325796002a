//! The host's code and data as Rust values: a task's body, and the values that it makes.

use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::task::{Context, Poll};

use rt_task::park::Driving;
use rt_task::{JoinError, inspect};

use crate::api::op::OpResult;
use crate::api::status::*;
use crate::api::task::{DropFn, TaskVtable};
use crate::api::waker::TaskContext;
use crate::boundary::{Error, Result, ensure};
use crate::fiber::current;
use crate::invalid::Invalid;
use crate::pointer::Opaque;
use crate::sanitizer::Side;
use crate::sys::Uncancellable;

/// A pointer that has an owner. It goes to its drop function unless it is released.
pub(crate) struct Value {
    pointer: Opaque,
    drop: DropFn,
}

impl Value {
    pub(crate) const NONE: Self = Self::new(Opaque::NULL, None);

    #[inline]
    pub(crate) const fn new(pointer: Opaque, drop: DropFn) -> Self {
        Self { pointer, drop }
    }

    #[inline]
    pub(crate) fn release(self) -> Opaque {
        std::mem::ManuallyDrop::new(self).pointer
    }
}

impl Drop for Value {
    #[inline]
    fn drop(&mut self) {
        if let Some(drop) = self.drop.filter(|_| !self.pointer.0.is_null()) {
            call_drop(drop, self.pointer);
        }
    }
}

/// Out of line, so that a `Value` whose drop is inlined can stay in registers.
#[inline(never)]
fn call_drop(drop: extern "C" fn(Opaque), pointer: Opaque) {
    let _uncancellable = (!Driving::is_active()).then(Uncancellable::new);
    // Not the host's side, since the drop function of a connection and the like is ours.
    current::outside(|| Side::Library.run(|| drop(pointer)));
}

/// A task's value, as `Err` if the task failed.
pub(crate) type Output = std::result::Result<Value, Value>;

/// How a join or an op ended.
pub(crate) struct Outcome {
    pub(crate) result: Result<()>,
    pub(crate) value: Value,
    pub(crate) size: usize,
}

impl Outcome {
    pub(crate) const OK: Self = Self { result: Ok(()), value: Value::NONE, size: 0 };

    #[inline]
    pub(crate) fn of(value: Value) -> Self {
        Self { result: Ok(()), value, size: 0 }
    }

    #[inline]
    pub(crate) fn failure(error: impl Into<Error>) -> Self {
        Self { result: Err(error.into()), value: Value::NONE, size: 0 }
    }

    #[inline(always)]
    pub(crate) fn joined(result: std::result::Result<Output, JoinError>) -> Self {
        match result {
            Ok(Ok(value)) => Self::of(value),
            Ok(Err(value)) => Self { result: Err(RT_E_FAILED.into()), value, size: 0 },
            Err(error) if error.is_cancelled() => Self::failure(RT_E_CANCELLED),
            // C cannot panic. This is a blocking job for which the OS refused a thread.
            Err(_) => Self::failure(RT_E_FAILED),
        }
    }

    /// Gives the value to C.
    #[inline]
    pub(crate) fn release(self) -> OpResult {
        let (status, os_error) =
            self.result.err().map_or((RT_OK, 0), |it| (it.status(), it.os_error()));
        OpResult { status, os_error, value: self.value.release(), size: self.size }
    }
}

/// A vtable that outlives every task made with it, as `rt.h` asks. Only C makes one.
#[repr(transparent)]
pub(crate) struct Lasting<T: 'static>(Option<&'static T>);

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
    pub(crate) fn new(vtable: Lasting<TaskVtable>, state: Opaque) -> Result<Self> {
        let vtable = vtable.0.ok_or(Invalid::NullVtable)?;
        ensure(vtable.poll.is_some(), Invalid::NullVtable)?;
        Ok(Self { vtable: vtable.into(), state })
    }

    #[inline]
    fn vtable(&self) -> TaskVtable {
        // SAFETY: the promise of `Lasting`.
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
        let status = Side::Host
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
        // `rt.h` says that `poll` is called again once the task is woken, and a dump is no wake.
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

/// Runs the host's code with its waits refused. During shutdown it runs outside any poll, on the
/// thread that must go on to cancel whatever it might wait for.
#[inline]
pub(crate) fn without_waits(run: impl FnOnce()) {
    let _driving = (!Driving::is_active()).then(|| (Uncancellable::new(), Driving::begin()));
    current::outside(|| Side::Host.run(run));
}
