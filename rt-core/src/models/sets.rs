//! `LocalSet` and `JoinSet` against other threads. Loom reports a lost wake-up as a deadlock.

use std::future::poll_fn;
use std::sync::mpsc;
use std::task::{Poll, Waker};

use rt_task::loom::{Plain, model, thread};
use rt_task::park::block_on;
use rt_task::{JoinHandle, yield_now};

use crate::{JoinSet, LocalSet};

/// A set with a task that ends at its second poll, and the task's waker.
fn set_with_a_waiting_task(memory: Plain) -> (LocalSet, JoinHandle<u32>, Waker) {
    let (set, (send, receive)) = (LocalSet::new(), mpsc::channel());
    let mut send = Some(send);
    let task = set.spawn_local(poll_fn(move |cx| match send.take() {
        Some(send) => (send.send(cx.waker().clone()), Poll::Pending).1,
        None => Poll::Ready(memory.bump()),
    }));
    block_on(set.run_until(yield_now()));
    (set, task, receive.try_recv().unwrap())
}

#[test]
fn a_foreign_wake_reaches_a_local_set_as_it_begins_to_wait() {
    model(|| {
        let memory = Plain::new();
        let (set, task, waker) = set_with_a_waiting_task(memory.clone());
        let other = thread::spawn(move || (memory.bump(), waker.wake()));
        assert_eq!(block_on(set.run_until(task)).unwrap(), 2);
        other.join().unwrap();
    });
}

#[test]
fn dropping_a_local_set_races_with_a_foreign_wake() {
    model(|| {
        let (set, mut task, waker) = set_with_a_waiting_task(Plain::new());
        let other = thread::spawn(|| waker.wake());
        drop(set);
        assert!(task.try_join().unwrap().unwrap_err().is_cancelled());
        other.join().unwrap();
    });
}

/// A task that another thread is about to finish.
fn finishing(output: u32) -> (JoinHandle<u32>, thread::JoinHandle<()>) {
    let (job, task) = rt_task::job(move || output);
    (task, thread::spawn(|| job.run()))
}

#[test]
fn tasks_that_end_as_they_are_inserted_or_awaited_are_each_joined_once() {
    model(|| {
        let mut set = JoinSet::new();
        let threads = [1, 2].map(finishing).map(|(task, thread)| (set.insert(task), thread).1);
        assert_eq!(block_on(set.join_all()).iter().sum::<u32>(), 3);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn a_task_that_ends_as_it_is_detached_is_not_taken_for_the_next() {
    model(|| {
        let (mut set, (detached, thread)) = (JoinSet::new(), finishing(1));
        set.insert(detached);
        set.detach_all();
        let (job, task) = rt_task::job(|| 2);
        set.insert(task);
        assert!(set.try_join_next().is_none());
        job.run();
        assert_eq!(block_on(set.join_all()), [2]);
        thread.join().unwrap();
    });
}

/// The waker of a `run_until`'s future, which is that of its stand-in.
fn own_waker() -> impl Future<Output = Waker> {
    poll_fn(|cx| Poll::Ready(cx.waker().clone()))
}

#[test]
fn a_foreign_wake_reaches_the_future_of_run_until_through_its_stand_in() {
    model(|| {
        let (job, done) = rt_task::job(|| 5);
        let other = thread::spawn(|| job.run());
        assert_eq!(block_on(LocalSet::new().run_until(done)).unwrap(), 5);
        other.join().unwrap();
    });
}

#[test]
fn a_late_wake_of_a_stand_in_races_with_its_reuse_and_the_drop_of_its_set() {
    for is_reused in [false, true] {
        model(move || {
            let set = LocalSet::new();
            let waker = block_on(set.run_until(own_waker()));
            let other = thread::spawn(|| waker.wake());
            if is_reused {
                block_on(set.run_until(yield_now()));
            }
            drop(set);
            other.join().unwrap();
        });
    }
}
