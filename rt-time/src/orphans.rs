//! Timers that are still awaited after their runtime has ended, with no other to take them over.
//!
//! Firing them early, hanging or panicking would each punish a program for a race with shutdown that
//! it cannot avoid. So one thread serves them, for as long as there are any.

#![forbid(unsafe_code)]

use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::thread::{self, Thread};
use std::time::Duration;

use rt_task::PerProcess;
use rt_task::loom::Arc;

use crate::monotonic;
use crate::wheel::{Entry, Filed, Wheel};

/// A cancellation tells nobody, so the thread looks this often for whether it can end.
const LINGER: Duration = Duration::from_millis(100);

type Keeper = Option<(Arc<Wheel>, Thread)>;

/// Entries are filed, and the thread ends, only under this lock.
fn keeper() -> MutexGuard<'static, Keeper> {
    static KEEPER: PerProcess<Mutex<Keeper>> = PerProcess::new();
    KEEPER.get_or_init(Mutex::default).lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has `waker` woken at the deadline of `entry`, which is on no wheel. While the OS refuses the thread
/// it is woken at once, so its polls watch the clock, and each tries again.
#[cold]
pub(crate) fn file(entry: Pin<&mut Entry>, waker: Waker) {
    let mut keeper = keeper();
    if keeper.is_none() {
        *keeper = start();
    }
    let Some((wheel, thread)) = &*keeper else {
        drop(keeper);
        return rt_task::wake_contained(waker);
    };
    if let Filed::First = entry.file(wheel, waker, monotonic::now()) {
        thread.unpark();
    }
}

fn start() -> Keeper {
    let wheel = Arc::new(Wheel::new());
    let served = wheel.clone();
    let thread = thread::Builder::new().name("rt-timers".into());
    let thread = rt_task::spawner::spawn_thread(thread, move || serve(&served));
    Some((wheel, thread.ok()?.thread().clone()))
}

fn serve(wheel: &Wheel) {
    loop {
        wheel.expire(monotonic::now(), &|| {});
        if keeper().take_if(|_| wheel.len() == 0).is_some() {
            return;
        }
        let wait = wheel.alarm().saturating_sub(monotonic::now());
        thread::park_timeout(LINGER.min(Duration::from_nanos(wait)));
    }
}
