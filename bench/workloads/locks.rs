//! Locks, semaphores and their kin.
