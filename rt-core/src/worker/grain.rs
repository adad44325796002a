//! Whether a worker's tasks are long enough to be worth moving to another core.
//!
//! Moving a task costs a few cache misses, and waking a sibling for it costs microseconds. So the
//! worker reads the clock once in each batch of polls, and keeps two accounts of what it saw.

#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

use crate::scheduler::station::Sharing;

/// Work is coarse when a spawn, poll or channel operation comes less often than this, which is
/// several times the cache misses that each would cost across cores.
const COARSE_OPERATION: Duration = Duration::from_nanos(400);
/// Allows for the cold caches of a very small batch.
const SLACK: Duration = Duration::from_micros(1);
/// Coarse work is remembered for as long as it took, up to this. A longer memory shares fine work
/// needlessly, and a shorter one leaves the start of a coarse phase to the rescue.
const COARSE_MEMORY: Duration = Duration::from_millis(2);
/// What a worker assumes when it knows nothing, so that a first fan-out spreads at once.
const BENEFIT_OF_DOUBT: Duration = Duration::from_micros(20);
/// What it costs the caller to wake a sibling. A task in the slot that waits less should stay.
const CALL_COST: Duration = Duration::from_micros(3);
const LINGER_MEMORY: Duration = Duration::from_micros(100);
/// With polls this short, an offer that fails costs more than many of them.
const TINY_POLL: Duration = Duration::from_nanos(200);
/// A batch aims to take this long. It trades clock reads against how late timers can be.
const BATCH_TIME: Duration = Duration::from_micros(16);
pub(crate) const MAX_BATCH: u32 = 64;

/// A reading of the worker's counters.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub(crate) at: Instant,
    pub(crate) polls: u32,
    pub(crate) operations: u32,
    pub(crate) overhead: Duration,
}

pub(crate) struct Grain {
    start: Reading,
    /// Time spent in coarse batches, less that spent in fine ones.
    coarse: Duration,
    /// Time for which tasks in the slot waited for their waker's poll to end, less the calls that
    /// would have saved it.
    linger: Duration,
    /// When the current poll first filled the slot.
    slot_filled: Option<Instant>,
    /// Nanoseconds and polls of recent batches, the older ones fading.
    recent: (u64, u64),
    /// Whether the last batch spawned, or used a channel, lock or handle.
    interacts: bool,
    batch: u32,
}

impl Grain {
    pub(crate) fn new(start: Reading) -> Self {
        Self {
            start,
            coarse: BENEFIT_OF_DOUBT,
            linger: BENEFIT_OF_DOUBT,
            slot_filled: None,
            // Until it has measured one, a worker takes a poll to be long.
            recent: (COARSE_MEMORY.as_nanos() as u64, 1),
            interacts: false,
            batch: 1,
        }
    }

    pub(crate) fn sharing(&self) -> Sharing {
        match (self.coarse.is_zero(), self.linger.is_zero()) {
            (true, _) => Sharing::Nothing,
            (false, true) => Sharing::Queue,
            (false, false) => Sharing::QueueAndSlot,
        }
    }

    /// How long a poll has lately taken.
    pub(crate) fn poll_time(&self) -> Duration {
        Duration::from_nanos(self.recent.0 / self.recent.1)
    }

    /// Whether the tasks are so short, and so bound up with each other, that dividing them may fail.
    pub(crate) fn is_tightly_knit(&self) -> bool {
        self.interacts && self.poll_time() <= TINY_POLL
    }

    /// How many polls to run before the next reading.
    pub(crate) fn batch(&self) -> u32 {
        self.batch
    }

    /// Ends a batch and starts the next. Returns how long it took.
    pub(crate) fn record(&mut self, end: Reading) -> Duration {
        let start = std::mem::replace(&mut self.start, end);
        let took = end.at.saturating_duration_since(start.at);
        let elapsed = took.saturating_sub(end.overhead - start.overhead);
        let polls = end.polls.wrapping_sub(start.polls);
        if polls == 0 {
            return took;
        }
        let operations = end.operations.wrapping_sub(start.operations);
        self.interacts = operations > polls;
        self.coarse = if elapsed > COARSE_OPERATION * operations + SLACK {
            COARSE_MEMORY.min(self.coarse + elapsed)
        } else {
            self.coarse.saturating_sub(elapsed)
        };
        if let Some(filled) = self.slot_filled.take() {
            let waited = end.at.saturating_duration_since(filled);
            self.linger = LINGER_MEMORY.min((self.linger + waited).saturating_sub(CALL_COST));
        }
        let fade = |sum: u64| sum - sum / 8;
        self.recent = (
            fade(self.recent.0) + elapsed.as_nanos() as u64,
            fade(self.recent.1) + u64::from(polls),
        );
        let fitting =
            BATCH_TIME.as_nanos() as u64 * u64::from(polls) / (elapsed.as_nanos() as u64 + 1);
        self.batch = fitting.clamp(1, u64::from(MAX_BATCH.min(2 * self.batch))) as u32;
        took
    }

    /// Starts a batch after a pause.
    pub(crate) fn resume(&mut self, at: Instant) {
        (self.start.at, self.start.overhead) = (at, rt_task::overhead());
    }

    /// After a long sleep, the next work may be of any kind.
    pub(crate) fn doubt(&mut self) {
        self.coarse = self.coarse.max(BENEFIT_OF_DOUBT);
        self.batch = 1;
    }

    /// Whether the current poll has already filled the slot.
    pub(crate) fn has_filled_slot(&self) -> bool {
        self.slot_filled.is_some()
    }

    /// Notes that a poll filled the slot. The batch must end with that poll.
    pub(crate) fn note_slot_filled(&mut self, now: impl FnOnce() -> Instant) {
        self.slot_filled.get_or_insert_with(now);
    }
}
