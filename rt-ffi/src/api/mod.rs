//! The functions that `rt.h` declares. Its comments are the doc comments here, so they are written
//! for C.
//!
//! Arguments have the types of [`crate::boundary::pointer`], which carry the caller's promises, so
//! the functions are safe code.

pub(crate) mod broadcast;
pub(crate) mod channel;
pub(crate) mod cq;
pub(crate) mod diagnostics;
pub(crate) mod fiber;
pub(crate) mod io;
pub(crate) mod lock;
pub(crate) mod op;
pub(crate) mod options;
pub(crate) mod reference;
pub(crate) mod runtime;
pub(crate) mod set;
pub(crate) mod status;
pub(crate) mod task;
pub(crate) mod time;
pub(crate) mod token;
pub(crate) mod trace;
pub(crate) mod version;
pub(crate) mod waker;
