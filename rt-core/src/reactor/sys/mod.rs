//! What the reactor asks of the system, in three parts. Each has the same interface everywhere.
//!
//! - A `WaitSet` is what idle workers wait in: a bell that any thread can ring, an alarm that any thread
//!   can set, and the pollers.
//! - A `Selector` takes one poller's events from the kernel.
//! - `Sources` registers descriptors or sockets with a selector.

cfg_if::cfg_if! {
    if #[cfg(target_family = "wasm")] {
        mod bell;
        mod wasm;

        use self::{bell as wait_set, wasm as selector, wasm as sources, wasm as names};
    } else {
        mod events;

        use self::events as names;

        #[cfg_attr(unix, path = "unix.rs")]
        #[cfg_attr(windows, path = "windows.rs")]
        mod sources;

        cfg_if::cfg_if! {
            if #[cfg(rt_loom)] {
                mod bell;
                mod selector;

                use self::bell as wait_set;
            } else if #[cfg(all(target_os = "linux", not(rt_portable)))] {
                mod linux;
                mod poll;
                mod selector;

                use self::linux as wait_set;
            } else {
                mod portable;

                use self::{portable as wait_set, portable as selector};
            }
        }
    }
}

pub(crate) use self::names::{Registry, Token};
pub(super) use self::selector::Selector;
pub use self::sources::Source;
pub(super) use self::sources::{EVENTS_PER_SOURCE, IS_POLLED_WHEN_EMPTY, Sources};
pub(crate) use self::sources::{
    IS_ONE_SHOT, RawSource, SEES_HALF_CLOSE, current_state, never_blocks,
};
pub(crate) use self::wait_set::LISTENERS;
pub(super) use self::wait_set::{MAX_POLLERS, WaitSet};
