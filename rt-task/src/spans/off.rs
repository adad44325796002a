//! What stands in for the spans in a build that has none.

use std::task::Poll;

use super::{Attribute, ResourceKind};
use crate::info::Id;

#[inline(always)]
pub fn is_on() -> bool {
    false
}

#[inline(always)]
pub fn as_yield(wake: impl FnOnce()) {
    wake();
}

#[derive(Debug)]
pub struct Hint;

impl Hint {
    #[inline(always)]
    pub fn boxed(_size: usize) -> Self {
        Self
    }

    #[inline(always)]
    pub fn named<F>(_name: Option<&str>, _future: &F) -> Self {
        Self
    }
}

#[derive(Debug)]
pub struct TaskSpan;

impl TaskSpan {
    #[inline(always)]
    pub(crate) const fn new() -> Self {
        Self
    }

    #[inline(always)]
    pub fn of_block_on<F>() -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn open<F>(&self, _kind: &'static str, _id: Id) {}

    #[inline(always)]
    pub fn enter(&self) -> Self {
        Self
    }

    #[inline(always)]
    pub fn enter_last(&self) -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn note_waker(&self, _op: &'static str) {}
}

#[derive(Clone, Debug)]
pub struct Resource;

impl Resource {
    #[inline(always)]
    pub const fn unlisted() -> Self {
        Self
    }

    #[inline(always)]
    pub fn new(_kind: ResourceKind) -> Self {
        Self
    }

    #[inline(always)]
    pub fn list(&self, _kind: ResourceKind) {}

    #[inline(always)]
    pub fn set(&self, _read: impl FnOnce() -> Attribute) {}

    #[inline(always)]
    pub fn set_on_drop(&self, _read: impl Fn() -> Attribute) {}

    #[inline(always)]
    pub fn op(&self, _source: &'static str) -> Op {
        Op
    }

    #[inline(always)]
    pub fn wait<F: Future>(
        &self,
        _source: &'static str,
        future: F,
        _read: impl Fn() -> Attribute,
    ) -> F {
        future
    }
}

#[derive(Debug)]
pub struct Op;

impl Op {
    #[inline(always)]
    pub fn set(&self, _read: impl FnOnce() -> Attribute) {}

    #[inline(always)]
    pub fn poll<T>(&self, poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
        poll()
    }
}
