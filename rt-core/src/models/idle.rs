//! Parking and notifying. Loom reports a worker that is never woken as a deadlock.

use std::sync::Arc;
use std::task::Waker;

use rt_task::Class;
use rt_task::loom::atomic::AtomicBool;
use rt_task::loom::atomic::Ordering::Relaxed;
use rt_task::loom::{Plain, model, thread};
use rt_task::park::Parker;

use crate::queue::{Lane, Owner};
use crate::scheduler::Scheduler;
use crate::scheduler::idle::{Idle, Role};
use crate::scheduler::rundown::Rundown;
use crate::scheduler::victims::Opening;
use crate::{Builder, Handle};

/// A runtime with no threads.
fn workers(count: usize) -> Handle {
    Builder::new_multi_thread().open(count, None).unwrap()
}

fn park(idle: &Idle, worker: usize) -> Role {
    idle.park(worker, || Waker::noop().clone())
}

/// Waits as a listener that has announced its park.
fn listen(scheduler: &Scheduler, worker: usize) {
    scheduler.reactor.wait(true);
    scheduler.wake(scheduler.idle.unpark(worker, Role::Listener));
}

/// Publishes work while worker 0, the only searcher, stops. `stop` says whether it has a last look.
fn work_is_seen_or_wakes_a_worker(stop: fn(&Idle) -> bool) {
    model(move || {
        let shared = Arc::new((Idle::new(2), AtomicBool::new(false)));
        let (idle, work) = &*shared;
        assert_eq!((park(idle, 1), idle.start_searching(0)), (Role::Listener, 1));
        let theirs = Arc::clone(&shared);
        let maker = thread::spawn(move || {
            theirs.1.store(true, Relaxed);
            theirs.0.notify(1).is_some()
        });
        let seen = stop(idle) && work.load(Relaxed);
        assert!(maker.join().unwrap() || seen);
    });
}

#[test]
fn work_is_not_lost_as_the_last_searcher_parks() {
    work_is_seen_or_wakes_a_worker(|idle| park(idle, 0) == Role::Listener);
}

#[test]
fn work_is_not_lost_as_the_last_searcher_finds_other_work() {
    work_is_seen_or_wakes_a_worker(|idle| idle.stop_searching(0));
}

#[test]
fn a_rescuer_may_stop_a_search_that_is_starting_or_ending() {
    model(|| {
        let idle = Arc::new(Idle::new(2));
        park(&idle, 1);
        let theirs = Arc::clone(&idle);
        // Whoever stops the only search must learn that it was the last.
        let rescuer = thread::spawn(move || theirs.stop_searching(0));
        idle.start_searching(0);
        assert_ne!(idle.stop_searching(0), rescuer.join().unwrap());
        assert!(idle.notify(1).is_some());
    });
}

#[test]
fn two_rings_wake_two_listeners_even_if_they_merge() {
    model(|| {
        let handle = workers(2);
        let scheduler = &*handle.scheduler;
        let listeners = [0, 1].map(|worker| {
            assert_eq!(park(&scheduler.idle, worker), Role::Listener);
            let theirs = handle.clone();
            thread::spawn(move || listen(&theirs.scheduler, worker))
        });
        (0..2).for_each(|_| _ = scheduler.wake(scheduler.idle.notify(2)));
        listeners.into_iter().for_each(|listener| listener.join().unwrap());
        assert_eq!((scheduler.idle.parked(), scheduler.idle.start_searching(0)), (0, 2));
    });
}

#[test]
fn a_listener_that_leaves_by_itself_may_take_the_token_of_another() {
    model(|| {
        let idle = Arc::new(Idle::new(2));
        (0..2).for_each(|worker| _ = park(&idle, worker));
        let theirs = Arc::clone(&idle);
        let notifier = thread::spawn(move || theirs.notify(1).is_some());
        assert!(idle.unpark(0, Role::Listener).is_none());
        notifier.join().unwrap();
        assert_eq!((idle.parked(), idle.start_searching(0)), (1, 1));
    });
}

#[test]
fn a_worker_that_parks_as_both_listeners_leave_ends_up_listening() {
    model(|| {
        let handle = workers(3);
        let leavers = [0, 1].map(|worker| (worker, park(&handle.scheduler.idle, worker)));
        let leavers = leavers.map(|(worker, role)| {
            let theirs = handle.clone();
            thread::spawn(move || {
                let scheduler = &*theirs.scheduler;
                scheduler.wake(scheduler.idle.unpark(worker, role));
                scheduler.wake(scheduler.idle.replace_listener());
            })
        });
        let (idle, parker) = (&handle.scheduler.idle, Parker::new());
        if idle.park(2, || parker.waker().clone()) == Role::Sleeper {
            parker.sleep(None);
            assert!(idle.unpark(2, Role::Sleeper).is_none());
            assert_eq!(park(idle, 2), Role::Listener);
        }
        leavers.into_iter().for_each(|leaver| leaver.join().unwrap());
    });
}

#[test]
fn a_worker_that_opens_is_seen_by_one_that_parks_or_wakes_it() {
    model(|| {
        let handle = workers(2);
        let (scheduler, theirs) = (&*handle.scheduler, handle.clone());
        scheduler.idle.start_searching(1);
        let victim = thread::spawn(move || {
            let scheduler = &*theirs.scheduler;
            let owner =
                Owner::claim(scheduler.workers[0].queues.get(Class::DEFAULT).unwrap()).unwrap();
            owner.push(Lane::Ready, rt_task::spawn(async {}, drop::<rt_task::Task>).0);
            scheduler.victims.open(0, Opening::Surplus, Default::default());
            scheduler.notify();
        });
        park(&scheduler.idle, 1);
        if !scheduler.has_work_for(1) {
            listen(scheduler, 1);
        }
        victim.join().unwrap();
        assert_eq!(scheduler.workers[0].queues.drain(Vec::new).len(), 1);
    });
}

#[test]
fn a_vacant_rundown_has_seen_out_everyone_that_it_let_in() {
    model(|| {
        let (rundown, memory) = (Arc::new(Rundown::new()), Plain::new());
        let (theirs, written) = (Arc::clone(&rundown), memory.clone());
        let visitor = thread::spawn(move || theirs.enter().map_or(0, |_guard| written.bump()));
        rundown.close();
        let seen = rundown.is_vacant().then(|| memory.bump() - 1);
        let visits = visitor.join().unwrap();
        assert!(seen.is_none_or(|seen| seen == visits));
    });
}
