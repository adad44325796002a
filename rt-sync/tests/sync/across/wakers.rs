//! Wakers that change, panic, call back into the primitive, or wake others.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::thread;

use super::waits::{Case, Kind, for_each_case};
use crate::allocator::assert_frees_all;
use crate::probe::{Event, OnDrop, Probe, hooked_waker, panic_of};

/// A waker that panics, without a message, at the first `event` of any of its clones.
fn faulty(event: Event) -> Waker {
    let armed = AtomicBool::new(true);
    hooked_waker(move |now| {
        if now == event && armed.swap(false, Relaxed) {
            resume_unwind(Box::new("faulty"));
        }
    })
}

fn panics<R>(run: impl FnOnce() -> R) -> bool {
    catch_unwind(AssertUnwindSafe(run)).is_err()
}

#[test]
fn only_the_latest_waker_is_woken() {
    for_each_case(|case| {
        let rig = (case.rig)(1);
        let mut waiting = Probe::new((rig.wait)());
        assert!(
            waiting.poll_with(&hooked_waker(|event| assert!(event != Event::Wake))).is_pending()
        );
        waiting.assert_waits();
        waiting.assert_waits();
        (rig.release)();
        waiting.finish();
    });
}

/// Each visit takes the primitive's lock, and would never return if that were held.
#[test]
fn no_waker_is_cloned_woken_or_dropped_under_a_lock() {
    for_each_case(|case| {
        // A visit to a barrier would be an arrival.
        if case.kind == Kind::Single || case.name == "barrier" {
            return;
        }
        let (rig, waits) = case.with_waits(4);
        let waker = hooked_waker(move |_| _ = Probe::new((rig.wait)()).poll());
        let mut line: Vec<_> = waits.into_iter().map(Probe::new).collect();
        assert!(line.iter_mut().all(|probe| probe.poll_with(&waker).is_pending()));
        line[0].assert_waits();
        line.remove(1);
        (rig.release)();
        assert!(line.iter_mut().all(|probe| probe.poll().is_ready()));
    });
}

/// A waker is cloned between the first look and the lining up, and again when it is replaced.
#[test]
fn a_release_from_inside_a_wakers_clone_is_not_missed() {
    for_each_case(|case| {
        for waited_before in [false, true] {
            let rig = (case.rig)(1);
            let (mut probe, release) = (Probe::new((rig.wait)()), Mutex::new(Some(rig.release)));
            if waited_before {
                probe.assert_waits();
            }
            let waker = hooked_waker(move |_| {
                let release = release.lock().unwrap().take();
                release.into_iter().for_each(|release| release());
            });
            assert!(probe.poll_with(&waker).is_ready());
        }
    });
}

#[test]
fn a_wake_that_panics_costs_nobody_a_wake_up_and_leaks_nothing() {
    for_each_case(|case| {
        for (count, unwinding) in [(1, false), (1, true), (3, false), (3, true)] {
            assert_frees_all(|| {
                let (rig, waits) = case.with_waits(count);
                let mut line: Vec<_> = waits.into_iter().map(Probe::new).collect();
                let last = line.split_off(line.len().min(2));
                assert!(line.iter_mut().all(|it| it.poll_with(&faulty(Event::Wake)).is_pending()));
                let last = last.into_iter().map(Probe::waits).collect::<Vec<_>>();
                let mut release = Some(rig.release);
                let panicked = panics(|| {
                    let _release = OnDrop(|| release.take().unwrap()());
                    if unwinding {
                        resume_unwind(Box::new(()));
                    }
                });
                // A receive keeps the panic to itself, so as not to lose its message.
                assert_eq!(panicked, unwinding || case.name != "mpsc send, receive");
                for mut probe in line {
                    // In a line, each wakes the next as it finishes.
                    panics(|| assert!(probe.poll().is_ready()));
                }
                last.into_iter().for_each(Probe::finish);
            });
        }
    });
}

#[test]
fn a_clone_or_a_drop_of_a_waker_that_panics_holds_nobody_back() {
    for_each_case(|case| {
        for (event, replaced) in [(Event::Clone, true), (Event::Drop, false), (Event::Drop, true)] {
            assert_frees_all(|| {
                let ((rig, waits), waker) = (case.with_waits(2), faulty(event));
                let mut waits = waits.into_iter();
                let mut first = Probe::waiting(waits.next().unwrap());
                let rest: Vec<_> = waits.map(Probe::waiting).collect();
                let panicked = panics(|| {
                    let _ = first.poll_with(&waker);
                    if replaced {
                        first.assert_waits();
                    }
                }) | panics(|| drop(first));
                // An mpsc receiver keeps a drop's panic to itself.
                assert!(panicked || (case.name.starts_with("mpsc recv") && event == Event::Drop));
                (rig.release)();
                rest.into_iter().for_each(Probe::finish);
            });
        }
    });
}

#[test]
fn the_first_of_several_panics_is_the_one_that_is_raised() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            resume_unwind(Box::new(()));
        }
    }
    let notify = rt_sync::Notify::new();
    let second = hooked_waker(|event| {
        if event == Event::Wake {
            resume_unwind(Box::new(Bomb));
        }
    });
    let _faulty = [&faulty(Event::Wake), &second].map(|waker| {
        let mut probe = Probe::new(notify.notified());
        assert!(probe.poll_with(waker).is_pending());
        probe
    });
    let last = Probe::waiting(notify.notified());
    assert_eq!(panic_of(|| notify.notify_waiters()), "faulty");
    last.finish();
}

/// Makes `length` waits, each of whose wakers releases the next, and releases the first.
pub fn check_chain(case: &Case, length: usize) {
    thread_local!(static DEPTH: Cell<u32> = const { Cell::new(0) });
    let mut next: Box<dyn FnOnce() + Send> = Box::new(|| ());
    let link = |_| {
        let rig = (case.rig)(1);
        let release = Mutex::new(Some(std::mem::replace(&mut next, rig.release)));
        let waker = hooked_waker(move |event| {
            if event == Event::Wake {
                assert!(DEPTH.replace(DEPTH.get() + 1) < 64);
                let release = release.lock().unwrap().take();
                release.unwrap()();
                DEPTH.set(DEPTH.get() - 1);
            }
        });
        let mut wait = (rig.wait)();
        assert!(wait.as_mut().poll(&mut std::task::Context::from_waker(&waker)).is_pending());
        wait
    };
    let waits: Vec<_> = (0..length).map(link).collect();
    next();
    waits.into_iter().for_each(crate::probe::now);
}

#[test]
fn a_chain_of_wakers_that_wake_wakers_runs_in_bounded_stack() {
    for_each_case(|case| assert_frees_all(|| check_chain(case, 150)));
}

#[test]
fn every_primitive_works_in_a_thread_locals_destructor() {
    type Destructor = OnDrop<Box<dyn FnMut()>>;
    thread_local! {
        static EARLY: RefCell<Option<Destructor>> = const { RefCell::new(None) };
        static LATE: RefCell<Option<Destructor>> = const { RefCell::new(None) };
    }
    fn exercise() {
        for_each_case(|case| {
            check_chain(case, 2);
            let rig = (case.rig)(1);
            let mut wait = (rig.wait)();
            let mut release = Some(rig.release);
            rt_task::park::block_on(std::future::poll_fn(|cx| {
                let poll = wait.as_mut().poll(cx);
                if !cx.waker().will_wake(Waker::noop()) {
                    release.take().into_iter().for_each(|release| release());
                }
                poll
            }));
        });
    }
    let ran = Arc::new(Mutex::new(0));
    let destructor = |ran: Arc<Mutex<u32>>| {
        Some(OnDrop(Box::new(move || *ran.lock().unwrap() += u32::from(!panics(exercise))) as _))
    };
    let count = ran.clone();
    // Whichever way destructors are ordered, one of the two follows those of the primitives' own.
    let thread = thread::spawn(move || {
        EARLY.set(destructor(count.clone()));
        exercise();
        LATE.set(destructor(count));
    });
    thread.join().unwrap();
    assert_eq!(*ran.lock().unwrap(), 2);
}
