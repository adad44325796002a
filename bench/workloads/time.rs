//! Timers and the blocking pool.
