//! Under loom a thread becomes a biased gate's owner at its second entry in a row, and each barrier
//! is a fence.

use std::sync::Arc;

use crate::loom::{model, thread};

use crate::latch::{Biased, Gated, Spin};

#[test]
fn holders_take_turns_and_see_each_other() {
    model(|| {
        let latch = Arc::new(Gated::<_, Spin>::new(0));
        let other = thread::spawn({
            let latch = latch.clone();
            move || *latch.lock() += 1
        });
        *latch.try_lock().unwrap_or_else(|| latch.lock()) += 1;
        other.join().unwrap();
        assert_eq!(*latch.lock(), 2);
    });
}

/// Each entry adds one to a count, in plain memory.
fn race_with_the_owner(owners_entries: u32, others_entries: u32) {
    model(move || {
        let latch = Arc::new(Gated::<_, Biased>::new(0));
        (0..2).for_each(|_| drop(latch.lock()));
        assert!(latch.is_local());
        let other = thread::spawn({
            let latch = latch.clone();
            move || (0..others_entries).for_each(|_| *latch.lock() += 1)
        });
        (0..owners_entries).for_each(|_| *latch.lock() += 1);
        other.join().unwrap();
        assert_eq!(*latch.lock(), owners_entries + others_entries);
    });
}

#[test]
fn another_thread_turns_the_owner_out() {
    race_with_the_owner(2, 1);
}

#[test]
fn the_owner_returns_and_no_other_takes_its_place() {
    race_with_the_owner(3, 3);
}
