//! Loom's atomics cannot be statics, so under it nothing is recorded. Records have models of their own.
//! Nor is anything on WebAssembly, where every page of a static takes memory from the start.

use super::record::Record;

pub(super) fn vacant() -> Option<&'static Record> {
    None
}

pub(super) fn records() -> impl Iterator<Item = &'static Record> {
    std::iter::empty()
}
