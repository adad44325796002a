//! The part of a worker that other threads can reach.

#![forbid(unsafe_code)]

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};

use crossbeam_utils::CachePadded;
use rt_task::{Polling, Roster};

use super::config::{Config, RuntimeFlavor};
use super::queue::RunQueue;
use super::relief::Relief;
use crate::diagnostics::metrics::Tally;
use crate::reactor::Poller;

/// How much of a worker's work is worth moving to another core.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Sharing {
    /// Its tasks take less time than the cache misses of a move.
    Nothing,
    /// Its queue. Its slot is about to be run.
    Queue,
    /// Its slot too, because its tasks go on computing after they fill it.
    QueueAndSlot,
}

pub(crate) struct Station {
    pub(crate) queue: RunQueue,
    pub(crate) tally: Tally,
    pub(crate) polling: Polling,
    pub(crate) roster: Roster,
    /// Apart from the rest, so that a searcher does not disturb a worker that shares nothing.
    signs: CachePadded<Signs>,
    pub(crate) relief: Relief,
    pub(crate) poller: Poller,
}

/// These are hints: any value is safe, and the rescue corrects a stale one.
#[derive(Default)]
struct Signs {
    sharing: AtomicU8,
    /// One thief may take half of the queue, whatever `sharing` says.
    offer: AtomicBool,
    asleep: AtomicBool,
    /// The last patrol found the worker in long polls.
    lagging: AtomicBool,
    /// While the worker is roomy, one more than the percentage of its time that is to spare.
    room: AtomicU8,
}

impl Station {
    pub(crate) fn new(index: usize, config: &Config) -> io::Result<Self> {
        let poller = Poller::new(config.io_events);
        // A `current_thread` runtime may never wait. Threads that hold no worker register descriptors
        // with the first.
        if config.flavor != RuntimeFlavor::CurrentThread || config.open_io || config.open_time {
            poller.open(config.open_io || index == 0)?;
        }
        Ok(Self {
            queue: RunQueue::new(config.workers > 1),
            tally: Tally::default(),
            polling: Polling::default(),
            roster: Roster::new(),
            signs: CachePadded::default(),
            relief: Relief::default(),
            poller,
        })
    }

    /// The tasks in the queue and the slot.
    pub(crate) fn backlog(&self) -> usize {
        self.queue.len() + usize::from(self.queue.slot_is_filled())
    }

    #[inline]
    pub(crate) fn polls(&self) -> u32 {
        self.tally.polls.get() as u32
    }

    #[inline]
    pub(crate) fn sharing(&self) -> Sharing {
        match self.signs.sharing.load(Relaxed) {
            0 => Sharing::Nothing,
            1 => Sharing::Queue,
            _ => Sharing::QueueAndSlot,
        }
    }

    pub(crate) fn set_sharing(&self, sharing: Sharing) {
        if self.sharing() != sharing {
            self.signs.sharing.store(sharing as u8, Relaxed);
        }
    }

    pub(crate) fn has_offer(&self) -> bool {
        self.signs.offer.load(Relaxed)
    }

    pub(crate) fn set_offer(&self, offer: bool) {
        if self.has_offer() != offer {
            self.signs.offer.store(offer, Relaxed);
        }
    }

    pub(crate) fn has_queue_to_share(&self) -> bool {
        (self.sharing() >= Sharing::Queue || self.has_offer()) && self.queue.len() > 0
    }

    pub(crate) fn has_slot_to_share(&self) -> bool {
        self.sharing() == Sharing::QueueAndSlot && self.queue.slot_is_filled()
    }

    pub(crate) fn has_work_to_share(&self) -> bool {
        self.has_queue_to_share() || self.has_slot_to_share()
    }

    pub(crate) fn is_lagging(&self) -> bool {
        self.signs.lagging.load(Relaxed)
    }

    pub(crate) fn set_lagging(&self, lagging: bool) {
        if self.is_lagging() != lagging {
            self.signs.lagging.store(lagging, Relaxed);
        }
    }

    pub(crate) fn is_roomy(&self) -> bool {
        self.signs.room.load(Relaxed) > 0
    }

    pub(crate) fn set_room(&self, percent: Option<u8>) {
        if percent.is_some() || self.is_roomy() {
            self.signs.room.store(percent.map_or(0, |percent| percent + 1), Relaxed);
        }
    }

    /// Sets aside `percent` of the worker's time, if it has that to spare.
    pub(crate) fn take_room(&self, percent: u8) -> bool {
        let take = |room| (room > percent).then(|| room - percent);
        self.signs.room.try_update(Relaxed, Relaxed, take).is_ok()
    }

    pub(crate) fn is_asleep(&self) -> bool {
        self.signs.asleep.load(Relaxed)
    }

    pub(crate) fn set_asleep(&self, asleep: bool) {
        self.signs.asleep.store(asleep, Relaxed);
        self.set_lagging(false);
    }
}
