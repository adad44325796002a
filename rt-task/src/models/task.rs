//! Loom models of the state word, the roster and the parker.

use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use crate::loom::atomic::AtomicBool;
use crate::loom::atomic::Ordering::Relaxed;
use crate::loom::{Plain, Queue, model, thread};
use crate::park::{Parker, block_on};
use crate::{JoinHandle, Ran, Roster, Task};

/// `Arc`s here are std's, which loom cannot see, so that they order nothing.
type Shared<T> = std::sync::Arc<T>;

#[derive(Clone, Default)]
struct Executor {
    queue: Shared<Queue<Task>>,
    roster: Shared<Roster>,
}

impl Executor {
    fn spawn<T: Send + 'static>(
        &self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> (Task, JoinHandle<T>) {
        let queue = Shared::clone(&self.queue);
        crate::spawn(future, move |task| queue.push(task))
    }

    fn run(&self, mut task: Task) {
        while let Ran::Again { task: again, .. } = task.run(&self.roster) {
            task = again;
        }
    }

    fn run_queued(&self) {
        while let Some(task) = self.queue.pop() {
            self.run(task);
        }
    }

    /// Runs `step` on another thread, which then runs whatever is queued.
    fn elsewhere(&self, step: impl FnOnce() + Send + 'static) -> thread::JoinHandle<()> {
        let executor = self.clone();
        thread::spawn(move || {
            step();
            executor.run_queued();
        })
    }
}

/// Bumps its memory when it is dropped.
struct Dropped(Plain);

impl Drop for Dropped {
    fn drop(&mut self) {
        self.0.bump();
    }
}

/// A task that has been polled once, and a waker for it. Its later polls call `poll`.
fn waiting<T: Send + 'static>(
    executor: &Executor,
    yields: bool,
    mut poll: impl FnMut() -> Poll<T> + Send + 'static,
) -> (Option<Task>, JoinHandle<T>, Waker) {
    let (send, receive) = std::sync::mpsc::channel();
    let mut send = Some(send);
    let (task, handle) = executor.spawn(poll_fn(move |cx| {
        let Some(send) = send.take() else { return poll() };
        send.send(cx.waker().clone()).unwrap();
        if yields {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }));
    let task =
        if let Ran::Again { task, .. } = task.run(&executor.roster) { Some(task) } else { None };
    (task, handle, receive.recv().unwrap())
}

#[test]
fn a_wake_publishes_the_wakers_writes_whatever_state_it_finds() {
    for (queued, by_ref) in [(false, false), (false, true), (true, false), (true, true)] {
        model(move || {
            let (executor, flag) = (Executor::default(), Shared::new(AtomicBool::new(false)));
            let seen = Shared::clone(&flag);
            let ready = move || if seen.load(Relaxed) { Poll::Ready(()) } else { Poll::Pending };
            let (task, handle, waker) = waiting(&executor, queued, ready);
            let other = executor.elsewhere(move || {
                flag.store(true, Relaxed);
                if by_ref { waker.wake_by_ref() } else { waker.wake() }
            });
            task.into_iter().for_each(|task| executor.run(task));
            other.join().unwrap();
            assert!(handle.is_finished());
        });
    }
}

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
fn an_output_whose_handle_is_dropped_is_dropped_once() {
    for (polled, keeps_abort_handle) in [(false, false), (true, false), (false, true)] {
        model(move || {
            let (executor, drops) = (Executor::default(), Plain::new());
            let output = Dropped(drops.clone());
            let (task, mut handle) = executor.spawn(async { output });
            let abort = keeps_abort_handle.then(|| handle.abort_handle());
            let parker = Parker::new();
            assert!(!polled || handle.poll_finished(parker.waker()).is_pending());
            let runner = thread::spawn(move || executor.run(task));
            drop((handle, abort));
            runner.join().unwrap();
            assert_eq!(drops.bump(), 2);
        });
    }
}

#[test]
fn the_last_of_a_handle_and_a_waker_frees_the_cell() {
    model(|| {
        let executor = Executor::default();
        let (task, handle, waker) = waiting(&executor, true, || Poll::Ready(()));
        executor.run(task.unwrap());
        let other = thread::spawn(|| waker.wake());
        drop(handle);
        other.join().unwrap();
    });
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
fn a_parked_thread_sees_what_was_written_before_its_wake() {
    model(|| {
        let (parker, memory) = (Parker::new(), Plain::new());
        let (waker, written) = (parker.waker().clone(), memory.clone());
        let other = thread::spawn(move || {
            written.bump();
            waker.wake();
        });
        assert!(parker.park(None));
        assert_eq!(memory.bump(), 2);
        other.join().unwrap();
    });
}
