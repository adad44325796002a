//! Running a future on the calling thread.

#![forbid(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};

use rt_task::budget::Ration;
use rt_task::clock;
use rt_task::park::Parker;
use rt_task::spans::TaskSpan;

use super::{Main, Worker, submit, with_current};
use crate::probes::block_on::Listing;
use crate::scheduler::Scheduler;

/// Whether the caller runs a `current_thread` runtime's tasks while it waits.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Drive,
    Wait,
}

/// The caller has entered the runtime, and marked the thread as one that drives futures.
#[track_caller]
pub(crate) fn block_on<F: Future>(
    scheduler: &Scheduler,
    role: Role,
    mut future: Pin<&mut Option<F>>,
) -> F::Output {
    let (mut outcome, span) = (None, TaskSpan::of_block_on::<F>());
    let poll = |cx: &mut Context<'_>| {
        // On `current_thread` this is called inside a task, which would keep a panic for itself.
        let poll = || {
            let _span = span.enter();
            poll_or_drop(future.as_mut(), cx)
        };
        let result = match catch_unwind(AssertUnwindSafe(poll)) {
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(output)) => Ok(output),
            Err(panic) => Err(panic),
        };
        // Dropped here, so that its destructor is still inside the runtime.
        let _span = span.enter_last();
        outcome = Some((result, catch_unwind(AssertUnwindSafe(|| future.set(None)))));
        Poll::Ready(())
    };
    complete(scheduler, role, &RefCell::new(poll));
    if outcome.is_none() {
        scheduler.shut_down_if_failed(|| future.set(None));
    }
    let (panic, rest) = match outcome.expect("the future has completed") {
        (Ok(output), Ok(())) => return output,
        (Ok(output), Err(panic)) => (panic, (Some(output), Ok(()))),
        (Err(panic), dropped) => (panic, (None, dropped)),
    };
    rt_task::contain(|| drop(rest));
    resume_unwind(panic)
}

/// If the poll panics, the unwind drops the future, whose destructors so see `thread::panicking()`.
fn poll_or_drop<F: Future>(future: Pin<&mut Option<F>>, cx: &mut Context<'_>) -> Poll<F::Output> {
    struct Unwinding<'a, F>(Pin<&'a mut Option<F>>);
    impl<F> Drop for Unwinding<'_, F> {
        fn drop(&mut self) {
            rt_task::contain(|| self.0.set(None));
        }
    }
    let mut future = Unwinding(future);
    let poll = future.0.as_mut().as_pin_mut().expect("it has not completed").poll(cx);
    std::mem::forget(future);
    poll
}

/// Polls `main` until it completes or, for a caller that drives, a task's panic has closed the runtime.
#[track_caller]
fn complete<'a>(scheduler: &'a Scheduler, role: Role, main: &'a Main<'a>) {
    let may_drive = role == Role::Drive && scheduler.is_current_thread();
    if may_drive && drive(scheduler, main, &mut || {}) {
        return;
    }

    // Another thread has the worker, or this one is never to have it.
    let (parker, ration) = (Parker::new(), Ration::default());
    let mut listing = Listing::new(&scheduler.outside);
    listing.list_if_first(scheduler.id, parker.waker());
    loop {
        if may_drive {
            volunteer(scheduler, parker.waker());
            if drive(scheduler, main, &mut || listing.leave()) || scheduler.has_failed() {
                break;
            }
        }
        clock::start_slice(clock::now());
        if listing.poll(&parker, |cx| ration.poll(|| main.borrow_mut()(cx))).is_ready() {
            break;
        }
        if !parker.is_woken() {
            ration.note_wait();
        }
        if scheduler.is_closed() {
            // This may be a destructor on the one thread that would fire its timers.
            parker.sleep(scheduler.fire_all_timers());
        } else if scheduler.is_saturated() {
            parker.sleep(None);
        } else {
            parker.park(None);
        }
    }
    if may_drive {
        scheduler.waiters.lock().retain(|waker| !waker.will_wake(parker.waker()));
    }
}

/// Asks to be woken when the worker is next released.
fn volunteer(scheduler: &Scheduler, waker: &Waker) {
    let mut waiters = scheduler.waiters.lock();
    if !waiters.iter().any(|known| known.will_wake(waker)) {
        waiters.push(waker.clone());
    }
}

/// Runs the runtime's tasks until `main` completes. Returns false if the worker is taken, or if
/// the runtime closes first.
///
/// A task, the *stand-in*, polls `main`. So `main` takes its turn in the queues, and its waker is
/// as cheap as a task's. `on_claim` is called first, if this thread gets the worker.
#[track_caller]
fn drive<'a>(scheduler: &'a Scheduler, main: &'a Main<'a>, on_claim: &mut dyn FnMut()) -> bool {
    let done = Cell::new(false);
    let main = RefCell::new(|cx: &mut Context<'_>| main.borrow_mut()(cx).map(|()| done.set(true)));
    let (stand_in, handle) = submit::stand_in(poll_fn(poll_main));
    let (mut stand_in, mut outcome) = (Some(stand_in), Ok(()));
    with_the_worker(scheduler, Some(&main), &mut |worker| {
        on_claim();
        worker.take_injected_as_ready();
        stand_in.take().into_iter().for_each(|task| worker.poll((task, worker.classes.current())));
        // Only a seeded run that is stuck panics here. Its stand-in must not poll a later `main`.
        outcome = catch_unwind(AssertUnwindSafe(|| worker.run_main(&done))).inspect_err(|_| {
            worker.disown_finish();
            handle.abort();
        });
        true
    });
    outcome.unwrap_or_else(|panic| resume_unwind(panic));
    done.get()
}

/// One turn of a runtime inside another event loop. Returns whether more is ready to run.
#[track_caller]
pub(crate) fn tick(scheduler: &Scheduler) -> bool {
    let more = with_the_worker(scheduler, None, &mut |worker| worker.tick(None));
    scheduler.shut_down_if_failed(|| {});
    more
}

/// Runs `run` with a `current_thread` runtime's worker held, unless that is taken or closed.
pub(crate) fn borrow_the_worker(scheduler: &Scheduler, run: impl FnOnce()) {
    let mut run = Some(run);
    with_the_worker(scheduler, None, &mut |_| run.take().map(|run| run()).is_some());
}

/// Runs `run` as a `current_thread` runtime's worker, unless that is taken or closed. `run` returns
/// whether it may have left work, in which case any outer event loop is asked for a tick.
pub(crate) fn with_the_worker<'a>(
    scheduler: &'a Scheduler,
    main: Option<&'a Main<'a>>,
    run: &mut dyn FnMut(&Worker<'a>) -> bool,
) -> bool {
    let Some(guard) = scheduler.runners.enter() else { return false };
    let more = Worker::claim(scheduler, 0, main).is_some_and(|worker| {
        worker.return_from_host();
        let more = worker.as_current(|| with_seed(scheduler, || worker.carry_on(run)));
        worker.classes.trim();
        drop(worker);
        let waiters = std::mem::take(&mut *scheduler.waiters.lock());
        waiters.into_iter().for_each(Waker::wake);
        more
    });
    if more {
        scheduler.wake_host();
    }
    drop(guard);
    scheduler.stir_finisher();
    more
}

impl Worker<'_> {
    /// Calls `run` with the credit that the worker's last holder left for its lanes, and then saves
    /// that for the next.
    fn carry_on(&self, run: &mut dyn FnMut(&Self) -> bool) -> bool {
        if self.backlog() > 0 {
            self.classes.set_standing(std::mem::take(&mut *self.state.standing.lock()));
        }
        let more = run(self);
        if self.backlog() > 0 {
            *self.state.standing.lock() = self.classes.take_standing();
        }
        more
    }
}

/// For the thread that holds the worker.
fn with_seed<R>(scheduler: &Scheduler, run: impl FnOnce() -> R) -> R {
    let Some(seed) = &scheduler.seed else { return run() };
    let mut state = seed.load(Relaxed);
    let result = rt_task::with_seed(&mut state, run);
    seed.store(state, Relaxed);
    result
}

fn poll_main(cx: &mut Context<'_>) -> Poll<()> {
    with_current(|worker| worker.expect("only a worker polls a stand-in").poll_main(cx))
}
