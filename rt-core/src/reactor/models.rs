//! Models of one descriptor's state. Loom cannot see into the kernel, so a socket's buffers are
//! relaxed counters, and the thread that fills them also plays the poller.

use std::sync::Arc;
use std::task::{Wake, Waker};

use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::Relaxed;
use rt_task::loom::{Condvar, Mutex, model, thread};

use super::interest::{Interest, Ready};
use super::state::{Direction, State};
use super::waiters::WaiterKey;

/// A task on a worker of its own. Only a wake ends its sleep, so a lost one is a deadlock.
#[derive(Default)]
struct Task {
    woken: Mutex<bool>,
    stirred: Condvar,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        *self.woken.lock() = true;
        self.stirred.notify_one();
    }
}

impl Task {
    fn sleep(&self) {
        let mut woken = self.woken.lock();
        while !std::mem::take(&mut *woken) {
            self.stirred.wait(&mut woken);
        }
    }
}

struct Socket {
    state: State,
    /// How many bytes have ever been there to read, and how much room to write.
    supplied: [AtomicUsize; 2],
}

impl Socket {
    fn new() -> Arc<Self> {
        Arc::new(Self { state: State::new(true, Ready::EMPTY), supplied: Default::default() })
    }

    /// Moves `bytes`, taking each short transfer as proof that there is no more for now.
    /// Returns false if the runtime shut down first.
    fn transfer(&self, direction: Direction, mut key: WaiterKey, bytes: usize) -> bool {
        let task = Arc::new(Task::default());
        let waker = Waker::from(Arc::clone(&task));
        loop {
            let report = self.state.report(direction.into());
            if report.is_shut_down() {
                return false;
            }
            if report.is_met() {
                if self.supplied[direction as usize].load(Relaxed) >= bytes {
                    return true;
                }
                self.state.clear(report, Ready::EMPTY);
            }
            if self.state.wait(direction.into(), &mut key, &waker) {
                task.sleep();
            }
        }
    }

    fn supply(&self, direction: Direction) {
        self.supplied[direction as usize].fetch_add(1, Relaxed);
        let ready = [Ready::READABLE, Ready::WRITABLE][direction as usize];
        let mut wakers = Vec::new();
        self.state.record(ready, &mut wakers);
        wakers.into_iter().for_each(Waker::wake);
    }

    fn spawn<R: 'static>(self: &Arc<Self>, run: fn(&Self) -> R) -> thread::JoinHandle<R> {
        let socket = Arc::clone(self);
        thread::spawn(move || run(&socket))
    }
}

#[test]
fn a_read_and_a_write_on_two_workers_lose_no_wake_up() {
    model(|| {
        let socket = Socket::new();
        let reader = socket.spawn(|socket| socket.transfer(Direction::Read, WaiterKey::READER, 1));
        let writer = socket.spawn(|socket| socket.transfer(Direction::Write, WaiterKey::WRITER, 1));
        socket.supply(Direction::Read);
        socket.supply(Direction::Write);
        assert!(reader.join().unwrap() && writer.join().unwrap());
    });
}

#[test]
fn a_short_read_does_not_clear_a_later_event_from_either_poller() {
    model(|| {
        let socket = Socket::new();
        let other_poller = socket.spawn(|socket| socket.supply(Direction::Read));
        let reader = socket.spawn(|socket| socket.transfer(Direction::Read, WaiterKey::READER, 2));
        socket.supply(Direction::Read);
        assert!(reader.join().unwrap());
        other_poller.join().unwrap();
    });
}

#[test]
fn a_waiter_that_leaves_takes_no_wake_up_from_another() {
    model(|| {
        let socket = Socket::new();
        let stays = socket.spawn(|socket| socket.transfer(Direction::Read, WaiterKey::NONE, 1));
        let leaves = socket.spawn(|Socket { state, .. }| {
            let mut key = WaiterKey::NONE;
            if state.wait(Direction::Read.into(), &mut key, Waker::noop()) {
                state.cancel(key);
            }
        });
        socket.supply(Direction::Read);
        assert!(stays.join().unwrap());
        leaves.join().unwrap();
    });
}

#[test]
fn write_events_are_on_once_a_write_has_blocked() {
    model(|| {
        let (socket, both) = (Socket::new(), Interest::READABLE | Interest::WRITABLE);
        socket.supply(Direction::Write);
        let watched = Arc::new(Mutex::new(both));
        let decide = {
            let (socket, watched) = (Arc::clone(&socket), Arc::clone(&watched));
            move || {
                let mut watched = watched.lock();
                *watched = socket.state.still_to_watch(both);
            }
        };
        let reader = thread::spawn(decide.clone());
        socket.state.clear(socket.state.report(Direction::Write.into()), Ready::EMPTY);
        decide();
        reader.join().unwrap();
        assert_eq!(*watched.lock(), both);
    });
}

#[test]
fn shutdown_ends_a_wait_that_races_with_it() {
    model(|| {
        let socket = Socket::new();
        let reader = socket.spawn(|socket| socket.transfer(Direction::Read, WaiterKey::NONE, 1));
        let mut wakers = Vec::new();
        socket.state.shut_down(&mut wakers);
        wakers.into_iter().for_each(Waker::wake);
        assert!(!reader.join().unwrap());
    });
}
