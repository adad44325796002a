//! Whether reports go by tasks' names, and not by their spawn sites.

#![forbid(unsafe_code)]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static BY_NAME: AtomicBool = AtomicBool::new(false);

/// From now on, in this process, tasks of one name have a profile row of their own, and a timeline's
/// slices take their task's name.
///
/// It is for a binding to another language, all of whose tasks come from the same few lines of Rust.
/// A profile has rows for about 256 names, and counts tasks of any other under their spawn site.
pub fn group_by_name() {
    BY_NAME.store(true, Relaxed);
}

pub(crate) fn is_grouping() -> bool {
    BY_NAME.load(Relaxed)
}
