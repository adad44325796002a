//! Waiting for a future from C, on a fiber or on a thread, and the timers that limit a wait.

pub(crate) mod timeout;
pub(crate) mod timer;
