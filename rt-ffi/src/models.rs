//! Loom models of a task's handle: joins against the task's end, each other, abort and free.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;

use rt_task::loom::{model, thread};
use rt_task::{Job, park};

use crate::api::status::*;
use crate::body::{Outcome, Value};
use crate::joint::TaskRef;
use crate::pointer::Opaque;
use crate::wait::look;

/// A task whose value is one reference to the counter, which counts calls of `drop_value`.
fn task() -> (Job, TaskRef, Arc<AtomicUsize>) {
    extern "C" fn drop_value(value: Opaque) {
        // SAFETY: each model keeps its counter until its threads have ended.
        unsafe { &*value.0.cast::<AtomicUsize>() }.fetch_add(1, Relaxed);
    }
    let drops = Arc::new(AtomicUsize::new(0));
    let value = Opaque(Arc::as_ptr(&drops).cast_mut().cast());
    let (job, handle) = rt_task::job(move || Ok(Value::new(value, Some(drop_value))));
    (job, TaskRef::new(handle, None), drops)
}

fn status(outcome: Outcome) -> Status {
    outcome.release().status
}

fn join(task: &TaskRef) -> Status {
    status(park::block_on(task.join()))
}

/// Runs `run` on another thread, with a reference of its own.
fn beside<R: 'static>(task: &TaskRef, run: fn(&TaskRef) -> R) -> thread::JoinHandle<R> {
    let task = task.clone();
    thread::spawn(move || run(&task))
}

#[test]
fn a_join_that_races_with_an_abort_gets_the_value_or_the_cancellation() {
    model(|| {
        let (job, task, drops) = task();
        let aborter = beside(&task, |task| task.abort());
        let worker = thread::spawn(|| job.run());
        assert!([RT_OK, RT_E_CANCELLED].contains(&join(&task)));
        drop(task);
        aborter.join().unwrap();
        worker.join().unwrap();
        assert_eq!(drops.load(Relaxed), 0);
    });
}

#[test]
fn of_two_joiners_both_wake_and_one_gets_the_value() {
    model(|| {
        let (job, task, drops) = task();
        let (other, worker) = (beside(&task, join), thread::spawn(|| job.run()));
        let mut statuses = [join(&task), other.join().unwrap()];
        statuses.sort_unstable();
        assert_eq!(statuses, [RT_E_INVALID, RT_OK]);
        worker.join().unwrap();
        drop(task);
        assert_eq!(drops.load(Relaxed), 0);
    });
}

#[test]
fn shutdown_wakes_every_joiner() {
    model(|| {
        let (job, task, _drops) = task();
        let (other, finisher) = (beside(&task, join), thread::spawn(|| drop(job)));
        assert_eq!([join(&task), other.join().unwrap()], [RT_E_CANCELLED; 2]);
        finisher.join().unwrap();
    });
}

/// Polls a join once and drops it, as a timeout or a freed op does.
fn give_up(task: &TaskRef) -> Status {
    let mut join = pin!(task.join());
    match look(None, |cx| join.as_mut().poll(cx)) {
        Poll::Ready(outcome) => status(outcome),
        Poll::Pending => RT_PENDING,
    }
}

#[test]
fn a_joiner_that_gives_up_does_not_strand_another() {
    model(|| {
        let (job, task, _drops) = task();
        let (quitter, worker) = (beside(&task, give_up), thread::spawn(|| job.run()));
        let statuses = [join(&task), quitter.join().unwrap()];
        assert_eq!(statuses.iter().filter(|&&status| status == RT_OK).count(), 1);
        worker.join().unwrap();
    });
}

#[test]
fn a_free_that_races_with_an_op_and_the_end_drops_an_untaken_value_once() {
    model(|| {
        let (job, task, drops) = task();
        let (op, worker) = (beside(&task, give_up), thread::spawn(|| job.run()));
        drop(task);
        let taken = op.join().unwrap() == RT_OK;
        worker.join().unwrap();
        assert_eq!(drops.load(Relaxed), usize::from(!taken));
    });
}
