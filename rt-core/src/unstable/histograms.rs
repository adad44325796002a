//! Choosing a histogram's buckets.

use std::time::Duration;
use std::{error, fmt};

use rt_task::clock::Nanos;

use crate::builder::positive;
use crate::probes::histogram::{Buckets, Scale, start_of, step_of};

const MAX_PRECISION: u32 = 10;
/// The precision by default, and the least that `max_error` gives.
const DEFAULT_PRECISION: u32 = 2;

fn nanos(time: Duration) -> Nanos {
    time.as_nanos().try_into().unwrap_or(Nanos::MAX)
}

#[track_caller]
pub(super) fn positive_nanos(setting: &str, time: Duration) -> Nanos {
    positive(setting, nanos(time))
}

/// The buckets of a histogram of durations. The first starts at zero, and the last has no end.
#[derive(Clone, Debug)]
pub struct HistogramConfiguration(pub(super) Buckets);

impl HistogramConfiguration {
    /// Buckets of one width.
    ///
    /// # Panics
    /// If either argument is zero.
    #[track_caller]
    pub fn linear(bucket_width: Duration, num_buckets: usize) -> Self {
        let scale = Scale::Linear { width: positive_nanos("bucket_width", bucket_width) };
        Self(Buckets { scale, count: positive("num_buckets", num_buckets) })
    }

    /// Buckets whose width grows with their start.
    pub fn log(configuration: impl Into<LogHistogram>) -> Self {
        Self(configuration.into().0)
    }
}

/// Buckets that cut each power of two nanoseconds into equal parts, so that all have about the same
/// relative error.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct LogHistogram(Buckets);

impl LogHistogram {
    /// Starts from the default: 119 buckets, from 100 ns to a minute, with an error of 25%.
    pub fn builder() -> LogHistogramBuilder {
        LogHistogramBuilder::default()
    }

    /// Where the last bucket starts, in nanoseconds.
    pub fn max_value(&self) -> u64 {
        self.0.range(self.0.count - 1).start
    }
}

impl Default for LogHistogram {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl From<LogHistogramBuilder> for LogHistogram {
    fn from(builder: LogHistogramBuilder) -> Self {
        builder.build()
    }
}

/// Builds a [`LogHistogram`].
#[derive(Clone, Copy, Debug)]
pub struct LogHistogramBuilder {
    precision: u32,
    min: Nanos,
    max: Nanos,
}

impl Default for LogHistogramBuilder {
    fn default() -> Self {
        Self { precision: DEFAULT_PRECISION, min: 100, max: nanos(Duration::from_secs(60)) }
    }
}

impl LogHistogramBuilder {
    /// Takes the least [precision](Self::precision_exact), from 2 to 10, at which a bucket's width is
    /// at most this part of its start.
    ///
    /// # Panics
    /// Unless `max_error` is between 0 and 1.
    #[track_caller]
    pub fn max_error(self, max_error: f64) -> Self {
        assert!(0.0 < max_error && max_error < 1.0, "`max_error` must be above 0 and below 1");
        let is_enough = |&precision: &u32| max_error * f64::from(1 << precision) >= 1.0;
        let least = (DEFAULT_PRECISION..MAX_PRECISION).find(is_enough);
        self.precision_exact(least.unwrap_or(MAX_PRECISION))
    }

    /// Cuts each power of two into 2<sup>`p`</sup> buckets.
    ///
    /// # Panics
    /// If `p` is over 10.
    #[track_caller]
    pub fn precision_exact(self, p: u32) -> Self {
        assert!(p <= MAX_PRECISION, "a histogram's precision must be {MAX_PRECISION} or less");
        Self { precision: p, ..self }
    }

    /// The first bucket ends by this duration, or after a nanosecond.
    pub fn min_value(self, duration: Duration) -> Self {
        Self { min: nanos(duration), ..self }
    }

    /// The last bucket starts at this duration or soon after, and not before the first has ended.
    ///
    /// # Panics
    /// If `duration` is zero.
    #[track_caller]
    pub fn max_value(self, duration: Duration) -> Self {
        Self { max: positive_nanos("max_value", duration), ..self }
    }

    /// Like [`build`](Self::build).
    ///
    /// # Errors
    /// If that would take more than `max_buckets`.
    pub fn max_buckets(
        &mut self,
        max_buckets: usize,
    ) -> Result<LogHistogram, InvalidHistogramConfiguration> {
        match self.build() {
            LogHistogram(Buckets { count, .. }) if count > max_buckets => {
                Err(InvalidHistogramConfiguration::TooManyBuckets { required_bucket_count: count })
            }
            histogram => Ok(histogram),
        }
    }

    /// The buckets, however many they are.
    pub fn build(&self) -> LogHistogram {
        let Self { precision, min, max } = *self;
        let skipped = step_of(min, precision).saturating_sub(1);
        let last = (step_of(max - 1, precision) + 1).max(skipped + 1);
        LogHistogram(Buckets {
            scale: Scale::Log { precision, skipped },
            count: last - skipped + 1,
        })
    }
}

/// Why a [`LogHistogram`] was not built.
#[derive(Debug)]
pub enum InvalidHistogramConfiguration {
    /// It would have more buckets than were allowed.
    TooManyBuckets {
        /// How many it would have.
        required_bucket_count: usize,
    },
}

impl fmt::Display for InvalidHistogramConfiguration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::TooManyBuckets { required_bucket_count: count } = self;
        write!(f, "the histogram needs {count} buckets: allow more, or a larger error")
    }
}

impl error::Error for InvalidHistogramConfiguration {}

/// How the buckets of [`metrics_poll_count_histogram_scale`](crate::Builder::metrics_poll_count_histogram_scale) grow.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum HistogramScale {
    /// They are equal.
    Linear,
    /// Each ends at twice its start.
    Log,
}

/// Buckets as the deprecated settings describe them.
pub(super) struct Legacy {
    pub(super) scale: HistogramScale,
    pub(super) resolution: Nanos,
    pub(super) count: usize,
}

impl Legacy {
    pub(super) fn of(Buckets { scale, count }: Buckets) -> Self {
        let (scale, resolution) = match scale {
            Scale::Linear { width } => (HistogramScale::Linear, width),
            Scale::Log { precision, skipped } => {
                (HistogramScale::Log, start_of(skipped + 1, precision))
            }
        };
        Self { scale, resolution, count }
    }

    pub(super) fn buckets(&self) -> Buckets {
        let scale = match self.scale {
            HistogramScale::Linear => Scale::Linear { width: self.resolution },
            HistogramScale::Log => {
                Scale::Log { precision: 0, skipped: step_of(self.resolution - 1, 0) }
            }
        };
        Buckets { scale, count: self.count }
    }
}
