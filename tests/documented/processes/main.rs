//! `process` and `signal`.
