//! The wait set wherever mio is all there is: on macOS, the BSDs and Windows, and on Linux with
//! `--cfg rt_portable`.
//!
//! A completion port cannot be nested in another, so there is one poller, and the one listener waits in
//! that poller's own queue. It leaves the events that it takes in [`State::events`], for the selector.
//! While it waits, the selector has nothing else to take: any event would have ended the wait.
//!
//! The bell and the alarm are fields of the state. A *kick*, through mio's waker, only makes the
//! listener read them again. It says that it is waiting under the lock that it read them under, so a
//! later change kicks it, and it holds the queue all the while, so nobody else takes that kick.

#![forbid(unsafe_code)]

#[cfg(unix)]
#[path = "portable/hosted.rs"]
mod hosted;

use std::sync::Arc;
use std::time::Duration;
use std::{io, mem};

use rt_task::clock::{self, Nanos};
use rt_task::loom::{Condvar, Mutex};

use super::events::{EventQueue, Registry, Token};
use crate::reactor::{EventLimits, PollerSet, Ready, Urgency};

pub(in crate::reactor) const MAX_POLLERS: usize = 1;

/// Only one thread can wait in a `mio::Poll`.
pub(crate) const LISTENERS: u64 = 1;

const KICK: Token = Token(usize::MAX);

/// A longer wait is made in parts, since macOS refuses a timeout of many years.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

struct Shared {
    queue: Mutex<EventQueue>,
    registry: Registry,
    waker: mio::Waker,
    /// Taken after `queue`, if both are.
    state: Mutex<State>,
    /// For the thread that rings a hosted runtime's alarm.
    alarm_changed: Condvar,
}

#[derive(Default)]
struct State {
    is_rung: bool,
    alarm: Option<Nanos>,
    /// When the listener's wait will time out, which may be `Nanos::MAX`.
    waits_until: Option<Nanos>,
    events: Vec<(Token, Ready)>,
    /// Another event loop watches the queue, so that must be readable for as long as the bell is rung.
    is_hosted: bool,
}

impl State {
    /// Turns an alarm that is due into a ring, and returns how long to wait for any other.
    fn check_alarm(&mut self) -> Option<Duration> {
        let left = self.alarm?.saturating_sub(clock::exact());
        if left == 0 {
            (self.is_rung, self.alarm) = (true, None);
        }
        Some(Duration::from_nanos(left).min(LONGEST_WAIT))
    }
}

impl Shared {
    fn kick(&self) {
        self.waker.wake().expect("could not wake a worker");
    }
}

pub(in crate::reactor) struct WaitSet {
    shared: Arc<Shared>,
    #[cfg(unix)]
    alarm_thread: Mutex<Option<hosted::AlarmThread>>,
}

impl WaitSet {
    pub(in crate::reactor) fn new(_workers: usize, limits: EventLimits) -> io::Result<Self> {
        let queue = EventQueue::new(limits)?;
        let registry = queue.poll.registry().try_clone()?;
        let waker = mio::Waker::new(&registry, KICK)?;
        let (queue, state, alarm_changed) = (Mutex::new(queue), Mutex::default(), Condvar::new());
        Ok(Self {
            shared: Arc::new(Shared { queue, registry, waker, state, alarm_changed }),
            #[cfg(unix)]
            alarm_thread: Mutex::default(),
        })
    }

    pub(in crate::reactor) fn open_selector(&self, _: usize, _: bool) -> io::Result<Selector> {
        Ok(Selector(Arc::clone(&self.shared)))
    }

    /// The poller is always armed.
    pub(in crate::reactor) fn arm(&self, _poller: usize) {}

    pub(in crate::reactor) fn ring(&self) {
        let mut state = self.shared.state.lock();
        let was_rung = mem::replace(&mut state.is_rung, true);
        if !was_rung && (state.waits_until.is_some() || state.is_hosted) {
            drop(state);
            self.shared.kick();
        }
    }

    pub(in crate::reactor) fn set_alarm(&self, time: Option<Nanos>) {
        let mut state = self.shared.state.lock();
        let before = mem::replace(&mut state.alarm, time);
        let Some(time) = time else { return };
        if state.is_hosted && before.is_none_or(|before| time < before) {
            self.shared.alarm_changed.notify_one();
        }
        if state.waits_until.is_some_and(|until| time < until) {
            state.waits_until = Some(time);
            drop(state);
            self.shared.kick();
        }
    }

    pub(in crate::reactor) fn wait(&self, block: bool) -> PollerSet {
        let mut queue = self.shared.queue.lock();
        let mut state = self.shared.state.lock();
        let mut timeout = state.check_alarm();
        loop {
            if !block || state.is_rung || !state.events.is_empty() {
                timeout = Some(Duration::ZERO);
            } else {
                state.waits_until = Some(state.alarm.unwrap_or(Nanos::MAX));
            }
            drop(state);
            let mut events = Vec::new();
            queue.take(Urgency::Idle, timeout, |token, ready| {
                events.extend((token != KICK).then_some((token, ready)));
            });
            state = self.shared.state.lock();
            state.waits_until = None;
            state.events.append(&mut events);
            timeout = state.check_alarm();
            if mem::take(&mut state.is_rung) || !state.events.is_empty() || !block {
                return (!state.events.is_empty()).into();
            }
        }
    }
}

pub(in crate::reactor) struct Selector(Arc<Shared>);

impl Selector {
    pub(in crate::reactor) fn registry(&self) -> &Registry {
        &self.0.registry
    }

    /// Takes the batch that the listener has left, or else a new one. Returns whether there may be more.
    pub(in crate::reactor) fn select(
        &mut self,
        urgency: Urgency,
        mut visit: impl FnMut(Token, Ready),
    ) -> bool {
        let queue = self.0.queue.try_lock();
        let left = mem::take(&mut self.0.state.lock().events);
        left.iter().for_each(|&(token, ready)| visit(token, ready));
        let Some(mut queue) = queue.filter(|_| left.is_empty()) else { return !left.is_empty() };
        let mut was_kicked = false;
        let is_full = queue.take(urgency, Some(Duration::ZERO), |token, ready| match token {
            KICK => was_kicked = true,
            _ => visit(token, ready),
        });
        if was_kicked && matches!(*self.0.state.lock(), State { is_hosted: true, is_rung: true, .. }) {
            self.0.kick();
        }
        is_full
    }
}
