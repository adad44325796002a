//! A value that the first task to need it computes.

use std::convert::Infallible;
use std::{fmt, mem};

use rt_task::loom::const_fn;

use super::cell_basics;
use super::slot::OnceSlot;
use crate::fmt_macros::error_messages;
use crate::permits::{Call, Grant, Permits, TryAcquireError};

/// A value that is set once, by an async function if need be, and then shared.
///
/// ```
/// static ANSWER: rt_sync::OnceCell<u32> = rt_sync::OnceCell::const_new();
///
/// # futures::executor::block_on(async {
/// assert_eq!(*ANSWER.get_or_init(|| async { 42 }).await, 42);
/// assert_eq!(*ANSWER.get_or_init(|| async { 7 }).await, 42);
/// # });
/// ```
pub struct OnceCell<T> {
    slot: OnceSlot<T>,
    /// One permit, the right to fill the slot, while the slot is empty. Filling it closes this.
    init_permit: Permits,
}

cell_basics!(OnceCell);

impl<T> OnceCell<T> {
    const_fn! {
        fn from_slot(slot: OnceSlot<T>) -> Self {
            Self { slot, init_permit: Permits::new(1) }
        }
    }

    /// Sets the value, unless the cell has one or a task is computing one.
    pub fn set(&self, value: T) -> Result<(), SetError<T>> {
        if self.initialized() {
            return Err(SetError::AlreadyInitializedError(value));
        }
        match Grant::try_take(&self.init_permit, 1, None) {
            Ok(init_permit) => _ = self.fill(init_permit, value),
            Err(TryAcquireError::Closed) => return Err(SetError::AlreadyInitializedError(value)),
            Err(TryAcquireError::NoPermits) => return Err(SetError::InitializingError(value)),
        }
        Ok(())
    }

    /// Gives the value, running `f` for it if the cell is empty.
    ///
    /// One task at a time runs its `f`, while the others wait. An `f` that waits for its own cell
    /// deadlocks.
    ///
    /// # Cancel safety
    /// Cancel-safe if the future of `f` is. If that is dropped or panics, the cell stays empty and
    /// the next waiting task runs its own `f`.
    pub async fn get_or_init<F, Fut>(&self, f: F) -> &T
    where
        F: FnOnce() -> Fut,
        Fut: Future<Output = T>,
    {
        if let Some(value) = self.get() {
            return value;
        }
        let Ok(value) = self.get_or_try_init(|| async { Ok::<_, Infallible>(f().await) }).await;
        value
    }

    /// [`get_or_init`](Self::get_or_init), for an `f` that can fail. An error goes to this caller
    /// alone, and the next waiting task runs its own `f`. Cancel-safe if the future of `f` is.
    pub async fn get_or_try_init<E, F, Fut>(&self, f: F) -> Result<&T, E>
    where
        F: FnOnce() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        if let Some(value) = self.get() {
            return Ok(value);
        }
        let init_permit = Grant::take(&self.init_permit, 1, (Call::Acquire, None), |it| it);
        let Some(init_permit) = init_permit.await else {
            return Ok(self.get().expect("the slot is filled before its permit is closed"));
        };
        let value = f().await?;
        Ok(self.fill(init_permit, value))
    }

    /// Takes the value out, if there is one, and leaves the cell ready to be set again.
    pub fn take(&mut self) -> Option<T> {
        mem::take(self).into_inner()
    }

    /// Callers take the `init_permit` only after they have seen the slot empty.
    fn fill(&self, mut init_permit: Grant<&Permits>, value: T) -> &T {
        init_permit.disarm();
        // SAFETY: the slot was made empty, and the only permit to fill it never goes back.
        let value = unsafe { self.slot.fill(value) };
        self.init_permit.close();
        value
    }
}

/// Why [`OnceCell::set`] failed, with the value that was refused.
#[derive(Debug, PartialEq, Eq)]
pub enum SetError<T> {
    /// The cell already has a value.
    AlreadyInitializedError(T),
    /// Another task is computing the value.
    InitializingError(T),
}

impl<T> SetError<T> {
    /// Whether this is [`AlreadyInitializedError`](Self::AlreadyInitializedError).
    pub fn is_already_init_err(&self) -> bool {
        matches!(self, Self::AlreadyInitializedError(_))
    }

    /// Whether this is [`InitializingError`](Self::InitializingError).
    pub fn is_initializing_err(&self) -> bool {
        matches!(self, Self::InitializingError(_))
    }
}

error_messages!(SetError<T: fmt::Debug> {
    Self::AlreadyInitializedError(_) => "the cell already has a value",
    Self::InitializingError(_) => "another task is initializing the cell",
});
