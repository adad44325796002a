//! Loom models of the schedulers: their parts alone, and whole runtimes.
//!
//! # Protocols
//!
//! Paths are under `src/`. A model is given by its file, or by the start of its name.
//!
//! - Stealing: a thief against growth, shrinking, wrapping, the newest task, moves between lanes,
//!   another thief; shutdown's drain. Code: `queue/ring.rs`. Models: `models/queue.rs`.
//! - Injection: a push against a take. Code: `queue/injection.rs`. Models: `an_injected_task_…`.
//! - Handing a worker on: a release against a claim, a thread on its way, another `block_on`,
//!   shutdown. Code: `queue/mod.rs`, `scheduler/hand_off.rs`, `worker/block_on.rs`.
//!   Models: `models/queue.rs`, `models/runtime.rs`.
//! - Parking and waking: new work against the last searcher; rings that merge; listeners that
//!   leave; a worker that opens; work for one worker. Code: `scheduler/idle.rs`,
//!   `scheduler/victims.rs`. Models: `models/idle.rs`, `models/runtime.rs`.
//! - The watchdog: a check-in and an excuse against a round. Code: `scheduler/watchdog.rs`.
//!   Models: `models/watchdog.rs`.
//! - The rescue: a rescuer against the worker coming back, and against its search.
//!   Code: `worker/watch.rs`. Models: `models/runtime.rs`, `models/idle.rs`.
//! - The alarm: threads that set it at once. Code: `reactor/combiner.rs`.
//!   Models: `the_last_run_of_combined_work_…`.
//! - Shutdown: closing against a spawn, a foreign wake, a running worker, a pinned task, the end of
//!   a job. Code: `scheduler/shutdown.rs`, `scheduler/rundown.rs`. Models: `models/runtime.rs`,
//!   `models/idle.rs`.
//! - A `LocalSet`: a foreign wake against its wait, its drop, and the reuse of a stand-in.
//!   Code: `local_set/inbox.rs`. Models: `models/sets.rs`.
//! - A `JoinSet`'s reports: a task's end against inserting, joining and detaching.
//!   Code: `join_set.rs`. Models: `models/sets.rs`.
//! - Readiness: events against a reader, a writer, a waiter that leaves, shutdown; write events
//!   turned off against a write that blocks. Code: `reactor/state.rs`. Models: `reactor/models.rs`.
//! - The stall monitor: its sleep against the start of a poll. Code: `probes/stall.rs`.
//!   Models: `models/stall.rs`.

mod idle;
mod queue;
mod runtime;
mod sets;
mod stall;
mod watchdog;
