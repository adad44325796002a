//! Keeping a paused clock from jumping past a signal that is on its way to a listener.

#![forbid(unsafe_code)]

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rt_core::Handle;
use rt_core::driver::{self, Service};

use super::{dispatcher, handler};
use crate::mutex::lock;

/// The time that another thread gets to run the handler for a signal that it has already taken from
/// the kernel. Nothing shows that it has.
const GRACE: Duration = Duration::from_micros(200);
/// After this many jumps with no signal, jumps stop waiting for [`GRACE`], so that a test which only
/// happens to listen stays fast.
const MAX_GRACE_JUMPS: u32 = 64;

/// Owns the callback that a runtime runs before each jump of its paused clock.
struct BeforeJumps {
    _call: Arc<dyn Fn() + Send + Sync>,
}

impl Service for BeforeJumps {
    fn open(runtime: &Handle) -> Self {
        let history = Mutex::new((0, 0));
        let call: Arc<dyn Fn() + Send + Sync> = Arc::new(move || {
            let (arrivals, jumps) = &mut *lock(&history);
            handler::handle_pending();
            if *jumps < MAX_GRACE_JUMPS {
                *jumps += 1;
                std::thread::sleep(GRACE);
            }
            let now = dispatcher::wait_until_all_notified();
            if std::mem::replace(arrivals, now) != now {
                *jumps = 0;
            }
        });
        driver::call_before_jumps(runtime, Arc::downgrade(&call));
        Self { _call: call }
    }
}

/// Call it when a listener waits. It does nothing outside a runtime.
#[inline]
pub(super) fn deliver_before_jumps() {
    driver::with_current(|runtime, _| _ = driver::service::<BeforeJumps>(runtime));
}
