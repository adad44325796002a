//! The promises that all primitives share, each checked on all of them.

mod budget;
mod cancellation;
mod manual;
mod memory;
mod messages;
mod scale;
#[cfg(feature = "rt")]
mod shutdown;
mod traits;
mod waits;
mod wakers;
