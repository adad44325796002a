//! A barrier for a fixed number of tasks.
#![forbid(unsafe_code)]

use std::fmt;
use std::pin::pin;

use rt_task::budget::Wait;
use rt_task::spans::{Attribute, Resource, ResourceKind};

use crate::wait_list::{ListGuard, WaitKind, WaitList, Waitable, Waiter};

/// Holds tasks back until a set number of them have arrived, and then starts over.
///
/// ```
/// # futures::executor::block_on(async {
/// let start = rt_sync::Barrier::new(2);
/// let (a, b) = futures::future::join(start.wait(), start.wait()).await;
/// assert_ne!(a.is_leader(), b.is_leader());
/// # });
/// ```
pub struct Barrier(BarrierState, Resource);

struct BarrierState {
    size: usize,
    /// The number of arrivals in this round, and the tasks that are held back.
    list: WaitList<usize, BarrierWaitResult>,
}

impl Barrier {
    /// Makes a barrier for `n` tasks. With an `n` of zero or one, nobody is held back.
    #[track_caller]
    pub fn new(n: usize) -> Self {
        Self(
            BarrierState { size: n, list: WaitList::new(0) },
            Resource::new(ResourceKind::Barrier { size: n }),
        )
    }

    /// Waits until `n` tasks, this one included, have arrived.
    ///
    /// # Cancel safety
    /// Not cancel-safe: a call counts as an arrival from its first poll, even if it is dropped.
    pub async fn wait(&self) -> BarrierWaitResult {
        let mut waiter = pin!(Waiter::new(&self.0, BarrierWaitResult(false)));
        let arrived = || Attribute::Arrived(*self.0.list.lock());
        self.1.wait("Barrier::wait", waiter.as_mut(), arrived).await;
        waiter.request().clone()
    }
}

impl WaitKind for BarrierWaitResult {
    const WAIT: Wait = Wait::Lock;
}

impl Waitable for BarrierState {
    type State = usize;
    type Request = BarrierWaitResult;

    #[inline]
    fn wait_list(&self) -> &WaitList<usize, BarrierWaitResult> {
        &self.list
    }

    #[inline]
    fn try_serve_locked(
        &self,
        list: &mut ListGuard<'_, usize, BarrierWaitResult>,
        result: &mut BarrierWaitResult,
    ) -> bool {
        **list += 1;
        let last = **list >= self.size;
        if last {
            **list = 0;
            list.serve_all();
        }
        *result = BarrierWaitResult(last);
        last
    }
}

impl fmt::Debug for Barrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arrived = *self.0.list.lock();
        f.debug_struct("Barrier").field("n", &self.0.size).field("arrived", &arrived).finish()
    }
}

/// What [`Barrier::wait`] returns.
#[derive(Debug, Clone)]
pub struct BarrierWaitResult(bool);

impl BarrierWaitResult {
    /// True for exactly one task of each round.
    pub fn is_leader(&self) -> bool {
        self.0
    }
}
