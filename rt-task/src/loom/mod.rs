//! The concurrency primitives of every rt crate: the real ones, or loom's under `--cfg rt_loom`.

mod lock;
#[cfg_attr(rt_loom, path = "modelled.rs")]
#[cfg_attr(not(rt_loom), path = "real.rs")]
mod primitives;

pub use lock::{Condvar, Mutex, MutexGuard};
pub use primitives::*;

#[doc(inline)]
pub use crate::{__const_fn as const_fn, __thread_local as thread_local};
