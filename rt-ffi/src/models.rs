//! Loom models of a task's handle, of counts, of ops that take turns, and of a completion queue.
//!
//! # Protocols
//!
//! Paths are under `src/`. A model is given by its file, or by the start of its name.
//!
//! - A shared join: against an abort, the task's end, other joiners and shutdown. Code:
//!   `op/join.rs`. Models: `a_join_that_races_…`, `of_two_joiners_…`,
//!   `shutdown_wakes_every_joiner`, `a_joiner_that_gives_up_…`.
//! - A handle's reference count. Code: `memory/block.rs`. Models: `the_last_reference_…`,
//!   `a_free_that_races_…`, `a_handle_goes_to_a_set_…`.
//! - Ops that take turns. Code: `op/ticket_queue.rs`. Models: `an_op_that_ends_or_gives_up_…`.
//! - A completion queue's wakes, sleepers and freed ops. Code: `op/completion_queue.rs`. Models:
//!   `a_thread_that_waits_on_a_queue_…`, `a_posted_op_that_is_freed_…`.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use rt_task::budget::Wait;
use rt_task::loom::{Plain, model, thread};
use rt_task::{Job, park};

use crate::boundary::pointer::Opaque;
use crate::boundary::status::*;
use crate::host::outcome::OpOutcome;
use crate::host::value::Value;
use crate::memory::block::CachedArc;
use crate::op::completion_queue::{CompletionQueue, Posted};
use crate::op::future::OpFuture;
use crate::op::join::JoinableTask;
use crate::op::ticket_queue::TicketQueue;
use crate::wait::timeout::poll_once;

type TaskRef = CachedArc<JoinableTask>;

/// A task whose value is one reference to the counter, which counts calls of `drop_value`.
fn task() -> (Job, TaskRef, Arc<AtomicUsize>) {
    extern "C" fn drop_value(value: Opaque) {
        // SAFETY: each model keeps its counter until its threads have ended.
        unsafe { &*value.0.cast::<AtomicUsize>() }.fetch_add(1, Relaxed);
    }
    let drops = Arc::new(AtomicUsize::new(0));
    let value = Opaque(Arc::as_ptr(&drops).cast_mut().cast());
    let (job, handle) = rt_task::job(move || Ok(Value::new(value, Some(drop_value))));
    (job, JoinableTask::new(handle, None, rt_task::budget::Wait::Join), drops)
}

fn status(outcome: OpOutcome) -> Status {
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
    match poll_once(None, |cx| join.as_mut().poll(cx)) {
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

#[test]
fn a_handle_goes_to_a_set_only_once_an_op_has_let_go_of_it() {
    model(|| {
        let (job, task, _drops) = task();
        let op = beside(&task, |task| task.is_finished());
        drop(JoinableTask::into_handle(task));
        op.join().unwrap();
        drop(job);
    });
}

#[test]
fn the_last_reference_sees_what_the_others_did() {
    struct Checked(Plain);
    impl Drop for Checked {
        fn drop(&mut self) {
            assert_eq!(self.0.get(), 1);
        }
    }
    for ours_writes in [false, true] {
        model(move || {
            let ours = CachedArc::new(|| Checked(Plain::new()));
            let theirs = ours.clone();
            let use_up = |reference: CachedArc<Checked>, writes: bool| {
                _ = writes.then(|| reference.0.bump())
            };
            let other = thread::spawn(move || use_up(theirs, !ours_writes));
            use_up(ours, ours_writes);
            other.join().unwrap();
        });
    }
}

/// A count of things to take, which wakes only its latest waiter.
#[derive(Default)]
struct Stock(usize, Option<Waker>);

impl Stock {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.1 = (self.0 == 0).then(|| cx.waker().clone());
        let Some(left) = self.0.checked_sub(1) else { return Poll::Pending };
        self.0 = left;
        Poll::Ready(())
    }
}

fn supply(queue: &TicketQueue<Stock>, count: usize) {
    let waiter = queue.with(|stock| {
        stock.0 += count;
        stock.1.take()
    });
    waiter.into_iter().for_each(Waker::wake);
}

#[test]
fn an_op_that_ends_or_gives_up_passes_its_turn_on() {
    for gives_up in [false, true] {
        model(move || {
            let queue = Arc::new(TicketQueue::new(Stock::default()));
            let [first, second] = [gives_up, false].map(|gives_up| {
                let queue = Arc::clone(&queue);
                thread::spawn(move || {
                    let mut take = pin!(queue.take(Wait::Other, Stock::poll));
                    match gives_up {
                        true => _ = poll_once(None, |cx| take.as_mut().poll(cx)),
                        false => park::block_on(take),
                    }
                })
            });
            supply(&queue, 2);
            first.join().unwrap();
            second.join().unwrap();
        });
    }
}

fn post(queue: &CompletionQueue, task: &TaskRef) -> Arc<Posted> {
    let task = task.clone();
    let future = OpFuture::new(|| async move { Ok(task.join().await) });
    let posted = Arc::new(queue.admit(future, [Opaque::NULL; 2]));
    posted.wake_by_ref();
    posted
}

#[test]
fn a_thread_that_waits_on_a_queue_misses_no_wake() {
    model(|| {
        let ((job, task, _drops), queue) = (task(), CompletionQueue::new());
        let posted = post(&queue, &task);
        let worker = thread::spawn(|| job.run());
        assert_eq!(status(park::block_on(queue.next()).1), RT_OK);
        worker.join().unwrap();
        posted.cancel();
    });
}

#[test]
fn a_posted_op_that_is_freed_delivers_its_value_or_leaves_it() {
    model(|| {
        let ((job, task, _drops), queue) = (task(), CompletionQueue::new());
        let posted = post(&queue, &task);
        let (worker, freer) = (thread::spawn(|| job.run()), thread::spawn(move || posted.cancel()));
        let delivered = queue.try_next().map(|(_, outcome)| status(outcome));
        drop(queue);
        worker.join().unwrap();
        freer.join().unwrap();
        assert_eq!(join(&task), if delivered.is_some() { RT_E_INVALID } else { RT_OK });
    });
}
