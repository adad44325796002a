//! What a workload is given: its flavour, its sizes, and meters for its cost.
#![forbid(unsafe_code)]

use std::fmt;
use std::hint::black_box;
use std::num::NonZero;
use std::path::Path;
use std::process::Command;
use std::str::FromStr;
use std::time::{Duration, Instant};

/// The runtime that a workload is to build.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Flavour {
    /// `current_thread`.
    Current,
    /// `multi_thread`, with this many workers.
    Workers(usize),
}

impl Flavour {
    /// One worker for each core that the process may use.
    pub fn per_core() -> Self {
        Self::Workers(std::thread::available_parallelism().map_or(1, NonZero::get))
    }

    /// How many threads run tasks.
    pub fn threads(self) -> usize {
        self.workers().unwrap_or(1)
    }

    /// Whether it is `current_thread`.
    pub fn is_current(self) -> bool {
        self == Self::Current
    }

    /// Whether it is `multi_thread`.
    pub fn has_workers(self) -> bool {
        !self.is_current()
    }

    /// Whether a worker has another beside it.
    pub fn has_siblings(self) -> bool {
        self.threads() > 1
    }

    pub(crate) fn workers(self) -> Option<usize> {
        match self {
            Self::Current => None,
            Self::Workers(workers) => Some(workers),
        }
    }
}

impl FromStr for Flavour {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text, text.parse()) {
            ("current", _) => Ok(Self::Current),
            ("cores", _) => Ok(Self::per_core()),
            (_, Ok(workers @ 1..)) => Ok(Self::Workers(workers)),
            _ => Err("a flavour is `current`, `cores` or a number of workers"),
        }
    }
}

impl fmt::Display for Flavour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Current => f.pad("current"),
            Self::Workers(workers) => workers.fmt(f),
        }
    }
}

/// One run of one workload.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// The runtime to build.
    pub flavour: Flavour,
    /// How long to measure for.
    pub time: Duration,
    seed: Option<u64>,
}

impl Run {
    pub(crate) fn new(flavour: Flavour, seed: Option<u64>, time: Duration) -> Self {
        Self { flavour, time, seed }
    }

    /// The same run on another flavour.
    pub fn on(self, flavour: Flavour) -> Self {
        Self { flavour, ..self }
    }

    /// Has a fresh process of `program` do this run of `row`, and returns its cost.
    pub fn alone(self, program: &Path, row: &str) -> crate::Result<f64> {
        let mut command = Command::new(program);
        command.args(["--alone", row, "--flavours", &self.flavour.to_string()]);
        command.args(["--millis", &self.time.as_millis().to_string()]);
        if let Some(seed) = self.seed {
            command.args(["--seed", &seed.to_string()]);
        }
        crate::cost_of(&mut command)
    }

    /// `usual`, or under a seed a size from half to twice that, the same on both sides. One stays
    /// one, since it is a case of its own.
    pub fn size(self, usual: u64) -> u64 {
        let Some(seed) = self.seed.filter(|_| usual > 1) else { return usual };
        let draw = fastrand::Rng::with_seed(seed ^ usual.rotate_left(32)).f64();
        (usual as f64 * (2.0 * draw - 1.0).exp2()).round() as u64
    }

    /// Nanoseconds of wall time per operation. Awaits `round()`, which returns how many operations
    /// it did, again and again: first to warm up, then for the run's time.
    pub async fn wall<F: Future<Output = u64>>(self, round: impl FnMut() -> F) -> f64 {
        let start = Instant::now();
        self.meter(move || start.elapsed(), round).await
    }

    /// As [`wall`](Self::wall), in the CPU time of the whole process.
    pub async fn cpu<F: Future<Output = u64>>(self, round: impl FnMut() -> F) -> f64 {
        self.meter(crate::cpu_time, round).await
    }

    async fn meter<F: Future<Output = u64>>(
        self,
        clock: impl Fn() -> Duration,
        mut round: impl FnMut() -> F,
    ) -> f64 {
        let (warm_up, mut rounds) = (Instant::now(), 0u64);
        while warm_up.elapsed() < self.time / 5 || rounds == 0 {
            round().await;
            rounds += 1;
        }
        // Short rounds go in strides, so that reading the clock is no part of their cost.
        let stride = rounds.div_ceil(16);
        let (start, before, mut operations) = (Instant::now(), clock(), 0);
        loop {
            for _ in 0..stride {
                operations += round().await;
            }
            if start.elapsed() >= self.time {
                return (clock() - before).as_nanos() as f64 / operations as f64;
            }
        }
    }
}

/// Computes for about `micros` microseconds, and returns a value that depends only on `micros`.
///
/// It counts steps and does not watch the clock, so a thread that is descheduled gets no work done.
#[inline(never)]
pub fn compute(micros: u64) -> u64 {
    /// A step is five dependent cycles, so this is right at 4.5 GHz.
    const STEPS_PER_MICRO: u64 = 900;
    let step = |x: u64, _| (x ^ (x >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..micros * STEPS_PER_MICRO).fold(black_box(1), step) >> 32
}

/// The median of one or more samples.
pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    quantile(samples, 0.5)
}

/// The value that `share` of one or more samples lie below.
pub fn quantile(samples: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    let place = (samples.len() - 1) as f64 * share;
    samples[place.floor() as usize].midpoint(samples[place.ceil() as usize])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_draws_sizes_from_half_to_twice_the_usual() {
        let size = |seed, usual| Run::new(Flavour::Current, seed, Duration::ZERO).size(usual);
        assert_eq!(size(None, 500), 500);
        assert_eq!(size(Some(7), 500), size(Some(7), 500));
        let sizes = || (0..1000).map(|seed| size(Some(seed), 500));
        assert!((250..300).contains(&sizes().min().unwrap()));
        assert!((900..=1000).contains(&sizes().max().unwrap()));
        assert!((0..1000).all(|seed| size(Some(seed), 1) == 1));
    }

    #[test]
    fn the_median_is_the_middle_sample_or_between_the_middle_two() {
        assert_eq!(median([9.0, 1.0, 2.0]), 2.0);
        assert_eq!(median([9.0, 1.0, 2.0, 4.0]), 3.0);
    }
}
