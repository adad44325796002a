//! Loom models of an entry racing with its wheel.
//!
//! # Protocols
//!
//! Paths are under `src/`. A model is given by its file, or by the start of its name.
//!
//! - A timer's cancellation against another thread that fires it, moves it or closes its wheel.
//!   Code: `wheel/node.rs`. Models: `a_cancellation_against_…`, `an_early_cancellation_against_…`.
//! - A timer's reset and poll against the same. Code: `wheel/node.rs`. Models:
//!   `a_later_deadline_and_a_poll_…`, `an_earlier_deadline_against_each_…`,
//!   `an_earlier_deadline_in_place_…`.
//! - A wheel's earliest deadline, under insertions and two threads that fire it: its worker, and
//!   another that takes over while that one is stuck. Code: `wheel/mod.rs`. Models:
//!   `a_worker_and_its_rescuer_fire_each_…`, `of_two_insertions_the_earlier_…`.

use std::pin::Pin;
use std::task::{Wake, Waker};

use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::{Acquire, Release};
use rt_task::loom::{Arc, model, thread};

use crate::monotonic::Nanos;
use crate::wheel::{RegisterOutcome, TimerEntry, Wheel};

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: std::sync::Arc<Self>) {
        self.0.fetch_add(1, Release);
    }
}

/// A waker that counts its wakes and its clones.
#[derive(Default)]
struct Probe(std::sync::Arc<Wakes>);

impl Probe {
    fn waker(&self) -> Waker {
        self.0.clone().into()
    }

    fn wakes(&self) -> usize {
        self.0.0.load(Acquire)
    }

    fn is_released(&self) -> bool {
        std::sync::Arc::strong_count(&self.0) == 1
    }
}

/// An entry that is due at 100.
fn registered_entry(wheel: &Arc<Wheel>) -> (Pin<Box<TimerEntry>>, Probe) {
    let (mut entry, probe) = (Box::pin(TimerEntry::new(100)), Probe::default());
    entry.as_mut().register(wheel, probe.waker(), 0);
    (entry, probe)
}

/// What another thread does to a wheel.
#[derive(Clone, Copy)]
enum WheelOp {
    Fire,
    /// Drains the entry's slot for an earlier neighbour, which moves the entry to another.
    MoveDown,
    Close,
}

/// What an entry's owner does. It returns whether it got its waker back, which is otherwise woken
/// once.
type Owner = fn(&Arc<Wheel>, &mut Pin<Box<TimerEntry>>, &Probe) -> bool;

/// Races `owner` with each [`WheelOp`], on either thread.
fn against_each_wheel_op(owner: Owner) {
    for op in [WheelOp::Fire, WheelOp::MoveDown, WheelOp::Close] {
        for owner_is_spawned in [false, true] {
            model(move || race(owner, op, owner_is_spawned));
        }
    }
}

fn race(owner: Owner, op: WheelOp, owner_is_spawned: bool) {
    let wheel = Arc::new(Wheel::new());
    let (mut entry, probe) = registered_entry(&wheel);
    let mut neighbour = Box::pin(TimerEntry::new(70));
    neighbour.as_mut().register(&wheel, Waker::noop().clone(), 0);
    let (ours, theirs) = (wheel.clone(), wheel.clone());
    let own = move || (owner(&ours, &mut entry, &probe), entry, probe);
    let op = move || match op {
        WheelOp::Fire => _ = theirs.expire(100, &|| {}),
        WheelOp::MoveDown => _ = theirs.expire(70, &|| {}),
        WheelOp::Close => theirs.close(),
    };
    let (given_back, _entry, probe) = if owner_is_spawned {
        let own = thread::spawn(own);
        op();
        own.join().unwrap()
    } else {
        let op = thread::spawn(op);
        (own(), op.join().unwrap()).0
    };
    wheel.expire(LATE, &|| {});
    assert_eq!((probe.wakes(), wheel.len()), (usize::from(!given_back), 0));
    assert!(probe.is_released());
    // Loom reports a spare reference that is left behind as a leak.
    wheel.close();
}

const LATE: Nanos = 5000;

/// Registering on another wheel takes no lock that the first wheel took, and overwrites the node as
/// its memory's next user would after a drop.
fn reuse(mut entry: Pin<&mut TimerEntry>) {
    let (other, probe) = (Arc::new(Wheel::new()), Probe::default());
    entry.as_mut().register(&other, probe.waker(), 0);
    other.expire(LATE, &|| {});
    assert!(probe.wakes() == 1 && probe.is_released());
}

#[test]
fn a_cancellation_against_each_wheel_op() {
    against_each_wheel_op(|_, entry, _| {
        (entry.as_mut().cancel().is_some(), reuse(entry.as_mut())).0
    });
}

#[test]
fn an_early_cancellation_against_each_wheel_op() {
    against_each_wheel_op(|wheel, entry, _| entry.as_mut().try_cancel_on(wheel).is_some());
}

#[test]
fn a_later_deadline_and_a_poll_against_each_wheel_op() {
    against_each_wheel_op(|_, entry, probe| {
        assert!(entry.as_mut().set_deadline(LATE).is_none());
        // A poll that the wake has caused must see that the entry needs registering again.
        assert!(probe.wakes() == 0 || !entry.will_wake(&probe.waker()));
        false
    });
}

#[test]
fn an_earlier_deadline_against_each_wheel_op() {
    against_each_wheel_op(|wheel, entry, _| {
        let Some(waker) = entry.as_mut().set_deadline(50) else { return false };
        matches!(entry.as_mut().register(wheel, waker, 0), RegisterOutcome::Closed(_))
    });
}

#[test]
fn an_earlier_deadline_in_place_against_each_wheel_op() {
    against_each_wheel_op(|wheel, entry, _| (entry.as_mut().try_move(wheel, 50, 0), false).1);
}

#[test]
fn a_worker_and_its_rescuer_fire_each_entry_once() {
    model(|| {
        let wheel = Arc::new(Wheel::new());
        let (_entry, first) = registered_entry(&wheel);
        let (mut later, second) = (Box::pin(TimerEntry::new(101)), Probe::default());
        let firing = [100, 101].map(|now| {
            let wheel = wheel.clone();
            thread::spawn(move || wheel.expire(now, &|| {}))
        });
        later.as_mut().register(&wheel, second.waker(), 0);
        let fired: usize = firing.map(|thread| thread.join().unwrap()).iter().sum();
        assert_eq!(fired + wheel.expire(101, &|| {}), 2);
        assert_eq!((first.wakes(), second.wakes()), (1, 1));
    });
}

#[test]
fn of_two_insertions_the_earlier_learns_that_the_worker_must_be_told() {
    model(|| {
        let wheel = Arc::new(Wheel::new());
        // These are too far apart to share a wake-up.
        let insertions = [100, 1_000_000].map(|deadline| {
            let (wheel, mut entry) = (wheel.clone(), Box::pin(TimerEntry::new(deadline)));
            thread::spawn(move || {
                (entry.as_mut().register(&wheel, Waker::noop().clone(), 0), entry)
            })
        });
        let [earlier, _later] = insertions.map(|thread| thread.join().unwrap());
        assert!(matches!(earlier.0, RegisterOutcome::Earliest) && wheel.earliest() == 100);
    });
}
