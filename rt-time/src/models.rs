//! Loom models of an entry racing with its wheel.

use std::pin::Pin;
use std::task::{Wake, Waker};

use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::{Acquire, Release};
use rt_task::loom::{Arc, model, thread};

use crate::monotonic::Nanos;
use crate::wheel::{Entry, Filed, Wheel};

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
fn filed() -> (Arc<Wheel>, Pin<Box<Entry>>, Probe) {
    let (wheel, mut entry, probe) =
        (Arc::new(Wheel::new()), Box::pin(Entry::new(100)), Probe::default());
    entry.as_mut().file(&wheel, probe.waker(), 0);
    (wheel, entry, probe)
}

fn expire_beside(wheel: &Arc<Wheel>, now: Nanos) -> thread::JoinHandle<usize> {
    let wheel = wheel.clone();
    thread::spawn(move || wheel.expire(now, || {}))
}

#[test]
fn firing_against_a_drop() {
    model(|| {
        let (wheel, entry, probe) = filed();
        let firing = expire_beside(&wheel, 100);
        drop(entry);
        assert_eq!(firing.join().unwrap(), probe.wakes());
        assert!(probe.is_released() && wheel.len() == 0);
    });
}

/// Loom reports a spare reference that is left behind as a leak.
#[test]
fn closing_against_a_retirement() {
    model(|| {
        let (wheel, mut entry, probe) = filed();
        let theirs = wheel.clone();
        let ending = thread::spawn(move || theirs.close());
        let retired = entry.as_mut().try_retire(&wheel).is_some();
        drop(entry);
        ending.join().unwrap();
        assert!(probe.wakes() == usize::from(!retired) && probe.is_released());
    });
}

/// Filing on another wheel takes no lock that the first wheel took, and overwrites the node as its
/// memory's next user would.
#[test]
fn firing_against_a_move_to_another_wheel() {
    model(|| {
        let (wheel, mut entry, old) = filed();
        let (other, new) = (Arc::new(Wheel::new()), Probe::default());
        let firing = expire_beside(&wheel, 100);
        entry.as_mut().file(&other, new.waker(), 0);
        assert_eq!(firing.join().unwrap(), old.wakes());
        other.expire(100, || {});
        assert!(new.wakes() == 1 && old.is_released() && new.is_released());
    });
}

#[test]
fn firing_against_a_later_deadline() {
    model(|| {
        let (wheel, mut entry, probe) = filed();
        let waker = probe.waker();
        let firing = expire_beside(&wheel, 100);
        assert!(entry.as_mut().set_deadline(5000).is_none());
        // A poll that the wake has caused must see that the entry needs filing again.
        assert!(probe.wakes() == 0 || !entry.will_wake(&waker));
        firing.join().unwrap();
        assert_eq!(entry.will_wake(&waker), probe.wakes() == 0);
        assert_eq!(wheel.expire(4999, || {}), 0);
        wheel.expire(5000, || {});
        assert_eq!(probe.wakes(), 1);
    });
}

#[test]
fn firing_against_an_earlier_deadline() {
    for in_place in [false, true] {
        model(move || {
            let (wheel, mut entry, probe) = filed();
            let firing = expire_beside(&wheel, 100);
            if in_place {
                entry.as_mut().try_move(&wheel, 50, 0);
            } else if let Some(waker) = entry.as_mut().set_deadline(50) {
                entry.as_mut().file(&wheel, waker, 0);
            }
            firing.join().unwrap();
            wheel.expire(100, || {});
            assert!(probe.wakes() == 1 && probe.is_released());
        });
    }
}

#[test]
fn a_worker_and_its_rescuer_fire_each_entry_once() {
    model(|| {
        let (wheel, _entry, first) = filed();
        let (mut later, second) = (Box::pin(Entry::new(101)), Probe::default());
        let firing = [expire_beside(&wheel, 100), expire_beside(&wheel, 101)];
        later.as_mut().file(&wheel, second.waker(), 0);
        let fired: usize = firing.map(|thread| thread.join().unwrap()).iter().sum();
        assert_eq!(fired + wheel.expire(101, || {}), 2);
        assert_eq!((first.wakes(), second.wakes()), (1, 1));
    });
}

#[test]
fn an_entry_that_races_with_close_is_refused_or_woken() {
    model(|| {
        let (wheel, probe) = (Arc::new(Wheel::new()), Probe::default());
        let theirs = wheel.clone();
        let closing = thread::spawn(move || theirs.close());
        let mut entry = Box::pin(Entry::new(100));
        let refused = matches!(entry.as_mut().file(&wheel, probe.waker(), 0), Filed::Refused(_));
        closing.join().unwrap();
        assert_eq!(probe.wakes(), usize::from(!refused));
    });
}
