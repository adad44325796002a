//! The parts of an op, which is a future that C holds: what it waits for, the queues in which several
//! ops wait for one thing, and the ways in which its result is delivered.

pub(crate) mod callback;
pub(crate) mod closable_queue;
pub(crate) mod completion_queue;
pub(crate) mod fairness;
pub(crate) mod future;
pub(crate) mod join;
pub(crate) mod send_order;
pub(crate) mod ticket_queue;
