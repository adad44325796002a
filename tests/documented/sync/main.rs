//! `sync`, with the token and the tracker.

mod anywhere;
mod broadcast;
mod cells;
mod errors;
mod locks;
mod mpsc;
mod mpsc_room;
mod oneshot;
mod probe;
mod semaphore;
mod signals;
mod token;
mod tracker;
mod wakers;
mod watch;

/// Where the token and the tracker are.
#[cfg(feature = "rt")]
use tokio as util;
#[cfg(not(feature = "rt"))]
use tokio_util as util;
