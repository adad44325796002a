//! Finding the workers that have stopped making progress.

#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::station::Station;
use crate::reactor::WATCH_PERIOD;

/// A round that comes sooner than this after the last would take a busy worker for a stuck one.
const MIN_GAP: Duration = Duration::from_micros(WATCH_PERIOD.as_micros() as u64 * 3 / 4);
/// A worker with fewer polls than this in a round may be in a batch that it sized for short ones.
const SLOW_BELOW: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pace {
    /// It has finished few polls since the last round.
    Slow,
    /// It has finished none.
    Stuck,
}

/// One record for the whole runtime, so that there is one round a period however many workers ask.
pub(crate) struct Patrol(Mutex<LastRound>);

struct LastRound {
    at: Option<Instant>,
    polls: Box<[u32]>,
}

impl Patrol {
    pub(crate) fn new(workers: usize) -> Self {
        Self(Mutex::new(LastRound { at: None, polls: vec![0; workers].into() }))
    }

    /// Makes a round if one is due, and returns the workers that need help.
    pub(crate) fn round(&self, stations: &[Station], now: Instant) -> Vec<(usize, Pace)> {
        let due = |last: &LastRound| last.at.is_none_or(|at| now >= at + MIN_GAP);
        let Some(mut last) = self.0.try_lock().filter(|last| due(last)) else { return Vec::new() };
        last.at = Some(now);
        let visit = |(index, (station, seen)): (usize, (&Station, &mut u32))| {
            let polls = station.polls();
            let pace = match polls.wrapping_sub(std::mem::replace(seen, polls)) {
                _ if station.is_asleep() => None,
                0 => Some((index, Pace::Stuck)),
                1..SLOW_BELOW => Some((index, Pace::Slow)),
                _ => None,
            };
            station.set_lagging(pace.is_some());
            pace
        };
        stations.iter().zip(&mut last.polls).enumerate().filter_map(visit).collect()
    }
}
