//! The boundary with C: statuses and errors, the pointers that C passes, and the wrappers that every
//! exported function runs in.

pub(crate) mod entry;
pub(crate) mod error;
pub(crate) mod fork;
pub(crate) mod invalid;
pub(crate) mod pointer;
pub(crate) mod sanitizer;
pub(crate) mod status;
