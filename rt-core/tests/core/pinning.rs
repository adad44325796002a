//! Tasks that stay on one worker.

use std::collections::HashMap;
use std::future::{pending, poll_fn};
use std::sync::mpsc;
use std::task::{Poll, Waker};
use std::thread;

use rt_core::driver::pin_to_worker;
use rt_core::{JoinSet, Priority, block_in_place, spawn, worker_index, yield_now};

use crate::probes::{Counter, OnDrop, PATIENCE, all_stages, hold, receive, wait_until, workers};

/// Waits until another thread has woken the task, through `wakers`.
async fn wake_from_outside(wakers: &mpsc::Sender<Waker>) {
    let mut is_sent = false;
    poll_fn(|cx| match std::mem::replace(&mut is_sent, true) {
        true => Poll::Ready(()),
        false => (wakers.send(cx.waker().clone()).unwrap(), Poll::Pending).1,
    })
    .await;
}

#[test]
fn a_pinned_task_is_polled_on_one_thread_whoever_wakes_it() {
    for (count, tasks) in [(1, 4), (2, 8), (3, 3), (16, 100)] {
        let (runtime, (wakers, to_wake)) = (workers(count), mpsc::channel::<Waker>());
        let waker = thread::spawn(|| to_wake.into_iter().for_each(Waker::wake));
        let mut set = JoinSet::new();
        for (wakers, priority) in vec![wakers; tasks].into_iter().zip(Priority::ALL.iter().cycle())
        {
            let task = async move {
                poll_fn(pin_to_worker).await;
                let home = thread::current().id();
                for round in 0..120 {
                    match round % 4 {
                        0 => wake_from_outside(&wakers).await,
                        1 => spawn(poll_fn(pin_to_worker)).await.unwrap(),
                        2 => thread::sleep(std::time::Duration::from_micros(round * 4)),
                        _ => yield_now().await,
                    }
                    assert_eq!(thread::current().id(), home);
                }
            };
            set.spawn_on(task, &runtime.handle().with_priority(*priority));
        }
        runtime.block_on(set.join_all());
        waker.join().unwrap();
    }
}

#[test]
fn a_pinned_task_is_dropped_on_its_thread_at_an_abort_and_at_shutdown() {
    for (count, aborts) in [(1, false), (2, true), (2, false), (16, true), (16, false)] {
        let (runtime, (note, notes), pinned) =
            (workers(count), mpsc::channel(), Counter::default());
        let tasks = Vec::from_iter((0..100).map(|number| {
            let (note, pinned) = (note.clone(), pinned.clone());
            runtime.spawn(async move {
                poll_fn(pin_to_worker).await;
                let home = thread::current().id();
                let _note =
                    OnDrop(Some(move || note.send(thread::current().id() == home).unwrap()));
                pinned.bump();
                loop {
                    if number % 2 == 0 { pending().await } else { yield_now().await }
                }
            })
        }));
        wait_until(|| pinned.get() == 100);
        if aborts {
            tasks.iter().for_each(|task| task.abort())
        } else {
            drop(runtime)
        }
        assert!((0..100).all(|_| receive(&notes)));
    }
}

#[test]
fn pinned_tasks_that_last_are_spread_evenly_and_a_few_stay_together() {
    for (tasks, expected) in [(2, vec![2]), (400, vec![100; 4])] {
        let (runtime, (note, notes)) = (workers(4), mpsc::channel());
        runtime.spawn(async move {
            poll_fn(pin_to_worker).await;
            for note in vec![note; tasks] {
                let is_pinned = Counter::default();
                let pinned = is_pinned.clone();
                spawn(async move {
                    poll_fn(pin_to_worker).await;
                    note.send(worker_index()).unwrap();
                    pinned.bump();
                    pending::<()>().await;
                });
                while is_pinned.get() == 0 {
                    yield_now().await;
                }
            }
        });
        let mut homes = HashMap::new();
        (0..tasks).for_each(|_| *homes.entry(receive(&notes)).or_insert(0_usize) += 1);
        // A sibling may steal a task before it is pinned.
        let is_near =
            |(count, expected): (&usize, &usize)| count.abs_diff(*expected) <= tasks / 10 + 1;
        assert!(homes.values().zip(expected.iter().cycle()).all(is_near), "{homes:?}");
    }
}

#[test]
fn a_pinned_task_keeps_its_worker_through_block_in_place() {
    let runtime = workers(2);
    let mut tasks = JoinSet::new();
    for _ in 0..8 {
        let task = async {
            poll_fn(pin_to_worker).await;
            let home = worker_index();
            for micros in 0..30 {
                block_in_place(|| thread::sleep(std::time::Duration::from_micros(micros * 10)));
                yield_now().await;
                assert_eq!(worker_index(), home);
            }
        };
        tasks.spawn_on(task, runtime.handle());
    }
    runtime.block_on(tasks.join_all());
}

#[test]
fn a_shutdown_drops_the_task_that_a_pinned_one_is_blocked_on() {
    let (runtime, (send, blocked_on), polled) =
        (workers(1), mpsc::channel::<()>(), Counter::default());
    runtime.spawn(hold(send));
    let blocks = polled.clone();
    runtime.spawn(async move {
        poll_fn(pin_to_worker).await;
        block_in_place(|| (blocks.bump(), blocked_on.recv()).1.unwrap_err());
        blocks.bump();
    });
    wait_until(|| polled.get() == 1);
    // This needs the thread that has taken the worker over.
    runtime.block_on(runtime.spawn(async {})).unwrap();
    runtime.shutdown_timeout(PATIENCE);
    assert_eq!(polled.get(), 2);
}

#[test]
fn pinning_is_harmless_wherever_it_is_asked_for() {
    for stage in all_stages() {
        let task = async {
            poll_fn(pin_to_worker).await;
            yield_now().await;
            poll_fn(pin_to_worker).await;
            7
        };
        let both =
            async { (poll_fn(pin_to_worker).await, stage.spawner().spawn(task).await.unwrap()) };
        assert_eq!(stage.block_on(both), ((), 7));
    }
}

/// Waits until it is next polled, as for an event that comes just as a dump polls the task.
async fn next_poll() {
    let mut waker = None;
    let mut has_waited = move |new: &Waker| waker.replace(new.clone()).is_some();
    poll_fn(|cx| if has_waited(cx.waker()) { Poll::Ready(()) } else { Poll::Pending }).await;
}

#[test]
fn a_task_that_goes_on_in_a_dump_is_still_pinned_to_a_worker() {
    let runtime = workers(1);
    let task = runtime.spawn(async {
        next_poll().await;
        poll_fn(pin_to_worker).await;
        worker_index()
    });
    wait_until(|| (runtime.handle().dump(), task.is_finished()).1);
    assert_eq!(runtime.block_on(task).unwrap(), Some(0));
}

#[test]
fn a_dump_that_has_lost_its_worker_polls_no_task_that_is_pinned_to_that() {
    let runtime = workers(1);
    let tasks = [(); 2].map(|()| {
        runtime.spawn(async {
            poll_fn(pin_to_worker).await;
            next_poll().await;
            let worker = worker_index();
            // Only a thread that has taken the worker over can run this.
            block_in_place(|| futures::executor::block_on(spawn(async {})).unwrap());
            worker
        })
    });
    while !tasks.iter().all(|task| task.is_finished()) {
        runtime.block_on(runtime.spawn(async { rt_core::Handle::current().dump() })).unwrap();
    }
    assert_eq!(tasks.map(|task| runtime.block_on(task).unwrap()), [Some(0); 2]);
}
