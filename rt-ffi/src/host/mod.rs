//! The host's functions and data as Rust values, and the rules for calling those functions.

pub(crate) mod body;
pub(crate) mod context;
pub(crate) mod current_fiber;
pub(crate) mod no_wait;
pub(crate) mod outcome;
pub(crate) mod value;
