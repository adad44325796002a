//! One poll, of a task or of any other future: its budget, and what it has done so far.

pub mod budget;
pub mod inspect;
pub(crate) mod poll_state;
