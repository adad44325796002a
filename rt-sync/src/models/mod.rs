//! Loom models of every protocol in this crate. A lost wake-up shows as a deadlock or as a probe
//! that was not woken, and a missing ordering as a race on a `Plain` or on the primitive's own
//! cells.
//!
//! # Protocols
//!
//! Paths are under `src/`. A model is given by its file, or by the start of its name.
//!
//! - Wait list: serving against queueing, a change of waker, and a drop. Code: `wait_list/`.
//!   Models: `models/permits.rs`.
//! - Permits: take, give, forget, close and drop against each other; exclusion; downgrade.
//!   Code: `permits.rs`. Models: `models/permits.rs`.
//! - Barrier: two rounds back to back. Code: `barrier.rs`. Models: `models/permits.rs`.
//! - Notify: one, last and all, against each other and a future that is new, queued or dropped.
//!   Code: `notify.rs`. Models: `models/notify.rs`.
//! - Write-once slot: set against get, wait and set; a failed initializer against the next.
//!   Code: `once/`. Models: `models/once.rs`.
//! - Token tree: cancel against a wait, a new child, a second cancel and a splice; splices and
//!   compaction. Code: `token/tree.rs`. Models: `models/token.rs`.
//! - Tracker: the last task against close, reopen, wait and a new task; freeing.
//!   Code: `task_tracker/count.rs`. Models: `models/tracker.rs`.
//! - mpsc: the receiver waits; closing and dropping it, against sends and permits.
//!   Code: `mpsc/chan.rs`, `mpsc/consumer.rs`. Models: `models/mpsc.rs`.
//! - mpsc free slots: receives and permits free slots, against senders that wait or give up.
//!   Code: `mpsc/free_slots.rs`. Models: `models/mpsc.rs`.
//! - Strong and weak senders. Code: `senders.rs`. Models: `models/mpsc.rs`.
//! - Oneshot: the value, both wakers and the memory. Code: `oneshot/cell.rs`.
//!   Models: `models/oneshot.rs`.
//! - Broadcast: sending, evicting, waiting, subscribing and leaving; deferred releases.
//!   Code: `broadcast/chan.rs`, `broadcast/slot.rs`. Models: `models/broadcast.rs`.
//! - Watch: versions, subscribing, and the last receiver. Code: `watch/chan.rs`.
//!   Models: `models/watch.rs`.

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
