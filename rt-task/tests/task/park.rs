//! Blocking a thread.

use std::panic::catch_unwind;
use std::time::{Duration, Instant};

use rt_task::park::{Driving, Parker, block_on};

#[test]
fn a_wake_ends_one_park_even_if_it_comes_first() {
    let parker = Parker::new();
    parker.waker().wake_by_ref();
    parker.waker().wake_by_ref();
    assert!(parker.park(None));
    let deadline = Instant::now() + Duration::from_millis(2);
    assert!(!parker.park(Some(deadline)) && Instant::now() >= deadline);
    let waker = parker.waker().clone();
    let other = std::thread::spawn(|| waker.wake());
    assert!(parker.sleep(None));
    other.join().unwrap();
}

#[test]
fn a_thread_that_drives_tasks_may_block_only_while_that_is_suspended() {
    let driving = Driving::begin().unwrap();
    assert!(Driving::begin().is_none());
    assert_eq!(Driving::suspend(|| block_on(async { 1 })), 1);
    let panic = catch_unwind(|| block_on(async {})).unwrap_err();
    assert!(panic.downcast_ref::<&str>().unwrap().contains("spawn_blocking"));
    drop(driving);
    Driving::suspend(|| ());
    assert!(!Driving::is_active());
}
