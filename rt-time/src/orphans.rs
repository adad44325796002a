//! Timers that are still awaited after their runtime has ended, with no other to take them over.
//!
//! Firing them early, hanging or panicking would each punish a program for a race with shutdown
//! that it cannot avoid. So one thread serves them, for as long as there are any.

#![forbid(unsafe_code)]

use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::thread::{self, Thread};
use std::time::Duration;

use rt_task::PerProcess;
use rt_task::loom::Arc;

use crate::monotonic;
use crate::wheel::{RegisterOutcome, TimerEntry, Wheel};

/// Cancelling a timer does not wake the thread, so it checks this often whether it can exit.
const LINGER: Duration = Duration::from_millis(100);

/// The thread and the wheel that it fires, while it runs.
type OrphanThread = Option<(Arc<Wheel>, Thread)>;

/// Entries are registered, and the thread ends, only under this lock.
fn orphan_thread() -> MutexGuard<'static, OrphanThread> {
    static ORPHAN_THREAD: PerProcess<Mutex<OrphanThread>> = PerProcess::new();
    ORPHAN_THREAD.get_or_init(Mutex::default).lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has `waker` woken at the deadline of `entry`, which is on no wheel. If the OS refuses to spawn
/// the thread, `waker` is woken at once: the next poll checks the clock, and tries again.
#[cold]
pub(crate) fn register(entry: Pin<&mut TimerEntry>, waker: Waker) {
    let mut orphan_thread = orphan_thread();
    if orphan_thread.is_none() {
        *orphan_thread = start();
    }
    let Some((wheel, thread)) = &*orphan_thread else {
        drop(orphan_thread);
        return rt_task::wake_contained(waker);
    };
    if let RegisterOutcome::Earliest = entry.register(wheel, waker, monotonic::now()) {
        thread.unpark();
    }
}

fn start() -> OrphanThread {
    let wheel = Arc::new(Wheel::new());
    let served = wheel.clone();
    let thread = thread::Builder::new().name("rt-timers".into());
    let thread = rt_task::spawner::spawn_thread(thread, move || serve(&served));
    Some((wheel, thread.ok()?.thread().clone()))
}

fn serve(wheel: &Wheel) {
    loop {
        wheel.expire(monotonic::now(), &|| {});
        if orphan_thread().take_if(|_| wheel.len() == 0).is_some() {
            return;
        }
        let wait = wheel.alarm().saturating_sub(monotonic::now());
        thread::park_timeout(LINGER.min(Duration::from_nanos(wait)));
    }
}
