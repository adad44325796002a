//! The scheduler's promises, checked by counting steps of work and never by measuring time.
//!
//! Those about real-time threads, descriptors and caches need a process of their own, and are among
//! rt-core's tests.

mod events_go_first;
mod harness;
mod idle_is_free;
mod long_polls;
mod no_idle_worker;
mod nothing_starves;
mod priorities;
mod repeatable;
mod yielding;
