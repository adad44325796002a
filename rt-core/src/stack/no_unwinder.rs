//! Without the feature `stacks`, no stack has any addresses.

use super::Frame;

pub(super) fn trace(_visit: impl FnMut(usize, usize) -> bool) {}

pub(super) struct Symbols;

impl Symbols {
    pub(super) fn load() -> Self {
        Self
    }

    pub(super) fn resolve(&self, _address: usize) -> Vec<Frame> {
        Vec::new()
    }
}
