//! A value that tasks can wait for.

use std::fmt;

use rt_task::loom::const_fn;

use super::cell_basics;
use super::slot::OnceSlot;
use crate::fmt_macros::error_messages;
use crate::wait_list::{ListGuard, WaitList, Waitable, Waiter};

/// A value that is set once, and that any number of tasks can wait for.
///
/// ```
/// # futures::executor::block_on(async {
/// let port = rt_sync::SetOnce::new();
/// let bind = async { port.set(8080).unwrap() };
/// assert_eq!(futures::future::join(port.wait(), bind).await.0, &8080);
/// # });
/// ```
pub struct SetOnce<T> {
    slot: OnceSlot<T>,
    /// Its lock is also the right to fill the slot.
    list: WaitList<(), ()>,
}

cell_basics!(SetOnce);

impl<T> SetOnce<T> {
    const_fn! {
        fn from_slot(slot: OnceSlot<T>) -> Self {
            Self { slot, list: WaitList::new(()) }
        }
    }

    /// Sets the value and wakes every waiting task, unless the cell already has a value.
    pub fn set(&self, value: T) -> Result<(), SetOnceError<T>> {
        let mut list = self.list.lock();
        if self.initialized() {
            return Err(SetOnceError(value));
        }
        // SAFETY: the slot is empty, and is filled only under the lock that is held here.
        unsafe { self.slot.fill(value) };
        list.serve_all();
        Ok(())
    }

    /// Waits until the cell has its value.
    ///
    /// # Cancel safety
    /// Cancel-safe: the value stays in the cell.
    pub async fn wait(&self) -> &T {
        loop {
            if let Some(value) = self.get() {
                return value;
            }
            Waiter::new(self, ()).await;
        }
    }
}

impl<T> Waitable for SetOnce<T> {
    type State = ();
    type Request = ();

    fn wait_list(&self) -> &WaitList<(), ()> {
        &self.list
    }

    fn try_serve_locked(&self, _: &mut ListGuard<'_, (), ()>, (): &mut ()) -> bool {
        self.initialized()
    }
}

/// The [`SetOnce`] already had a value. This holds the one that was refused.
#[derive(Debug, PartialEq, Eq)]
pub struct SetOnceError<T>(pub T);

error_messages!(SetOnceError<T: fmt::Debug> { _ => "the cell already has a value" });
