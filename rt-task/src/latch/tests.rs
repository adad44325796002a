//! The bias with the kernel's real barrier, which loom cannot run.

use std::sync::Barrier;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::thread;
use std::time::Duration;

use super::{Biased, Gate, Latch};

/// Takes the latch until it is biased, which waits for barriers to be affordable.
fn make_local(latch: &Latch<u64>) {
    let biased = (0..500_000_000).any(|_| {
        drop(latch.lock());
        latch.is_local()
    });
    assert!(biased, "is the membarrier system call refused here?");
}

#[test]
fn no_update_is_lost_as_a_bias_ends_and_begins_again() {
    const ROUNDS: u64 = 200;
    let (latch, step) = (Latch::new(0), Barrier::new(2));
    let add = || (0..2000).for_each(|_| *latch.lock() += 1);
    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..ROUNDS {
                step.wait();
                add();
                step.wait();
            }
        });
        for _ in 0..ROUNDS {
            make_local(&latch);
            step.wait();
            add();
            step.wait();
        }
    });
    assert_eq!(*latch.lock(), ROUNDS * 4000);
}

#[test]
fn an_owner_that_has_gone_holds_nobody_up_and_has_no_successor() {
    let latch = Latch::new(0);
    thread::scope(|scope| drop(scope.spawn(|| make_local(&latch))));
    (0..10_000).for_each(|_| *latch.lock() += 1);
    assert!(!latch.is_local());
}

#[test]
fn the_entry_that_begins_a_bias_keeps_its_own_thread_out() {
    let (gate, left) = (Biased::new(), AtomicBool::new(false));
    let first = (0..500_000_000).map(|_| gate.enter()).find(|flag| {
        flag.store(gate.is_local(), Release);
        gate.is_local()
    });
    let first = first.expect("is the membarrier system call refused here?");
    thread::scope(|scope| {
        scope.spawn(|| {
            // Time for a faulty gate to let the second entry through.
            thread::sleep(Duration::from_millis(20));
            left.store(true, Relaxed);
            first.store(false, Release);
        });
        gate.enter();
        assert!(left.load(Relaxed));
    });
}
