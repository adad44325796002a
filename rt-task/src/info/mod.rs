//! The plain values that describe a task to a scheduler or a report.

mod id;
mod label;
mod polling;
mod priority;
mod site;
pub(crate) mod wait;

pub use id::{Id, TaskInfo};
pub use label::Label;
pub use polling::Polling;
pub use priority::{Class, Priority};
pub use site::SpawnSite;
pub(crate) use wait::{Wait, Waits};
