//! Keeping a paused clock from jumping past a signal that is on its way to a listener.

#![forbid(unsafe_code)]

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rt_core::Handle;
use rt_core::driver::{self, Service};

use super::{handler, relay};
use crate::mutex::lock;

/// The time that another thread gets to run the handler for a signal that it has already taken from
/// the kernel. Nothing shows that it has.
const GRACE: Duration = Duration::from_micros(200);
/// After this many jumps with no arrival, signals are not what is being tested, and jumps get no grace.
const WATCHFUL_JUMPS: u32 = 64;

/// A runtime's call before each jump, which lasts as long as this does.
struct BeforeJumps {
    _call: Arc<dyn Fn() + Send + Sync>,
}

impl Service for BeforeJumps {
    fn open(runtime: &Handle) -> Self {
        let history = Mutex::new((0, 0));
        let call: Arc<dyn Fn() + Send + Sync> = Arc::new(move || {
            let (arrivals, jumps) = &mut *lock(&history);
            handler::handle_pending();
            if *jumps < WATCHFUL_JUMPS {
                *jumps += 1;
                std::thread::sleep(GRACE);
            }
            let now = relay::wait_for_announcements();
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
