//! What each live task is doing, and since when: a hash table in which a task's slot is written only
//! by the threads that wake or poll that task.
//!
//! 1. A task's spawn, wakes and starts of polls happen one after another, ordered by the runtime's
//!    own queues. So they use plain loads and stores, and only they claim a slot.
//! 2. The end of a poll is reported after the task has been released, so it can come after the next
//!    wake, the next poll, or the slot's reuse by another task. It is a compare-and-swap from the state that
//!    the poll's start stored, and if it fails the wait was too short to count.
//! 3. A slot is freed with `Release` and claimed with `Acquire`, so that the last state of one task
//!    never replaces the first state of the next task in that slot.
//!
//! Slots never move. A task whose bucket is full goes to the next level, which is four times as
//! large and is allocated when it is first needed.

use std::sync::OnceLock;

use rt_core::Wait;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};
use rt_task::loom::atomic::{AtomicU32, AtomicU64};

use crate::clock::Ticks;

/// With these the table takes from 256 KiB to 85 MiB, and holds up to 4.19 million tasks.
pub(crate) const FIRST_BUCKETS: usize = 4096;
const LEVELS: usize = 5;
/// The slots that fit a cache line.
const WAYS: usize = 3;
const FREE: u64 = 0;

/// What a task is doing: queued, running, or in some kind of wait. It is an index below [`Activity::COUNT`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Activity(u8);

impl Activity {
    pub(crate) const QUEUED: Self = Self(0);
    pub(crate) const RUNNING: Self = Self(1);
    pub(crate) const COUNT: usize = 2 + Wait::ALL.len();
    const BITS: u32 = Self::COUNT.next_power_of_two().ilog2();

    pub(crate) fn waiting(wait: Wait) -> Self {
        Self(2 + wait as u8)
    }

    pub(crate) fn index(self) -> usize {
        self.0.into()
    }
}

/// An activity, and the time since which it has applied, which wraps after years.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TimedActivity(u64);

impl TimedActivity {
    pub(crate) fn new(activity: Activity, since: Ticks) -> Self {
        Self(since << Activity::BITS | u64::from(activity.0))
    }

    pub(crate) fn activity(self) -> Activity {
        Activity((self.0 % (1 << Activity::BITS)) as u8)
    }

    pub(crate) fn age(self, now: Ticks) -> Ticks {
        let age = Self::new(self.activity(), now).0.wrapping_sub(self.0);
        age.cast_signed().max(0).cast_unsigned() >> Activity::BITS
    }
}

#[derive(Default)]
#[repr(align(64))]
struct Bucket {
    ids: [AtomicU64; WAYS],
    states: [AtomicU64; WAYS],
    rows: [AtomicU32; WAYS],
}

/// Where a task's slot is.
#[derive(Clone, Copy)]
pub(crate) struct TableSlot {
    bucket: u32,
    level: u8,
    way: u8,
}

pub(crate) struct TaskTable {
    first_buckets: usize,
    levels: [OnceLock<Box<[Bucket]>>; LEVELS],
}

impl TaskTable {
    /// `first_buckets` is a power of two.
    pub(crate) fn new(first_buckets: usize) -> Self {
        let states = Self { first_buckets, levels: Default::default() };
        states.level(0);
        states
    }

    #[inline]
    fn level(&self, level: usize) -> &[Bucket] {
        let buckets = self.first_buckets << (2 * level);
        self.levels[level].get_or_init(|| (0..buckets).map(|_| Bucket::default()).collect())
    }

    #[inline]
    fn bucket(&self, slot: TableSlot) -> (&Bucket, usize) {
        (&self.level(slot.level.into())[slot.bucket as usize], slot.way.into())
    }

    /// Gives a task that has no slot its first state, or returns `None` if there is no room.
    #[inline]
    pub(crate) fn claim(&self, id: u64, row: u32, state: TimedActivity) -> Option<TableSlot> {
        let slot = (0..LEVELS).find_map(|level| {
            search(self.level(level), level, id, |owner| {
                owner.load(Relaxed) == FREE
                    && owner.compare_exchange(FREE, id, Acquire, Relaxed).is_ok()
            })
        })?;
        let (bucket, way) = self.bucket(slot);
        bucket.rows[way].store(row, Relaxed);
        bucket.states[way].store(state.0, Relaxed);
        Some(slot)
    }

    /// Records a wake or the start of a poll. Returns the task's slot, row and last state, if it
    /// has a slot.
    #[inline]
    pub(crate) fn advance(
        &self,
        id: u64,
        state: TimedActivity,
    ) -> Option<(TableSlot, u32, TimedActivity)> {
        let mut levels = self.levels.iter().map_while(OnceLock::get).enumerate();
        let slot = levels.find_map(|(level, buckets)| {
            search(buckets, level, id, |owner| owner.load(Relaxed) == id)
        })?;
        let (bucket, way) = self.bucket(slot);
        let last = TimedActivity(bucket.states[way].load(Relaxed));
        if cfg!(rt_loom) {
            // Loom lets a plain store come between the two halves of a compare-and-swap, which the
            // memory model forbids. A swap whose result is unused is a store that it does order.
            bucket.states[way].swap(state.0, Relaxed);
        } else {
            bucket.states[way].store(state.0, Relaxed);
        }
        Some((slot, bucket.rows[way].load(Relaxed), last))
    }

    /// Records the end of the poll that stored `running`, unless something later has been recorded.
    #[inline]
    pub(crate) fn suspend(&self, slot: TableSlot, running: TimedActivity, state: TimedActivity) {
        let (bucket, way) = self.bucket(slot);
        let _ = bucket.states[way].compare_exchange(running.0, state.0, Relaxed, Relaxed);
    }

    /// Moves a task to another row, during its poll (rule 1).
    pub(crate) fn set_row(&self, slot: TableSlot, row: u32) {
        let (bucket, way) = self.bucket(slot);
        bucket.rows[way].store(row, Relaxed);
    }

    /// Records the end of the task.
    #[inline]
    pub(crate) fn free(&self, slot: TableSlot) {
        let (bucket, way) = self.bucket(slot);
        bucket.ids[way].store(FREE, Release);
    }

    /// The id, row and state of each task, once nothing records any more.
    pub(crate) fn live(&self) -> impl Iterator<Item = (u64, u32, TimedActivity)> {
        let slots = self.levels.iter().map_while(OnceLock::get).flatten().flat_map(|bucket| {
            (0..WAYS).map(|way| {
                let state = TimedActivity(bucket.states[way].load(Relaxed));
                (bucket.ids[way].load(Relaxed), bucket.rows[way].load(Relaxed), state)
            })
        });
        slots.filter(|&(id, ..)| id != FREE)
    }
}

/// The first slot that `accept`s, in the bucket of `id`.
///
/// A thread's ids come in runs. A run takes consecutive buckets, which the processor prefetches, and
/// starts at a scrambled place, so that two workers do not walk the same lines side by side.
#[inline]
fn search(
    buckets: &[Bucket],
    level: usize,
    id: u64,
    accept: impl Fn(&AtomicU64) -> bool,
) -> Option<TableSlot> {
    let scramble = (id >> 12).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    let bucket = id.wrapping_add(scramble) as usize & (buckets.len() - 1);
    let way = buckets[bucket].ids.iter().position(accept)?;
    Some(TableSlot { bucket: bucket as u32, level: level as u8, way: way as u8 })
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_map_and_refuses_only_when_nearly_full() {
        let (states, mut model) = (TaskTable::new(1), BTreeMap::new());
        let (mut random, mut refusals) = (fastrand::Rng::with_seed(1), 0);
        for now in 0..50_000 {
            let (id, state) =
                (random.u64(1..1500) * 4099, TimedActivity::new(Activity::QUEUED, now));
            let found = states.advance(id, state);
            assert_eq!(found.map(|(_, row, last)| (row, last)), model.remove(&id));
            let row = id as u32;
            match found {
                Some((slot, ..)) if random.u8(..4) == 0 => states.free(slot),
                None if states.claim(id, row, state).is_none() => {
                    assert!(model.len() > 300);
                    refusals += 1;
                }
                _ => drop(model.insert(id, (row, state))),
            }
        }
        assert!(refusals > 0);
        assert_eq!(model, states.live().map(|(id, row, state)| (id, (row, state))).collect());
    }

    #[test]
    fn an_age_survives_wrapping_and_is_never_negative() {
        for since in [5, (1 << 60) - 3, u64::MAX - 3] {
            let state = TimedActivity::new(Activity::waiting(Wait::Blocking), since);
            assert_eq!(state.activity(), Activity::waiting(Wait::Blocking));
            assert_eq!((state.age(since.wrapping_add(10)), state.age(since - 1)), (10, 0));
        }
    }
}
