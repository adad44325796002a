//! A condition variable for parking_lot's mutex that waits on std's.
//!
//! parking_lot's own keeps a thread-local with a destructor. A C thread that first waits inside a
//! key's destructor, as to free a runtime, is too late to run that, and leaks it.

use std::sync::{self, WaitTimeoutResult};
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

const UNPOISONED: &str = "nothing panics under a condition variable's own lock";

/// As with std's, a wait may end for no reason.
#[derive(Debug, Default)]
pub struct Condvar {
    /// A waiter takes this lock before it lets go of the caller's, so it misses no notification.
    waiters: sync::Mutex<usize>,
    signal: sync::Condvar,
}

impl Condvar {
    /// One that nobody waits on.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends one wait, if there is any.
    pub fn notify_one(&self) {
        if self.has_waiters() {
            self.signal.notify_one();
        }
    }

    /// Ends every wait.
    pub fn notify_all(&self) {
        if self.has_waiters() {
            self.signal.notify_all();
        }
    }

    fn has_waiters(&self) -> bool {
        *self.waiters.lock().expect(UNPOISONED) > 0
    }

    /// Unlocks `guard` and waits for a notification.
    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        self.wait_for(guard, Duration::MAX);
    }

    /// Like [`wait`](Self::wait), until `deadline` at most.
    pub fn wait_until<T>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        deadline: Instant,
    ) -> WaitTimeoutResult {
        self.wait_for(guard, deadline.saturating_duration_since(Instant::now()))
    }

    /// Like [`wait`](Self::wait), for `time` at most.
    pub fn wait_for<T>(&self, guard: &mut MutexGuard<'_, T>, time: Duration) -> WaitTimeoutResult {
        let mut waiters = self.waiters.lock().expect(UNPOISONED);
        *waiters += 1;
        MutexGuard::unlocked(guard, || {
            let (mut waiters, result) = self.signal.wait_timeout(waiters, time).expect(UNPOISONED);
            *waiters -= 1;
            result
        })
    }
}
