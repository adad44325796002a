//! Values that follow a future from thread to thread.
//!
//! A value stays inside its [`TaskLocalFuture`]. For the length of each poll, a thread-local slot
//! points at it. So a poll costs the same whatever the value's size, and the slot, having no
//! destructor, still works while its thread exits.
//!
//! The one rule: a slot's pointer is set only by [`LocalKey::lend`], from a reference that outlives
//! that call, and the previous pointer is back before the call returns or unwinds.

use std::cell::Cell;
use std::error::Error;
use std::marker::PhantomPinned;
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{Context, Poll};
use std::{fmt, thread};

/// Declares keys for task-local values, each a `static` [`LocalKey`].
///
/// A key has no initial value: it has one inside [`LocalKey::scope`] and [`LocalKey::sync_scope`].
///
/// ```
/// rt_task::task_local! {
///     /// The request being served.
///     pub static REQUEST: u64;
///     static USER: String;
/// }
///
/// futures::executor::block_on(REQUEST.scope(7, async {
///     assert_eq!(REQUEST.get(), 7);
///     assert!(USER.try_get().is_err());
/// }));
/// ```
#[macro_export]
macro_rules! task_local {
    ($($(#[$attribute:meta])* $visibility:vis static $name:ident: $type:ty);* $(;)?) => {$(
        $(#[$attribute])*
        $visibility static $name: $crate::LocalKey<$type> = {
            ::std::thread_local! {
                static __SLOT: $crate::TaskLocalSlot<$type> =
                    const { $crate::TaskLocalSlot::empty() };
            }
            $crate::LocalKey::new(__SLOT)
        };
    )*};
}

/// One thread's view of one key.
#[doc(hidden)]
#[derive(Debug)]
pub struct Slot<T> {
    value: Cell<Option<NonNull<T>>>,
    /// Whether a call to `with` is in progress.
    reading: Cell<bool>,
}

impl<T> Slot<T> {
    pub const fn empty() -> Self {
        Self { value: Cell::new(None), reading: Cell::new(false) }
    }
}

/// Gives a cell a new content until it is dropped.
struct Override<'a, T: Copy> {
    cell: &'a Cell<T>,
    previous: T,
}

impl<'a, T: Copy> Override<'a, T> {
    fn new(cell: &'a Cell<T>, content: T) -> Self {
        Self { cell, previous: cell.replace(content) }
    }
}

impl<T: Copy> Drop for Override<'_, T> {
    fn drop(&mut self) {
        self.cell.set(self.previous);
    }
}

/// A key for a task-local value, declared by [`task_local!`](crate::task_local!).
///
/// The value belongs to a scope. Scopes nest, and the innermost wins. A task spawned inside a scope
/// does not inherit its value.
pub struct LocalKey<T: 'static> {
    slot: thread::LocalKey<Slot<T>>,
}

impl<T: 'static> LocalKey<T> {
    #[doc(hidden)]
    pub const fn new(slot: thread::LocalKey<Slot<T>>) -> Self {
        Self { slot }
    }

    /// Wraps `f` so that the key has `value` whenever `f` is polled, and when it is dropped.
    ///
    /// The result is as cancel-safe as `f`.
    ///
    /// # Panics
    ///
    /// The result panics if it is polled inside [`with`](Self::with) or
    /// [`try_with`](Self::try_with) on this key.
    pub fn scope<F: Future>(&'static self, value: T, f: F) -> TaskLocalFuture<T, F> {
        TaskLocalFuture { key: self, value: Some(value), future: Some(f), pinned: PhantomPinned }
    }

    /// Calls `f` while the key has `value`.
    ///
    /// # Panics
    ///
    /// Inside [`with`](Self::with) or [`try_with`](Self::try_with) on this key.
    #[track_caller]
    pub fn sync_scope<F: FnOnce() -> R, R>(&'static self, value: T, f: F) -> R {
        self.refuse_while_reading();
        self.lend(Some(&value), f)
    }

    /// Calls `f` with the key's value.
    ///
    /// # Panics
    ///
    /// Outside any scope of this key.
    #[track_caller]
    pub fn with<F: FnOnce(&T) -> R, R>(&'static self, f: F) -> R {
        match self.try_with(f) {
            Ok(result) => result,
            Err(error) => panic!("{error}: set it with `scope` or `sync_scope`, or use `try_with`"),
        }
    }

    /// Calls `f` with the key's value, or fails outside any scope of this key.
    pub fn try_with<F: FnOnce(&T) -> R, R>(&'static self, f: F) -> Result<R, AccessError> {
        self.slot.with(|slot| {
            let value = slot.value.get().ok_or(AccessError)?;
            let _reading = Override::new(&slot.reading, true);
            // SAFETY: by the module's rule, the `lend` that set this pointer is further up this
            // thread's stack and holds a shared reference to the value. `f` cannot keep ours.
            Ok(f(unsafe { value.as_ref() }))
        })
    }

    fn lend<R>(&'static self, value: Option<&T>, f: impl FnOnce() -> R) -> R {
        self.slot.with(|slot| {
            let _value = Override::new(&slot.value, value.map(NonNull::from));
            let _reading = Override::new(&slot.reading, false);
            f()
        })
    }

    /// Keeps the key from changing its value under a caller of `with`.
    #[track_caller]
    fn refuse_while_reading(&'static self) {
        assert!(
            !self.slot.with(|slot| slot.reading.get()),
            "a task-local scope was entered inside `with` on the same key: take the value out first"
        );
    }
}

impl<T: Clone + 'static> LocalKey<T> {
    /// A clone of the key's value.
    ///
    /// # Panics
    ///
    /// Outside any scope of this key.
    #[track_caller]
    pub fn get(&'static self) -> T {
        self.with(T::clone)
    }

    /// A clone of the key's value, or an error outside any scope of this key.
    pub fn try_get(&'static self) -> Result<T, AccessError> {
        self.try_with(T::clone)
    }
}

impl<T: 'static> fmt::Debug for LocalKey<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalKey").finish_non_exhaustive()
    }
}

pin_project_lite::pin_project! {
    /// A future that runs with a task-local value, from [`LocalKey::scope`].
    pub struct TaskLocalFuture<T, F>
    where
        T: 'static,
    {
        key: &'static LocalKey<T>,
        value: Option<T>,
        #[pin]
        future: Option<F>,
        #[pin]
        pinned: PhantomPinned,
    }

    impl<T: 'static, F> PinnedDrop for TaskLocalFuture<T, F> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            if this.future.is_some() {
                this.key.lend(this.value.as_ref(), || this.future.set(None));
            }
        }
    }
}

impl<T: 'static, F> TaskLocalFuture<T, F> {
    /// Takes the value, or gives `None` if it has been taken.
    ///
    /// If the future is not done, it finds the key without a value from now on.
    pub fn take_value(self: Pin<&mut Self>) -> Option<T> {
        self.project().value.take()
    }
}

impl<T: 'static, F: Future> Future for TaskLocalFuture<T, F> {
    type Output = F::Output;

    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        this.key.refuse_while_reading();
        let polled = this.key.lend(this.value.as_ref(), || {
            let poll = this.future.as_mut().as_pin_mut()?.poll(cx);
            if poll.is_ready() {
                this.future.set(None);
            }
            Some(poll)
        });
        polled.expect("a `TaskLocalFuture` was polled after it was done")
    }
}

impl<T: fmt::Debug + 'static, F> fmt::Debug for TaskLocalFuture<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value: &dyn fmt::Debug = match &self.value {
            Some(value) => value,
            None => &format_args!("<taken>"),
        };
        f.debug_struct("TaskLocalFuture").field("value", value).finish()
    }
}

/// The error of reading a task-local outside any of its scopes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AccessError;

impl fmt::Display for AccessError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("task-local value not set")
    }
}

impl Error for AccessError {}
