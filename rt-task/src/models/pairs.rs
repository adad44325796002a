//! Every operation on a task that has been polled, against every other, in both orders of threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::task::{self, Poll, Waker};

use super::{Dropped, Executor, Shared, race, waiting};
use crate::inspect::Request;
use crate::loom::atomic::AtomicBool;
use crate::loom::{Plain, model};
use Operation::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operation {
    RunToAWait,
    RunToTheEnd,
    DropTask,
    Wake,
    WakeByRef,
    CloneAndDropWaker,
    Abort,
    AbortAll,
    /// A dump finds the task, and claims it if it waits.
    Inspect,
    Join,
    DropHandle,
}

const ON_THE_TASK: [Operation; 3] = [RunToAWait, RunToTheEnd, DropTask];
const ON_THE_HANDLE: [Operation; 2] = [Join, DropHandle];
const OTHERS: [Operation; 6] = [Wake, WakeByRef, CloneAndDropWaker, Abort, AbortAll, Inspect];

/// A joiner that counts its wakes where loom cannot see, so that it orders nothing.
#[derive(Default)]
struct Joiner(AtomicUsize);

impl task::Wake for Joiner {
    fn wake(self: Shared<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// Only the two operations have claims on the cell, so either may be the one to free it. Loom checks
/// that one does, after every other access.
fn run_pair(pair: [Operation; 2], has_joiner: bool) {
    let any = |kinds: &[Operation]| pair.iter().any(|operation| kinds.contains(operation));
    let executor = Executor::default();
    let (future_drops, output_drops) = (Plain::new(), Plain::new());
    let (polls, output) = (Dropped(future_drops.clone()), output_drops.clone());
    let ready = Shared::new(AtomicBool::new(any(&[RunToTheEnd])));
    let (is_ready, produced) = (ready.clone(), Shared::new(OnceLock::new()));
    let produce = produced.clone();
    let (mut task, mut handle, waker) = waiting(&executor, any(&ON_THE_TASK), move || {
        assert_eq!(polls.count(), 0);
        if !is_ready.load(Relaxed) {
            return Poll::Pending;
        }
        produce.set(()).unwrap();
        Poll::Ready(Dropped(output.clone()))
    });
    let (first, second) = (Shared::<Joiner>::default(), Shared::<Joiner>::default());
    assert!(!has_joiner || handle.poll_finished(&first.clone().into()).is_pending());
    let (mut handle, unresolved) = (Some(handle), Shared::new(Mutex::new(None)));

    let mut aborts = pair.map(|it| (it == Abort).then(|| handle.as_ref().unwrap().abort_handle()));
    let [here, there] = [0, 1].map(|side| {
        let (operation, abort) = (pair[side], aborts[side].take());
        let task = task.take_if(|_| ON_THE_TASK.contains(&operation));
        let handle = handle.take_if(|_| ON_THE_HANDLE.contains(&operation));
        let waker =
            matches!(operation, Wake | WakeByRef | CloneAndDropWaker).then(|| waker.clone());
        let joiner = (operation == Join).then(|| Waker::from(second.clone()));
        let (executor, ready, unresolved) = (executor.clone(), ready.clone(), unresolved.clone());
        move || {
            if matches!(operation, Wake | WakeByRef) {
                ready.store(true, Relaxed);
            }
            match operation {
                RunToAWait | RunToTheEnd => executor.run(task.unwrap()),
                DropTask => drop(task),
                Wake => waker.unwrap().wake(),
                WakeByRef => waker.unwrap().wake_by_ref(),
                CloneAndDropWaker => drop(waker.clone()),
                Abort => abort.unwrap().abort(),
                AbortAll => executor.roster.abort_all(),
                Inspect => executor.roster.walk(|member| {
                    let (reply, unwind) = (std::sync::mpsc::channel().0, |_| Vec::new());
                    // SAFETY: the task is `Send`, and is run as its executor would.
                    let task = unsafe { member.claim(Request { key: 0, unwind, reply }) };
                    task.into_iter().for_each(|task| executor.run(task));
                    member.withdraw();
                }),
                Join => {
                    let mut handle = handle.unwrap();
                    match handle.poll_finished(&joiner.unwrap()) {
                        Poll::Ready(()) => assert!(handle.try_join().is_some()),
                        Poll::Pending => *unresolved.lock().unwrap() = Some(handle),
                    }
                }
                DropHandle => drop(handle),
            }
            executor.run_queued();
        }
    });
    drop((handle, waker));
    race(here, there);

    // A task joins the roster at its first wait, so `abort_all` may miss one that was still queued.
    if any(&[RunToTheEnd, DropTask, Wake, WakeByRef, Abort]) {
        assert_eq!(future_drops.get(), 1, "{pair:?} left the task unfinished");
    } else if !any(&[AbortAll]) {
        assert_eq!(future_drops.get(), 0, "{pair:?} ended the task");
    }
    executor.roster.abort_all();
    executor.run_queued();
    let waited = unresolved.lock().unwrap().take().is_some();
    assert_eq!(second.0.load(Relaxed), usize::from(waited), "wakes of the joiner after {pair:?}");
    assert!(!waited || first.0.load(Relaxed) == 0, "{pair:?} woke a joiner that was replaced");
    assert_eq!([&first, &second].map(Shared::strong_count), [1, 1], "{pair:?} leaked a joiner");
    assert_eq!((future_drops.get(), output_drops.get()), (1, produced.get().is_some().into()));
}

fn race_all(these: &[Operation], those: &[Operation]) {
    for pair in these.iter().flat_map(|&a| those.iter().flat_map(move |&b| [[a, b], [b, a]])) {
        model(move || run_pair(pair, false));
        if pair.iter().any(|operation| ON_THE_HANDLE.contains(operation)) {
            model(move || run_pair(pair, true));
        }
    }
}

#[test]
fn the_holder_of_a_task_races_with_its_handle() {
    race_all(&ON_THE_TASK, &ON_THE_HANDLE);
}

#[test]
fn the_holder_of_a_task_races_with_wakers_aborts_and_the_roster() {
    race_all(&ON_THE_TASK, &OTHERS);
}

#[test]
fn a_handle_races_with_wakers_aborts_and_the_roster() {
    race_all(&ON_THE_HANDLE, &OTHERS);
}

#[test]
fn wakers_aborts_and_the_roster_race_with_each_other() {
    for first in 0..OTHERS.len() {
        race_all(&OTHERS[first..=first], &OTHERS[first..]);
    }
}
