//! What a dump may know of a `block_on` that polls its future directly, as on `multi_thread`, and
//! not through a task.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::mem::{replace, take};
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};

use rt_task::budget::Waits;
use rt_task::inspect::Request;
use rt_task::ledger::Party;
use rt_task::park::Parker;
use rt_task::spin::SpinLock;
use rt_task::{Waiting, clock};

use super::counters::{Outside, millis};
use crate::stack::sys::OsThread;

/// A `block_on` that has had to wait.
pub(crate) struct BlockOn {
    pub(crate) site: &'static Location<'static>,
    pub(crate) thread: OsThread,
    pub(crate) party: Party,
    waker: Waker,
    /// Whether `state` has a request. It is written under the lock, and the wake publishes it.
    is_asked: AtomicBool,
    state: SpinLock<State>,
}

struct State {
    last_wait: Waiting,
    is_polling: bool,
    request: Option<Request>,
}

impl BlockOn {
    /// What the future waits for, unless it is being polled.
    pub(crate) fn waiting(&self) -> Option<Waiting> {
        let state = self.state.lock();
        (!state.is_polling).then_some(state.last_wait)
    }

    /// Has its thread inspect the future.
    pub(crate) fn ask(&self, request: Request) {
        let mut state = self.state.lock();
        let _earlier = state.request.replace(request);
        self.is_asked.store(true, Relaxed);
        drop(state);
        self.waker.wake_by_ref();
    }
}

/// Keeps a `block_on` in its runtime's dumps, from its first wait. A future that only yields counts as
/// being polled all the while, and pays for no lock.
pub(crate) struct Listing<'a> {
    outside: &'a Outside,
    site: &'static Location<'static>,
    listed: Option<Arc<BlockOn>>,
    /// Whether the listing says that the future waits.
    is_waiting: bool,
    has_yielded: bool,
}

impl<'a> Listing<'a> {
    #[track_caller]
    pub(crate) fn new(outside: &'a Outside) -> Self {
        Self {
            outside,
            site: Location::caller(),
            listed: None,
            is_waiting: false,
            has_yielded: false,
        }
    }

    /// Has `poll` poll the future, with `parker`'s waker or in an inspection.
    #[inline]
    pub(crate) fn poll(
        &mut self,
        parker: &Parker,
        poll: impl FnOnce(&mut Context<'_>) -> Poll<()>,
    ) -> Poll<()> {
        let (waker, was_waiting) = (parker.waker(), take(&mut self.is_waiting));
        let poll = |waker: &Waker| poll(&mut Context::from_waker(waker));
        let listed = self.listed.as_ref().filter(|it| was_waiting || it.is_asked.load(Relaxed));
        let request = listed.and_then(|listed| {
            let mut state = listed.state.lock();
            state.is_polling = true;
            listed.is_asked.store(false, Relaxed);
            state.request.take()
        });
        // If this `block_on` is nested in another poll, the waits that were noted there are not
        // this future's.
        rt_task::take_waits();
        let (poll, reply) = match request {
            None => (poll(waker), None),
            Some(request) => {
                let (poll, reply) = request.serve(waker, poll);
                (poll, Some(reply))
            }
        };
        // A future that has woken itself is listed only the second time, as many end before that.
        if poll.is_pending()
            && (!parker.is_woken() || self.listed.is_none() && replace(&mut self.has_yielded, true))
        {
            self.note_wait(waker, reply.is_some());
        }
        poll
    }

    fn note_wait(&mut self, waker: &Waker, was_inspected: bool) {
        let (waits, now) = (rt_task::take_waits(), millis(clock::exact()));
        self.is_waiting = true;
        if let Some(listed) = &self.listed {
            let mut state = listed.state.lock();
            let since = if was_inspected { state.last_wait.since } else { now };
            state.last_wait = Waiting { waits, since, ..state.last_wait };
            state.is_polling = false;
            return;
        }
        self.list(waker, Waiting { waits, first_since: now, since: now }, false);
    }

    /// Lists the call before its first poll, if it is this thread's first on `runtime`. So a `main`
    /// that blocks at startup is in a dump, and a loop of short calls writes no shared memory.
    #[inline]
    pub(crate) fn list_if_first(&mut self, runtime: u64, waker: &Waker) {
        thread_local!(static LAST_RUNTIME: Cell<Option<u64>> = const { Cell::new(None) });
        if LAST_RUNTIME.replace(Some(runtime)) != Some(runtime) {
            let now = millis(clock::exact());
            self.list(
                waker,
                Waiting { waits: Waits::default(), first_since: now, since: now },
                true,
            );
        }
    }

    fn list(&mut self, waker: &Waker, last_wait: Waiting, is_polling: bool) {
        let listed = self.listed.insert(Arc::new(BlockOn {
            site: self.site,
            thread: OsThread::current(),
            party: Party::current(),
            waker: waker.clone(),
            is_asked: AtomicBool::new(false),
            state: SpinLock::new(State { last_wait, is_polling, request: None }),
        }));
        self.outside.block_ons.lock().insert(Arc::as_ptr(listed).addr(), Arc::clone(listed));
    }

    /// Takes the call out of the dumps, until it next waits.
    pub(crate) fn leave(&mut self) {
        if let Some(listed) = self.listed.take() {
            self.outside.block_ons.lock().remove(&Arc::as_ptr(&listed).addr());
        }
    }
}

impl Drop for Listing<'_> {
    fn drop(&mut self) {
        self.leave();
    }
}
