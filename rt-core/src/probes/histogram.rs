//! Counts of durations, by worker and by range.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;
use rt_task::clock::Nanos;

/// How durations fall into buckets. The first starts at zero, and the last has no end.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Buckets {
    pub(crate) scale: Scale,
    pub(crate) count: usize,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Scale {
    Linear {
        width: Nanos,
    },
    /// Each power of two is cut into `1 << precision` equal steps, of a nanosecond at least. The
    /// first bucket takes in the `skipped` steps before its own.
    Log {
        precision: u32,
        skipped: usize,
    },
}

/// The step of a logarithmic scale that holds `time`.
pub(crate) fn step_of(time: Nanos, precision: u32) -> usize {
    let shift = time.checked_ilog2().unwrap_or(0).saturating_sub(precision);
    ((shift as usize) << precision) + (time >> shift) as usize
}

/// The inverse of [`step_of`]: where a step starts, or the end of time.
pub(crate) fn start_of(step: usize, precision: u32) -> Nanos {
    let shift = (step >> precision).saturating_sub(1);
    let start = ((step - (shift << precision)) as u128) << shift.min(Nanos::BITS as usize);
    start.try_into().unwrap_or(Nanos::MAX)
}

impl Default for Buckets {
    fn default() -> Self {
        Self { scale: Scale::Linear { width: 100_000 }, count: 10 }
    }
}

impl Buckets {
    fn holding(&self, time: Nanos) -> usize {
        let bucket = match self.scale {
            Scale::Linear { width } => (time / width).try_into().unwrap_or(usize::MAX),
            Scale::Log { precision, skipped } => step_of(time, precision).saturating_sub(skipped),
        };
        bucket.min(self.count - 1)
    }

    pub(crate) fn range(&self, bucket: usize) -> Range<Nanos> {
        let start = |bucket: usize| match self.scale {
            _ if bucket == 0 => 0,
            _ if bucket == self.count => Nanos::MAX,
            Scale::Linear { width } => width.saturating_mul(bucket as u64),
            Scale::Log { precision, skipped } => start_of(bucket + skipped, precision),
        };
        start(bucket)..start(bucket + 1)
    }
}

/// So many counts fill a cache line, which no two workers share.
const LINE: usize = 16;

pub(crate) struct Histogram {
    pub(crate) buckets: Buckets,
    lines: Box<[CachePadded<[AtomicU64; LINE]>]>,
}

impl Histogram {
    pub(crate) fn new(buckets: Buckets, workers: usize) -> Self {
        let lines = 0..workers * buckets.count.div_ceil(LINE);
        Self { buckets, lines: lines.map(|_| CachePadded::default()).collect() }
    }

    fn cell(&self, worker: usize, bucket: usize) -> &AtomicU64 {
        &self.lines[worker * self.buckets.count.div_ceil(LINE) + bucket / LINE][bucket % LINE]
    }

    /// Two threads can record for one worker at once, after a `block_in_place`.
    pub(crate) fn record(&self, worker: usize, time: Nanos) {
        self.cell(worker, self.buckets.holding(time)).fetch_add(1, Relaxed);
    }

    pub(crate) fn count(&self, worker: usize, bucket: usize) -> u64 {
        self.cell(worker, bucket).load(Relaxed)
    }

    pub(crate) fn total(&self, worker: usize) -> u64 {
        (0..self.buckets.count).map(|bucket| self.count(worker, bucket)).sum()
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_ranges_cover_all_time_once_and_each_holds_its_own_ends() {
        let logs = [0, 1, 2, 10]
            .into_iter()
            .flat_map(|precision| [0, 1, 21].map(|skipped| Scale::Log { precision, skipped }));
        for scale in logs.chain([1, 7, Nanos::MAX / 2].map(|width| Scale::Linear { width })) {
            for count in [1, 2, 17, 70_000] {
                let (buckets, mut end) = (Buckets { scale, count }, 0);
                for (bucket, range) in (0..count).map(|at| (at, buckets.range(at))) {
                    assert_eq!(range.start, end, "{buckets:?}");
                    end = range.end;
                    for time in [range.clone().next(), range.clone().next_back()] {
                        assert!(time.is_none_or(|time| buckets.holding(time) == bucket));
                    }
                }
                assert_eq!(end, Nanos::MAX);
            }
        }
    }

    #[test]
    fn workers_and_buckets_count_apart() {
        let histogram = Histogram::new(Buckets { scale: Scale::Linear { width: 1 }, count: 17 }, 3);
        let cells = || (0..3).flat_map(|worker| (0..17).map(move |bucket| (worker, bucket)));
        for (worker, bucket) in cells() {
            (0..worker * 17 + bucket).for_each(|_| histogram.record(worker, bucket as u64));
        }
        assert!(cells().map(|(worker, bucket)| histogram.count(worker, bucket)).eq(0..51));
    }
}
