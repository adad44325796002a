//! Sleeping, waking, the watch and the gate.

use std::sync::Arc;

use rt_task::loom::{Plain, Queue, model, thread};

use crate::scheduler::gate::Gate;
use crate::scheduler::idle::{Duty, Idle};

/// Publishes work beside `last_look`, which says whether the worker saw it, or else must be called.
fn work_is_seen_or_called_for(prepare: fn(&Idle), last_look: fn(&Idle, &Queue<()>) -> bool) {
    model(move || {
        let shared = Arc::new((Idle::new(2), Queue::new()));
        assert_eq!(shared.0.lie_down(1, true), None);
        prepare(&shared.0);
        let theirs = Arc::clone(&shared);
        let maker = thread::spawn(move || {
            theirs.1.push(());
            theirs.0.call().is_some()
        });
        let seen = last_look(&shared.0, &shared.1);
        assert!(maker.join().unwrap() || seen);
    });
}

#[test]
fn work_is_not_lost_as_the_last_searcher_lies_down() {
    work_is_seen_or_called_for(
        |idle| assert_eq!(idle.start_searching(0), 1),
        |idle, work| (idle.lie_down(0, true), !work.is_empty()).1,
    );
}

#[test]
fn work_is_not_lost_as_the_last_searcher_finds_other_work() {
    work_is_seen_or_called_for(
        |idle| assert_eq!(idle.start_searching(0), 1),
        |idle, work| idle.stop_searching(0) && !work.is_empty(),
    );
}

#[test]
fn a_rescuer_may_stop_a_search_that_is_starting_or_ending() {
    model(|| {
        let idle = Arc::new(Idle::new(2));
        assert_eq!(idle.lie_down(1, true), None);
        let theirs = Arc::clone(&idle);
        // Whoever stops the only search must learn that it was the last.
        let rescuer = thread::spawn(move || theirs.stop_searching(0));
        idle.start_searching(0);
        assert_ne!(idle.stop_searching(0), rescuer.join().unwrap());
        assert_eq!(idle.call().map(|call| call.worker), Some(1));
    });
}

#[test]
fn some_sleeper_keeps_watch_whenever_a_worker_is_awake() {
    model(|| {
        let idle = Arc::new(Idle::new(3));
        let _ = (idle.lie_down(1, true), idle.lie_down(2, true));
        let (caller, sleeper) = (Arc::clone(&idle), Arc::clone(&idle));
        let caller = thread::spawn(move || caller.call().unwrap().worker);
        let sleeper = thread::spawn(move || sleeper.lie_down(0, true));
        idle.duty(1);
        sleeper.join().unwrap();
        let called = caller.join().unwrap();
        assert_eq!(idle.duty(called), Duty::Search);
        assert_eq!((0..3).filter(|&worker| idle.duty(worker) == Duty::Watch).count(), 1);
    });
}

#[test]
fn a_vacant_gate_has_seen_out_everyone_that_it_let_in() {
    model(|| {
        let (gate, memory) = (Arc::new(Gate::new()), Plain::new());
        let (theirs, written) = (Arc::clone(&gate), memory.clone());
        let visitor = thread::spawn(move || theirs.enter().map_or(0, |_pass| written.bump()));
        gate.close();
        let seen = gate.is_vacant().then(|| memory.bump() - 1);
        let visits = visitor.join().unwrap();
        assert!(seen.is_none_or(|seen| seen == visits));
    });
}
