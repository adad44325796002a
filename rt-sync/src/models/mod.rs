//! Loom models of every protocol in this crate. A lost wake-up shows as a deadlock or as a probe that
//! was not woken, and a missing ordering as a race on a `Plain` or on the primitive's own cells.

mod broadcast;
mod mpsc;
mod notify;
mod once;
mod oneshot;
mod permits;
mod race;
mod token;
mod tracker;
mod watch;
