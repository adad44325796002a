//! What a dump may know of a `block_on` that polls its future directly, as on `multi_thread`, and
//! not through a task.

#![forbid(unsafe_code)]

use std::panic::Location;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use rt_task::inspect::Request;
use rt_task::ledger::Party;
use rt_task::{Waiting, clock};

use super::counters::{Outside, millis};
use crate::stack::sys::OsThread;

/// A `block_on` that has had to wait.
pub(crate) struct BlockOn {
    pub(crate) site: &'static Location<'static>,
    pub(crate) thread: OsThread,
    pub(crate) party: Party,
    waker: Waker,
    state: Mutex<State>,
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
        self.state.lock().request = Some(request);
        self.waker.wake_by_ref();
    }
}

/// Keeps a `block_on` in its runtime's dumps, from its first wait.
pub(crate) struct Listing<'a> {
    outside: &'a Outside,
    site: &'static Location<'static>,
    listed: Option<Arc<BlockOn>>,
}

impl<'a> Listing<'a> {
    #[track_caller]
    pub(crate) fn new(outside: &'a Outside) -> Self {
        Self { outside, site: Location::caller(), listed: None }
    }

    /// Has `poll` poll the future, with `waker` or in an inspection.
    pub(crate) fn poll(
        &mut self,
        waker: &Waker,
        poll: impl FnOnce(&mut Context<'_>) -> Poll<()>,
    ) -> Poll<()> {
        let poll = |waker: &Waker| poll(&mut Context::from_waker(waker));
        let request = self.listed.as_ref().and_then(|listed| {
            let mut state = listed.state.lock();
            state.is_polling = true;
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
        if poll.is_pending() {
            self.note_wait(waker, reply.is_some());
        }
        poll
    }

    fn note_wait(&mut self, waker: &Waker, was_inspected: bool) {
        let (waits, now) = (rt_task::take_waits(), millis(clock::exact()));
        if let Some(listed) = &self.listed {
            let mut state = listed.state.lock();
            let since = if was_inspected { state.last_wait.since } else { now };
            state.last_wait = Waiting { waits, since, ..state.last_wait };
            state.is_polling = false;
            return;
        }
        let last_wait = Waiting { waits, first_since: now, since: now };
        let listed = self.listed.insert(Arc::new(BlockOn {
            site: self.site,
            thread: OsThread::current(),
            party: Party::current(),
            waker: waker.clone(),
            state: Mutex::new(State { last_wait, is_polling: false, request: None }),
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
