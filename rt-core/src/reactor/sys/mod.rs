//! What idle workers wait in: a bell that any thread can ring, an alarm that any thread can set, and
//! the pollers. Each system has its own `WaitSet`, with the same methods.

#[cfg_attr(rt_loom, path = "modelled.rs")]
#[cfg_attr(all(not(rt_loom), target_os = "linux"), path = "linux.rs")]
#[cfg_attr(all(not(rt_loom), not(target_os = "linux")), path = "portable.rs")]
mod wait_set;

#[cfg(not(rt_loom))]
mod poll;

#[cfg(tokio_unstable)]
pub(crate) use self::poll::readable;
pub(crate) use self::wait_set::LISTENERS;
pub(super) use self::wait_set::WaitSet;
