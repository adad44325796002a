//! The API that Tokio has only with `--cfg tokio_unstable`. That also adds methods to
//! [`Builder`](crate::Builder), [`RuntimeMetrics`](crate::RuntimeMetrics) and
//! [`JoinSet`](crate::JoinSet).

#![forbid(unsafe_code)]

mod builder;
pub mod event_loop;
mod histograms;
pub mod join_set;
mod metrics;

pub use self::builder::RngSeed;
pub use self::histograms::{
    HistogramConfiguration, HistogramScale, InvalidHistogramConfiguration, LogHistogram,
    LogHistogramBuilder,
};
pub use crate::probes::hooks::TaskMeta;
