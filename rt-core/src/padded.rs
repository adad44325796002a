//! Arrays whose items are written by different threads.

use crossbeam_utils::CachePadded;
use smallvec::SmallVec;

/// Each item has cache lines of its own. A single one is kept in place, since aligned allocations would
/// be a third of what it costs to start and stop a `current_thread` runtime.
pub(crate) type Padded<T> = SmallVec<[CachePadded<T>; 1]>;
