//! Races of three parties, those in a task's first poll, and the parker.

use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::{Dropped, Executor, Shared, race, waiting};
use crate::inspect::Request;
use crate::loom::atomic::AtomicBool;
use crate::loom::atomic::Ordering::Relaxed;
use crate::loom::{Plain, model, thread};
use crate::park::{Parker, block_on};

#[test]
fn two_wakes_and_an_abort_never_run_a_task_twice_at_once() {
    model(|| {
        let (executor, polls) = (Executor::default(), Plain::new());
        let (_, mut handle, waker) = waiting(&executor, false, move || {
            polls.bump();
            Poll::<()>::Pending
        });
        let second = waker.clone();
        let others = [executor.elsewhere(|| waker.wake()), executor.elsewhere(|| second.wake())];
        handle.abort();
        executor.run_queued();
        others.into_iter().for_each(|other| other.join().unwrap());
        assert!(handle.try_join().unwrap().unwrap_err().is_cancelled());
    });
}

#[test]
fn a_waker_dropped_before_its_clone_is_counted_frees_nothing_early() {
    for finishes in [false, true] {
        model(move || {
            let (executor, (send, receive)) = (Executor::default(), std::sync::mpsc::channel());
            let (task, handle) = executor.spawn(poll_fn(move |cx| {
                let waker = cx.waker().clone();
                send.send(thread::spawn(move || drop(waker))).unwrap();
                if finishes { Poll::Ready(()) } else { Poll::Pending }
            }));
            drop(handle);
            executor.run(task);
            executor.roster.abort_all();
            executor.run_queued();
            receive.recv().unwrap().join().unwrap();
        });
    }
}

#[test]
fn a_joiner_is_woken_and_sees_the_output_even_if_it_changes_wakers() {
    for changes_waker in [false, true] {
        model(move || {
            let (executor, memory) = (Executor::default(), Plain::new());
            let written = memory.clone();
            let (task, mut handle) = executor.spawn(async move { written.bump() });
            let runner = thread::spawn(move || executor.run(task));
            let early = match changes_waker {
                true => Pin::new(&mut handle).poll(&mut Context::from_waker(Waker::noop())),
                false => Poll::Pending,
            };
            let output = if let Poll::Ready(output) = early { output } else { block_on(handle) };
            assert_eq!((output.unwrap(), memory.bump()), (1, 2));
            runner.join().unwrap();
        });
    }
}

#[test]
fn the_last_of_a_finished_tasks_handle_and_waker_frees_the_cell() {
    for swapped in [false, true] {
        model(move || {
            let executor = Executor::default();
            let (task, handle, waker) = waiting(&executor, true, || Poll::Ready(()));
            executor.run(task.unwrap());
            let (wake, discard) = (|| waker.wake(), || drop(handle));
            if swapped { race(wake, discard) } else { race(discard, wake) }
        });
    }
}

#[test]
fn abort_all_ends_a_task_that_is_being_woken_and_a_roster_may_go_first() {
    model(|| {
        let (executor, drops) = (Executor::default(), Plain::new());
        let (queue, guard) = (Shared::clone(&executor.queue), Dropped(drops.clone()));
        let (_, handle, waker) = waiting(&executor, false, move || {
            let _held = &guard;
            Poll::<()>::Pending
        });
        let other = executor.elsewhere(|| waker.wake());
        executor.roster.abort_all();
        drop(executor);
        drop(queue.pop());
        other.join().unwrap();
        assert!(handle.is_finished());
        assert_eq!(drops.bump(), 2);
    });
}

#[test]
fn an_abort_that_races_with_the_first_poll_is_not_lost() {
    model(|| {
        let executor = Executor::default();
        let (task, handle) = executor.spawn(pending::<()>());
        let abort = handle.abort_handle();
        let other = executor.elsewhere(move || abort.abort());
        executor.run(task);
        assert!(block_on(handle).unwrap_err().is_cancelled());
        other.join().unwrap();
    });
}

#[test]
fn a_parked_thread_sees_what_was_written_before_each_wake() {
    for swapped in [false, true] {
        model(move || {
            let (here, there, memory) = (Parker::new(), Parker::new(), Plain::new());
            let (wake_here, wake_there) = (here.waker().clone(), there.waker().clone());
            let written = memory.clone();
            let serve = move || {
                for count in [1, 3] {
                    assert_eq!(memory.bump(), count);
                    wake_there.wake_by_ref();
                    assert!(here.park(None));
                }
            };
            let answer = move || {
                for count in [2, 4] {
                    assert!(there.park(None));
                    assert_eq!(written.bump(), count);
                    wake_here.wake_by_ref();
                }
            };
            if swapped { race(answer, serve) } else { race(serve, answer) }
        });
    }
}

#[test]
fn an_abort_publishes_its_callers_writes_to_the_destructor() {
    model(|| {
        let (executor, memory) = (Executor::default(), Plain::new());
        let guard = Dropped(memory.clone());
        let (task, handle) = executor.spawn(async move {
            let _held = guard;
            pending::<()>().await;
        });
        let (abort, written) = (handle.abort_handle(), memory.clone());
        let other = executor.elsewhere(move || (written.bump(), abort.abort()).1);
        executor.run(task);
        other.join().unwrap();
        assert_eq!(memory.get(), 2);
    });
}

#[test]
fn a_wake_that_merges_with_an_earlier_one_is_seen_by_the_poll_that_serves_both() {
    for swapped in [false, true] {
        model(move || {
            let (executor, ready) = (Executor::default(), Shared::new(AtomicBool::new(false)));
            let (is_ready, theirs) = (ready.clone(), executor.clone());
            let (task, handle, waker) = waiting(&executor, true, move || {
                if is_ready.load(Relaxed) { Poll::Ready(()) } else { Poll::Pending }
            });
            waker.wake_by_ref();
            let run = move || theirs.run(task.unwrap());
            let wake = move || (ready.store(true, Relaxed), waker.wake()).1;
            if swapped {
                race(wake, run)
            } else {
                race(run, wake)
            }
            executor.run_queued();
            assert!(handle.is_finished());
        });
    }
}

#[test]
fn a_claim_for_a_dump_sees_what_the_last_poll_left() {
    model(|| {
        let executor = Executor::default();
        let (_, handle, _waker) = waiting(&executor, false, || Poll::<()>::Pending);
        let mut members = Vec::new();
        executor.roster.walk(|member| members.push(member));
        let claim = |member: &crate::Member| {
            let (reply, unwind) = (std::sync::mpsc::channel().0, |_| Vec::new());
            // SAFETY: the task is `Send`, and is run or dropped as its executor would.
            let task = unsafe { member.claim(Request { key: 0, unwind, reply }) };
            member.withdraw();
            task
        };
        let (held, theirs) = (claim(&members[0]).unwrap(), executor.clone());
        let other = thread::spawn(move || theirs.run(held));
        let task = loop {
            match claim(&members[0]) {
                Some(task) => break task,
                None => thread::yield_now(),
            }
        };
        // A scheduler may look at a task before it runs it.
        assert!(!task.has_yielded());
        executor.run(task);
        other.join().unwrap();
        handle.abort();
        executor.run_queued();
    });
}
