//! The stall monitor's sleep. Loom reports a poll that it sleeps through as a deadlock.

use std::sync::Arc;

use rt_task::loom::atomic::AtomicBool;
use rt_task::loom::atomic::Ordering::Relaxed;
use rt_task::loom::{model, thread};

use crate::probes::stall::StallMonitor;

#[test]
fn the_monitor_does_not_sleep_through_the_start_of_a_poll() {
    model(|| {
        let shared = Arc::new((StallMonitor::new(), AtomicBool::new(false)));
        let theirs = Arc::clone(&shared);
        let worker = thread::spawn(move || {
            theirs.1.store(true, Relaxed);
            theirs.0.rouse();
        });
        shared.0.sleep_if(|| !shared.1.load(Relaxed));
        worker.join().unwrap();
    });
}
