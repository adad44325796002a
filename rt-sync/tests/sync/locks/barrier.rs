use rt_sync::Barrier;

use crate::probe::{Probe, now};

#[test]
fn a_barrier_of_zero_or_one_holds_nobody() {
    for n in [0, 1] {
        let barrier = Barrier::new(n);
        assert!(now(barrier.wait()).is_leader() && now(barrier.wait()).is_leader());
    }
}

#[test]
fn rounds_do_not_mix() {
    let barrier = Barrier::new(3);
    let slow = [(); 2].map(|()| Probe::waiting(barrier.wait()));
    assert!(now(barrier.wait()).is_leader());
    let mut next = [(); 2].map(|()| Probe::waiting(barrier.wait()));
    assert!(slow.into_iter().all(|task| !task.finish().is_leader()));
    next.iter_mut().for_each(Probe::assert_waits);
    assert!(now(barrier.wait()).is_leader());
    assert!(next.into_iter().all(|task| !task.finish().is_leader()));
}

#[test]
fn a_dropped_wait_still_counts_as_an_arrival() {
    let barrier = Barrier::new(2);
    Probe::waiting(barrier.wait()).cancel();
    assert!(now(barrier.wait()).is_leader());
}
