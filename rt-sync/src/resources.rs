//! Showing locks and semaphores to tokio-console. Unless [`rt_task::spans`] are built, all of this
//! compiles to nothing.

#![forbid(unsafe_code)]

use rt_task::spans::{Attribute, ResourceKind};

use crate::permits::{HasPermits, Permits};

/// Lists `owner` as made by the caller. One that is made in a `const` cannot be.
#[inline(always)]
#[track_caller]
pub(crate) fn listed<T: HasPermits>(owner: T, kind: ResourceKind) -> T {
    owner.permits().resource.list(kind);
    owner.permits().report();
    owner
}

impl Permits {
    /// After a change to the count, and not under the waiter list's lock.
    #[inline(always)]
    pub(crate) fn report(&self) {
        self.resource.set(|| Attribute::Permits(self.available()));
    }

    /// For a waiter that outlives its [`listed_wait`](Self::listed_wait), and may give permits back.
    #[inline(always)]
    pub(crate) fn report_on_drop(&self) -> impl Sized {
        self.resource.set_on_drop(|| Attribute::Permits(self.available()))
    }

    /// Shows the wait for `waiter` as an operation. A take that need not wait is none.
    #[inline(always)]
    pub(crate) fn listed_wait(
        &self,
        source: &'static str,
        waiter: impl Future<Output = ()>,
    ) -> impl Future<Output = ()> {
        self.resource.wait(source, waiter, || Attribute::Permits(self.available()))
    }
}
