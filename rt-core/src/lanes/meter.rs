//! Timing polls, without reading the clock for each tiny one.

use std::cell::Cell;

use rt_task::{Task, clock};

use crate::policy::Sites;
use crate::policy::tuning::{LOOK, Nanos, STRIDE};

/// A poll is timed by itself unless its spawn site is known to be
/// [tiny](crate::policy::tuning::MOVE). Tiny polls are timed together, and the clock is read after
/// every few, to notice one that was not tiny.
pub(crate) struct Meter {
    sites: Sites,
    /// 0, or 1 to have every poll timed. It is ORed into each prediction.
    floor: Cell<Nanos>,
    /// The work that the current poll is expected to do.
    expected: Cell<Nanos>,
    /// The slots of the last polls' sites, the newest in the lowest byte.
    recent: Cell<u32>,
    /// Polls until the clock is read.
    countdown: Cell<u8>,
    /// The clock and the thread's counters when time was last accounted for.
    since: Cell<Nanos>,
    activity: Cell<u32>,
    overhead: Cell<Nanos>,
    last_look: Cell<Nanos>,
}

const _: () = assert!(STRIDE as usize <= size_of::<u32>(), "`recent` holds a whole stride");

impl Meter {
    /// Call [`resume`](Self::resume) before the first poll.
    #[inline]
    pub(super) fn new(has_siblings: bool) -> Self {
        Self {
            sites: Sites::new(has_siblings),
            floor: Cell::new(0),
            expected: Cell::new(0),
            recent: Cell::new(0),
            countdown: Cell::new(STRIDE),
            since: Cell::new(0),
            activity: Cell::new(0),
            overhead: Cell::new(0),
            last_look: Cell::new(0),
        }
    }

    /// Has every poll timed, so that nothing depends on what earlier ones took.
    pub(crate) fn time_every_poll(&self, every: bool) {
        self.floor.set(every.into());
    }

    /// The work that `task`'s next poll is expected to do. Zero means tiny.
    #[inline(always)]
    pub(crate) fn predict(&self, task: &Task) -> Nanos {
        self.sites.predict(Sites::slot(task.origin()))
    }

    /// What was predicted for the current poll.
    #[inline(always)]
    pub(crate) fn expected(&self) -> Nanos {
        self.expected.get()
    }

    /// Replaces what was predicted for the current poll, which must be one that is timed.
    pub(crate) fn expect(&self, work: Nanos) {
        self.expected.set(work);
    }

    /// Whether the last poll was tiny.
    #[inline(always)]
    pub(super) fn was_tiny(&self) -> bool {
        self.sites.predict(self.recent.get() as u8) == 0
    }

    /// When time was last accounted for. If the current poll is timed, that is its start.
    #[inline(always)]
    pub(crate) fn now(&self) -> Nanos {
        self.since.get()
    }

    /// Starts afresh, after a look at events or a pause whose time is no task's.
    #[inline]
    pub(crate) fn resume(&self) {
        self.restart(clock::now());
        self.last_look.set(self.since.get());
    }

    /// Whether it is time to look at events. It is, too, if the clock has jumped back.
    #[inline(always)]
    pub(super) fn look_is_due(&self, now: Nanos) -> bool {
        now.abs_diff(self.last_look.get()) >= LOOK
    }

    /// Whether there have been polls since time was last accounted for.
    #[inline(always)]
    pub(super) fn has_unaccounted(&self) -> bool {
        rt_task::activity() != self.activity.get()
    }

    /// A poll of `task` is about to start. If it is to be timed, the tiny polls before it are first
    /// accounted for, and `charge` is given their time.
    #[inline(always)]
    pub(super) fn begin(&self, task: &Task, charge: impl FnOnce(Nanos)) -> Nanos {
        let slot = Sites::slot(task.origin());
        let expected = self.sites.predict(slot) | self.floor.get();
        if expected != 0 {
            if self.has_unaccounted() {
                charge(self.account(clock::now()));
            }
            self.read_next();
        }
        self.expected.set(expected);
        self.recent.update(|recent| recent << u8::BITS | u32::from(slot));
        expected
    }

    /// Has the clock read when the current poll ends.
    #[inline(always)]
    pub(crate) fn read_next(&self) {
        self.countdown.set(1);
    }

    /// The poll is over. Returns the time, if it is to be read now.
    #[inline(always)]
    pub(super) fn end(&self) -> Option<Nanos> {
        self.countdown.update(|left| left - 1);
        (self.countdown.get() == 0).then(|| {
            self.countdown.set(STRIDE);
            clock::now()
        })
    }

    /// Learns from the polls since the last account, and returns the time that they took.
    #[inline(never)]
    pub(super) fn account(&self, now: Nanos) -> Nanos {
        let time = now.saturating_sub(self.since.get());
        let own_time = time.saturating_sub(rt_task::overhead() - self.overhead.get());
        let work = Sites::work(own_time, rt_task::activity().wrapping_sub(self.activity.get()));
        let recent = self.recent.get().to_le_bytes();
        if self.expected.take() != 0 {
            self.sites.record(recent[0], work);
        } else if work > 0 {
            recent.into_iter().for_each(|slot| self.sites.suspect(slot));
        }
        self.restart(now);
        time
    }

    #[inline]
    fn restart(&self, now: Nanos) {
        self.since.set(now);
        self.activity.set(rt_task::activity());
        self.overhead.set(rt_task::overhead());
        clock::start_slice(now);
    }
}
