//! The tasks whose last poll was long.
//!
//! Predictions go by spawn site, but one site may have both slow and quick tasks, as when one line
//! spawns every connection. Tasks move between workers, so all workers share this table. It is only
//! a hint: one task may evict another.

#![forbid(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rt_task::Id;

const SLOTS: usize = 1024;

/// The table is allocated at the first long poll, and written only when a task changes between long
/// and short polls.
#[derive(Default)]
pub(crate) struct LongTasks(OnceLock<Box<[AtomicU32; SLOTS]>>);

/// The task's slot, and what that holds if the task is listed, which is never zero.
#[inline]
fn entry(task: Id) -> (usize, u32) {
    let hash = task.as_u64().wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((hash >> (u64::BITS - SLOTS.ilog2())) as usize, (hash >> 16) as u32 | 1)
}

impl LongTasks {
    #[inline]
    pub(crate) fn has(&self, task: Id) -> bool {
        let (slot, mark) = entry(task);
        self.0.get().is_some_and(|table| table[slot].load(Relaxed) == mark)
    }

    #[inline]
    pub(crate) fn record(&self, task: Id, is_long: bool) {
        if self.has(task) != is_long {
            let (slot, mark) = entry(task);
            let table = self.0.get_or_init(|| Box::new([const { AtomicU32::new(0) }; SLOTS]));
            table[slot].store(if is_long { mark } else { 0 }, Relaxed);
        }
    }
}
