//! Child processes.
//!
//! A child runs on when its [`Child`] is dropped, unless [`Command::kill_on_drop`] is set. Either
//! way it leaves no zombie, even if it outlives the runtime. On Unix a child starts with no signal
//! blocked, whatever the thread that spawned it has blocked.

mod child;
mod command;
mod pipes;

pub use self::child::Child;
pub use self::command::Command;
pub use self::pipes::{ChildStderr, ChildStdin, ChildStdout};
