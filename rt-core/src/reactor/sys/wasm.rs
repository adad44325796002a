//! WebAssembly has nothing to watch: no type is a [`Source`], and a selector has no events.

#![forbid(unsafe_code)]

use std::io;

use crate::reactor::{EventLimits, Interest, Ready, Urgency};

pub(crate) type RawSource = u32;

pub(crate) const IS_ONE_SHOT: bool = false;
pub(in crate::reactor) const IS_POLLED_WHEN_EMPTY: bool = false;
pub(in crate::reactor) const EVENTS_PER_SOURCE: usize = 0;
pub(crate) const SEES_HALF_CLOSE: bool = false;

/// What a reactor can watch, which on this system is nothing.
pub trait Source {
    /// The system's name for it.
    fn raw_source(&self) -> RawSource;
}

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) struct Token(pub(crate) usize);

pub(crate) struct Registry;

pub(in crate::reactor) struct Selector;

impl Selector {
    pub(super) fn new(EventLimits { idle: _idle, busy: _busy }: EventLimits) -> io::Result<Self> {
        Ok(Self)
    }

    pub(in crate::reactor) fn registry(&self) -> &Registry {
        &Registry
    }

    pub(in crate::reactor) fn select(&mut self, _: Urgency, _: impl FnMut(Token, Ready)) -> bool {
        false
    }
}

#[derive(Default)]
pub(in crate::reactor) struct Sources {}

impl Sources {
    pub(in crate::reactor) fn add(
        &mut self,
        _: &Registry,
        _: RawSource,
        _: Token,
        _: Interest,
    ) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(in crate::reactor) fn change(&mut self, _: &Registry, _: RawSource, _: Token, _: Interest) {
    }

    pub(in crate::reactor) fn remove(&mut self, _: &Registry, _: RawSource, _: Token) {}
}

pub(crate) fn never_blocks(_: &io::Error) -> bool {
    false
}

pub(crate) fn current_state(_: RawSource) -> Ready {
    Ready::EMPTY
}
