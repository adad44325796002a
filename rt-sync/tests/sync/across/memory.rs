//! A primitive's memory follows what it holds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};

use fastrand::Rng;
use rt_sync::{CancellationToken, broadcast, mpsc, oneshot, watch};

use super::waits::{Case, Kind, for_each_case};
use crate::allocator::{assert_frees_all, growth};

/// What a primitive may keep after a burst.
const SMALL: usize = 16 * 1024;
const BURST: usize = 10_000;

pub fn check_mpsc_burst(burst: usize) {
    let grown = growth();
    let (tx, mut rx) = mpsc::channel(usize::MAX >> 3);
    assert!(grown() < 512);
    (0..burst).for_each(|n| tx.try_send(n).unwrap());
    assert!(grown() < 9 * burst);
    (0..burst).for_each(|n| assert_eq!(rx.try_recv(), Ok(n)));
    assert!(grown() < SMALL);
    (0..burst).for_each(|n| tx.try_send(n).unwrap());
    drop(rx);
    assert!(grown() < 512);
    drop(tx);
    assert_eq!(grown(), 0);
}

pub fn check_broadcast_burst(burst: usize) {
    let grown = growth();
    let (tx, mut rx) = broadcast::channel(usize::MAX / 2);
    (0..burst).for_each(|n| assert_eq!((tx.send(n).unwrap(), rx.try_recv()), (1, Ok(n))));
    assert!(grown() < SMALL);
    (0..burst).for_each(|n| drop(tx.send(n)));
    assert!(grown() < 40 * burst);
    (0..burst).for_each(|n| assert_eq!(rx.try_recv(), Ok(n)));
    assert!(grown() < SMALL);
    (0..burst).for_each(|n| drop(tx.send(n)));
    drop(rx);
    assert!(grown() < SMALL);

    let (small, idle) = broadcast::channel(8);
    (0..burst).for_each(|n| drop(small.send(n)));
    assert!(grown() < SMALL);
    drop((tx, small, idle));
    assert_eq!(grown(), 0);
}

/// A few children outlive the burst, the youngest among them.
pub fn check_token_burst(burst: usize) {
    let (grown, root) = (growth(), CancellationToken::new());
    let mut children: Vec<_> = (0..burst).map(|_| root.child_token()).collect();
    let youngest = children.pop().unwrap();
    assert!(grown() < 256 * burst);
    Rng::with_seed(1).shuffle(&mut children);
    children.truncate(4);
    children.shrink_to_fit();
    assert!(grown() < SMALL);
    let grandchild = { youngest }.child_token();
    children.swap_remove(0);
    root.cancel();
    assert!(children.iter().chain([&grandchild]).all(CancellationToken::is_cancelled));
}

/// Half of `count` waiters give up, in any order. Each of the rest is woken once and polled twice.
pub fn check_waiters(case: &Case, count: usize) {
    struct Counter(AtomicUsize);
    impl Wake for Counter {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Relaxed);
        }
    }
    if case.kind == Kind::Single {
        return;
    }
    let wakes = Arc::new(Counter(0.into()));
    let waker = Waker::from(wakes.clone());
    let (mut cx, grown) = (Context::from_waker(&waker), growth());
    let (rig, waits) = case.with_waits(count);
    let mut line: Vec<_> = waits.into_iter().map(Some).collect();
    assert!(line.iter_mut().flatten().all(|wait| wait.as_mut().poll(&mut cx).is_pending()));
    assert!(grown() < 1024 * count);
    let mut quitters: Vec<_> = (0..count).collect();
    Rng::with_seed(1).shuffle(&mut quitters);
    quitters.into_iter().take(count / 2).for_each(|at| line[at] = None);
    (rig.release)();
    for (served, mut wait) in line.into_iter().flatten().enumerate() {
        let due = if case.kind == Kind::Fifo { served + 1 } else { count / 2 };
        assert_eq!(wakes.0.load(Relaxed), due);
        assert!(wait.as_mut().poll(&mut cx).is_ready());
    }
    assert!(grown() < SMALL);
}

#[test]
fn a_burst_is_given_back() {
    check_mpsc_burst(BURST);
    check_broadcast_burst(4 * BURST);
    check_token_burst(BURST);
}

#[test]
fn tokens_that_were_dropped_leave_the_tree() {
    // With a fork, the parent can go only when that does.
    for forks in [false, true] {
        let (grown, root) = (growth(), CancellationToken::new());
        let mut youngest = root.child_token();
        for _ in 0..1000 {
            let _fork = forks.then(|| youngest.child_token());
            youngest = youngest.child_token();
        }
        assert!(grown() < 1024);
        root.cancel();
        assert!(youngest.is_cancelled());
    }
}

#[test]
fn a_crowd_of_waiters_is_served_in_order_and_leaves_nothing_behind() {
    for_each_case(|case| check_waiters(case, 200));
}

#[test]
fn a_channel_of_large_messages_keeps_little_after_a_burst() {
    let (grown, (tx, mut rx)) = (growth(), mpsc::unbounded_channel());
    for _ in 0..2 {
        (0..128).for_each(|_| tx.send([0_u8; 1 << 16]).unwrap());
        (0..128).for_each(|_| assert!(rx.try_recv().is_ok()));
    }
    assert!(grown() < (2 << 20) + SMALL);
}

#[test]
fn a_drained_backlog_leaves_less_than_one_of_tokios_blocks() {
    fn check<const SIZE: usize>() {
        // The backlog's last chunk has one message, two, some, or all that it can hold.
        for count in [513, 514, 700, 1024] {
            let (grown, (tx, mut rx)) = (growth(), mpsc::channel(1 << 40));
            for _ in 0..3 {
                (0..count).for_each(|n| tx.try_send([n as u8; SIZE]).unwrap());
                (0..count).for_each(|n| assert_eq!(rx.try_recv(), Ok([n as u8; SIZE])));
                assert!(grown() <= 512 + 32 * SIZE);
            }
        }
    }
    check::<1>();
    check::<32>();
    check::<33>();
    check::<4096>();
}

#[test]
fn a_channel_is_freed_whichever_end_goes_last() {
    fn check<A, B>(make: impl Fn() -> (A, B)) {
        assert_frees_all(|| {
            drop(make());
            let (a, b) = make();
            drop((b, a));
        });
    }
    check(oneshot::channel::<u8>);
    check(|| watch::channel(String::from("text")));
    check(|| {
        let (tx, rx) = mpsc::unbounded_channel::<u8>();
        (tx.downgrade(), (tx.clone(), rx, tx))
    });
}
