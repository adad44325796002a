use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, atomic};
use std::task::Wake;

use super::*;

/// Wakers that say whose was woken last.
#[derive(Default)]
struct Wakers(Arc<AtomicUsize>);

impl Wakers {
    fn of(&self, worker: usize) -> Waker {
        struct Named(Arc<AtomicUsize>, usize);
        impl Wake for Named {
            fn wake(self: Arc<Self>) {
                self.0.store(self.1, atomic::Ordering::Relaxed);
            }
        }
        Arc::new(Named(self.0.clone(), worker)).into()
    }

    /// The sleeper that `wake_up` is for, unless it is a ring.
    fn whose(&self, wake_up: WakeUp) -> Option<usize> {
        let WakeUp::Sleeper(waker) = wake_up else { return None };
        waker.wake();
        Some(self.0.load(atomic::Ordering::Relaxed))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Doing {
    Running,
    Searching,
    Parked(Role),
    /// A sleeper that was notified, and has still to unpark.
    Notified,
}

#[test]
fn whatever_workers_do_work_wakes_one_and_someone_listens() {
    use Doing::*;
    const WORKERS: usize = 5;
    let (mut random, wakers) = (fastrand::Rng::with_seed(1), Wakers::default());
    let (idle, mut doing, mut rings) = (Idle::new(WORKERS), [Running; WORKERS], 0);
    let count = |doing: &[Doing], of: &[Doing]| doing.iter().filter(|it| of.contains(it)).count();
    let (listener, sleeper) = (Parked(Role::Listener), Parked(Role::Sleeper));
    for _ in 0..20_000 {
        let worker = random.usize(..WORKERS);
        let searchers = count(&doing, &[Searching, Notified]) + rings;
        let parked = count(&doing, &[listener, sleeper]) - rings;
        assert_eq!(idle.parked(), parked as u64);
        let mut wake_up = None;
        match (doing[worker], random.u8(..5)) {
            (_, 0) => {
                let wanted = random.usize(1..3);
                wake_up = idle.notify(wanted as u64);
                assert_eq!(wake_up.is_some(), searchers < wanted && parked > 0);
            }
            (was @ (Running | Searching), 1) => {
                doing[worker] = Searching;
                assert_eq!(
                    idle.start_searching(worker) as usize,
                    searchers + usize::from(was == Running)
                );
            }
            (was @ (Running | Searching), 2) => {
                doing[worker] = Running;
                assert_eq!(idle.stop_searching(worker), was == Searching && searchers == 1);
                wake_up = idle.replace_listener();
            }
            (Running | Searching, _) => {
                doing[worker] = Parked(idle.park(worker, || wakers.of(worker)))
            }
            (was, _) => {
                doing[worker] = Searching;
                rings -= usize::from(was == listener && rings > 0);
                let role = if was == listener { Role::Listener } else { Role::Sleeper };
                assert_eq!(idle.unpark(worker, role).is_some(), was == listener && rings > 0);
            }
        }
        match wake_up.map(|wake_up| wakers.whose(wake_up)) {
            Some(Some(woken)) => assert!(std::mem::replace(&mut doing[woken], Notified) == sleeper),
            Some(None) => rings += 1,
            None => {}
        }
        assert!(count(&doing, &[listener]) as u64 <= LISTENERS);
        assert!(!doing.contains(&sleeper) || count(&doing, &[listener, Searching, Notified]) > 0);
    }
}

#[test]
fn the_last_sleeper_to_park_is_woken_first_and_the_listeners_last() {
    let (idle, wakers) = (Idle::new(512), Wakers::default());
    let park = |worker| idle.park(worker, || wakers.of(worker));
    (0..LISTENERS).for_each(|worker| assert_eq!(park(100 + worker as usize), Role::Listener));
    assert_eq!([4, 9].map(park), [Role::Sleeper; 2]);
    let woken = std::iter::from_fn(|| idle.notify(u64::MAX)).map(|wake_up| wakers.whose(wake_up));
    assert_eq!(Vec::from_iter(woken), [Some(9), Some(4), None, None][..2 + LISTENERS as usize]);
}
