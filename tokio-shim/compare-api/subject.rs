//! The API to compare. It is documented twice, once with each meaning of `tokio`. As both sides
//! are then re-exports, rustdoc prints them in one style, and links to no source.

pub use tokio::*;

/// What rt has of tokio-util.
pub mod util {
    #[cfg(feature = "rt")]
    use tokio as tokio_util;

    pub use tokio_util::sync::{
        CancellationToken, DropGuard, DropGuardRef, WaitForCancellationFuture,
        WaitForCancellationFutureOwned,
    };
    pub use tokio_util::task::{TaskTracker, task_tracker};
}
