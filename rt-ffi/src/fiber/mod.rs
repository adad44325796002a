//! Fibers: tasks that have a stack, so that the host's code can wait in the middle of a function.
//!
//! A fiber is an ordinary task whose poll switches to its stack. A wait polls its future there, with
//! the task's waker, and switches back if that is pending. To drop the task is to resume the fiber
//! with every wait failing, until its function returns.

mod cache;
mod overflow;
mod stack;
mod switch;
mod sys;
pub(crate) mod task;
pub(crate) mod thread;
