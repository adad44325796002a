//! A worker's `mio::Poll`, with the means to end its wait. No lock here is held across a waker.

#![forbid(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::RwLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use mio::{Events, Token};
use parking_lot::Mutex;

use super::alarm::Alarm;
use super::source::{Sources, shutdown_error, wake_all};
use super::sys::Timer;
use super::{EventLimits, Wait, now};

/// The token of the waker and of the alarm. It only ends a wait.
const STIR: Token = Token(usize::MAX);
const UNPOISONED: &str = "closing a descriptor does not panic";
/// How long a worker that the OS refuses descriptors sleeps between looks for work.
const BLIND_NAP: Duration = Duration::from_millis(1);

/// Each part is `None` until it is opened, and once the runtime has closed its descriptors.
pub(crate) struct Poller {
    unopened: Mutex<Option<EventLimits>>,
    selector: Mutex<Option<Selector>>,
    waker: RwLock<Option<mio::Waker>>,
    alarm: Mutex<Option<Alarm>>,
    hosted: AtomicBool,
    pub(crate) sources: Sources,
}

struct Selector {
    poll: mio::Poll,
    events: Events,
    busy_events: Option<Events>,
}

impl Poller {
    /// A poller with no descriptors yet.
    pub(crate) fn new(limits: EventLimits) -> Self {
        Self {
            unopened: Mutex::new(Some(limits)),
            selector: Mutex::new(None),
            waker: RwLock::new(None),
            alarm: Mutex::new(None),
            hosted: AtomicBool::new(false),
            sources: Sources::default(),
        }
    }

    /// Opens what a wait needs, and with `io` what descriptors need, unless it was opened before.
    pub(crate) fn open(&self, io: bool) -> io::Result<()> {
        let mut unopened = self.unopened.lock();
        let Some(limits) = *unopened else { return Ok(()) };
        let poll = mio::Poll::new()?;
        let waker = mio::Waker::new(poll.registry(), STIR)?;
        let alarm = Alarm::new(Timer::new(poll.registry(), STIR)?);
        if io {
            self.sources.open(poll.registry().try_clone()?);
        }
        let events = Events::with_capacity(limits.idle);
        let busy_events = limits.busy.map(Events::with_capacity);
        *self.waker.write().expect(UNPOISONED) = Some(waker);
        *self.alarm.lock() = Some(alarm);
        *self.selector.lock() = Some(Selector { poll, events, busy_events });
        *unopened = None;
        Ok(())
    }

    /// Makes descriptors able to register. It must not be called while the worker may be asleep.
    pub(super) fn open_io(&self) -> io::Result<()> {
        if !self.sources.is_open()
            && let Some(selector) = &*self.selector.lock()
        {
            self.sources.open(selector.poll.registry().try_clone()?);
        }
        Ok(())
    }

    /// Ends the current wait, or else the next.
    pub(crate) fn wake(&self) {
        if let Some(waker) = &*self.waker.read().expect(UNPOISONED) {
            waker.wake().expect("could not wake a worker");
        }
    }

    /// A descriptor that is readable when a wait would end. It is so at once, for a first tick.
    pub(crate) fn share_with_host(&self) -> io::Result<OwnedFd> {
        self.open(true)?;
        self.hosted.store(true, Relaxed);
        // This also ends the wait of a `block_on`, which holds the lock below.
        let descriptor = loop {
            self.wake();
            if let Some(selector) = self.selector.try_lock_for(Duration::from_millis(1)) {
                let selector = selector.as_ref().ok_or_else(shutdown_error)?;
                break selector.poll.registry().as_fd().try_clone_to_owned();
            }
        };
        self.wake();
        descriptor
    }

    /// Asks the host's loop, if there is one, for a tick.
    pub(crate) fn wake_host(&self) {
        if self.hosted.load(Relaxed) {
            self.wake();
        }
    }

    /// Whether wakes and alarms reach it. Until then they are lost, so the worker asks before it lies
    /// down and can be called.
    pub(crate) fn is_open(&self) -> bool {
        self.unopened.lock().is_none()
    }

    /// For a worker that would wait if it could. It must then look for work again.
    pub(crate) fn open_or_nap(&self) {
        if self.open(true).is_err() {
            std::thread::sleep(BLIND_NAP);
        }
    }

    /// Waits if asked to, and wakes the tasks whose descriptors are ready.
    pub(crate) fn serve(&self, wait: Wait) {
        let timeout = match wait {
            Wait::Yes => self.alarm.lock().as_ref().and_then(Alarm::timeout),
            Wait::No | Wait::AsGuest => Some(Duration::ZERO),
        };
        let guard = match wait {
            Wait::AsGuest => self.selector.try_lock(),
            Wait::Yes | Wait::No => Some(self.selector.lock()),
        };
        let Some(mut guard) = guard else { return };
        let Some(Selector { poll, events, busy_events }) = &mut *guard else { return };
        let events = busy_events.as_mut().filter(|_| wait != Wait::Yes).unwrap_or(events);
        match poll.poll(events, timeout) {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return,
            Err(error) => panic!("could not poll for events: {error}"),
        }
        // The worker may be about to sleep, counting on that event.
        if wait == Wait::AsGuest && events.iter().any(|event| event.token() == STIR) {
            self.wake();
        }
        let wakers = self.sources.dispatch(events.iter().filter(|event| event.token() != STIR));
        drop(guard);
        wake_all(wakers);
    }

    /// Changes the alarm from any thread.
    fn adjust_alarm(&self, change: impl FnOnce(&mut Alarm, Instant)) -> bool {
        self.alarm.lock().as_mut().is_some_and(|alarm| {
            let now = now();
            change(alarm, now);
            alarm.apply(now)
        })
    }

    /// Likewise, and wakes the worker if that is the only way for it to learn of the change.
    fn adjust_for_sleeper(&self, change: impl FnOnce(&mut Alarm, Instant)) {
        if self.adjust_alarm(change) {
            self.wake();
        }
    }

    pub(crate) fn forget_deadline(&self) {
        self.alarm.lock().iter_mut().for_each(Alarm::forget_deadline);
    }

    /// For the worker, just before it waits. `watching` is asked under the alarm's lock.
    pub(crate) fn set_alarm(&self, deadline: Option<Instant>, watching: impl FnOnce() -> bool) {
        self.adjust_alarm(|alarm, now| {
            alarm.add_deadline(deadline);
            alarm.set_watching(watching(), now);
        });
    }

    /// Ends the worker's wait by `deadline`.
    pub(crate) fn ring_by(&self, deadline: Instant) {
        self.adjust_for_sleeper(|alarm, _| alarm.add_deadline(Some(deadline)));
    }

    /// `watching` is asked under the alarm's lock, so the last of two racing updates is current.
    pub(crate) fn update_watch(&self, watching: impl FnOnce() -> bool) {
        self.adjust_for_sleeper(|alarm, now| alarm.set_watching(watching(), now));
    }

    /// For the last worker to lie down: at `asleep`, nobody was stuck.
    pub(crate) fn put_off_round(&self, asleep: Instant) {
        self.adjust_for_sleeper(|alarm, _| alarm.put_off_round(asleep));
    }

    pub(crate) fn close(&self) {
        *self.unopened.lock() = None;
        *self.selector.lock() = None;
        *self.waker.write().expect(UNPOISONED) = None;
        *self.alarm.lock() = None;
    }
}
