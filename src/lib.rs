//! An async runtime with Tokio's API.
