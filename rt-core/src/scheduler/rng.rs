//! Giving each of a runtime's threads random numbers of its own, from the runtime's `rng_seed`.

#![forbid(unsafe_code)]

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rt_task::Reseeded;

use super::Scheduler;
use crate::probes::UNSTABLE;

/// Who draws the numbers. Each kind is counted apart, so that the order in which a worker and a
/// `block_on` start changes neither's.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Stream {
    Worker(usize),
    BlockOn,
    PoolThread,
}

#[derive(Default)]
pub(super) struct Streams {
    block_ons: AtomicU64,
    pool_threads: AtomicU64,
}

impl Scheduler {
    #[inline]
    pub(crate) fn seed_thread(&self, stream: Stream) -> Option<Reseeded> {
        let seed = self.config.unstable.rng_seed.filter(|_| UNSTABLE)?;
        let earlier = match stream {
            Stream::Worker(_) => 0,
            Stream::BlockOn => self.rng_streams.block_ons.fetch_add(1, Relaxed),
            Stream::PoolThread => self.rng_streams.pool_threads.fetch_add(1, Relaxed),
        };
        Some(Reseeded::new(hash((seed, stream, earlier))))
    }
}

/// It is the same in every run of one build.
pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
