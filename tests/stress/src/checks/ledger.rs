//! Each future, message and output is dropped exactly once.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

/// Far more than any program makes.
const CAPACITY: usize = 1 << 22;

static MADE: AtomicUsize = AtomicUsize::new(0);
/// For each live value, the line that made it. Zero once it is dropped.
static LIVE: [AtomicU32; CAPACITY] = [const { AtomicU32::new(0) }; CAPACITY];

#[derive(Debug)]
pub struct Tracked {
    entry: usize,
    /// On the heap, where the sanitizers can see who touches it.
    value: Box<u64>,
}

impl Tracked {
    #[track_caller]
    pub fn new(value: u64) -> Self {
        let entry = MADE.fetch_add(1, Relaxed);
        LIVE[entry].store(std::panic::Location::caller().line(), Relaxed);
        Self { entry, value: Box::new(value) }
    }

    pub fn get(&self) -> u64 {
        assert_ne!(LIVE[self.entry].load(Relaxed), 0, "a value is used after its drop");
        *self.value
    }
}

impl Clone for Tracked {
    fn clone(&self) -> Self {
        Self::new(self.get())
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        assert_ne!(LIVE[self.entry].swap(0, Relaxed), 0, "a value is dropped twice");
    }
}

pub fn assert_all_dropped() {
    let entries = LIVE[..MADE.load(Relaxed)].iter();
    let lines: Vec<_> = entries.map(|line| line.load(Relaxed)).filter(|&line| line != 0).collect();
    assert!(lines.is_empty(), "never dropped: values from `Tracked::new` on lines {lines:?}");
}

/// Ends a program's accounts, and returns how many values it made.
pub fn close() -> usize {
    assert_all_dropped();
    MADE.swap(0, Relaxed)
}
