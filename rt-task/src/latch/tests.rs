//! The bias with the kernel's real barrier, which loom cannot run.

use std::sync::Barrier;
use std::thread;

use super::Latch;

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
