//! The histograms of poll times and schedule latencies.

use std::ops::Range;
use std::thread;
use std::time::Duration;

use tokio::runtime::{
    Builder, HistogramConfiguration, HistogramScale, InvalidHistogramConfiguration, LogHistogram,
};
use tokio::task::yield_now;

use crate::probes::*;

const fn ns(nanos: u64) -> Duration {
    Duration::from_nanos(nanos)
}

/// Where each bucket starts, in nanoseconds.
fn starts(builder: &mut Builder) -> Vec<u64> {
    let metrics = builder.enable_metrics_poll_time_histogram().build().unwrap().metrics();
    let buckets = 0..metrics.poll_time_histogram_num_buckets();
    let ranges = Vec::from_iter(buckets.map(|at| metrics.poll_time_histogram_bucket_range(at)));
    assert!(ranges.windows(2).all(|pair| pair[0].end == pair[1].start));
    assert_eq!(ranges.last().unwrap().end, ns(u64::MAX));
    ranges.iter().map(|range| range.start.as_nanos() as u64).collect()
}

fn starts_of(configuration: HistogramConfiguration) -> Vec<u64> {
    starts(Builder::new_current_thread().metrics_poll_time_histogram_configuration(configuration))
}

#[test]
fn they_are_off_by_default() {
    let metrics = current_thread().metrics();
    assert!(
        !metrics.poll_time_histogram_enabled() && !metrics.schedule_latency_histogram_enabled()
    );
    assert_eq!(metrics.poll_time_histogram_num_buckets(), 0);
    assert_eq!(metrics.schedule_latency_histogram_num_buckets(), 0);
    assert_eq!(metrics.poll_time_histogram_bucket_range(3), Range::default());
    assert_eq!(metrics.poll_time_histogram_bucket_count(0, 3), 0);
}

#[test]
fn linear_buckets_are_equal() {
    let default = Vec::from_iter((0..10).map(|bucket| bucket * 100_000));
    assert_eq!(starts(&mut Builder::new_current_thread()), default);
    assert_eq!(starts_of(HistogramConfiguration::linear(ns(7), 3)), [0, 7, 14]);
    assert_eq!(starts_of(HistogramConfiguration::linear(ns(7), 1)), [0]);
}

#[test]
fn log_buckets_cut_each_power_of_two_and_reach_from_the_least_value_to_the_greatest() {
    let between = |min, max| LogHistogram::builder().min_value(ns(min)).max_value(ns(max));
    let log = |builder| starts_of(HistogramConfiguration::log(builder));
    assert_eq!(log(between(129, 300)), [0, 128, 160, 192, 224, 256, 320]);
    assert_eq!(log(between(0, 12)), [0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12]);
    assert_eq!(log(between(100, 500).precision_exact(0)), [0, 64, 128, 256, 512]);
    assert_eq!(log(between(100, 110).max_error(0.1)), [0, 100, 104, 108, 112]);
    assert_eq!(between(129, 300).build().max_value(), 320);
    assert_eq!(LogHistogram::default().max_value(), 60_129_542_144);
}

#[test]
fn a_log_histogram_refuses_bad_settings() {
    let builder = LogHistogram::builder;
    assert_eq!(builder().max_buckets(119).unwrap(), LogHistogram::default());
    let InvalidHistogramConfiguration::TooManyBuckets { required_bucket_count } =
        builder().max_buckets(118).unwrap_err();
    assert_eq!(required_bucket_count, 119);
    assert!([0.0, 1.0, -1.0].iter().all(|&error| panics(|| builder().max_error(error))));
    assert!(panics(|| builder().precision_exact(11)) && panics(|| builder().max_value(ns(0))));
}

#[test]
#[cfg(feature = "rt")]
fn extreme_settings_work_or_panic_at_the_caller() {
    let endless = LogHistogram::builder().max_value(Duration::MAX);
    assert_eq!(starts_of(HistogramConfiguration::log(endless)).last(), Some(&u64::MAX));
    let crossed = LogHistogram::builder().min_value(ns(1024)).max_value(ns(1));
    assert_eq!(starts_of(HistogramConfiguration::log(crossed)), [0, 1024]);
    panics_here(|| HistogramConfiguration::linear(ns(0), 1));
    panics_here(|| HistogramConfiguration::linear(ns(1), 0));
}

#[test]
#[expect(deprecated)]
fn the_deprecated_settings_combine() {
    let mut builder = Builder::new_current_thread();
    builder.metrics_poll_count_histogram_resolution(ns(50)).metrics_poll_count_histogram_buckets(4);
    assert_eq!(starts(&mut builder), [0, 50, 100, 150]);
    builder.metrics_poll_count_histogram_scale(HistogramScale::Log);
    assert_eq!(starts(&mut builder), [0, 64, 128, 256]);
}

#[test]
fn each_poll_is_counted_once_by_its_time_and_once_by_its_wait() {
    const LONG: Duration = Duration::from_millis(20);
    for mut builder in builders() {
        let buckets = || HistogramConfiguration::linear(LONG, 2);
        builder.enable_metrics_poll_time_histogram().enable_metrics_schedule_latency_histogram();
        builder.metrics_poll_time_histogram_configuration(buckets());
        builder.metrics_schedule_latency_histogram_configuration(buckets());
        let runtime = builder.build().unwrap();
        let metrics = runtime.metrics();
        let task = runtime.spawn(async {
            let delayed = tokio::spawn(async {});
            thread::sleep(LONG);
            for _ in 0..50 {
                yield_now().await;
            }
            delayed.await.unwrap();
        });
        runtime.block_on(task).unwrap();
        drop(runtime);
        let times = [0, 1].map(|at| metrics.poll_time_histogram_bucket_count(0, at));
        let waits = [0, 1].map(|at| metrics.schedule_latency_histogram_bucket_count(0, at));
        for [short, long] in [times, waits] {
            assert!(short + long == 52 && long >= 1 && short > long, "{times:?} {waits:?}");
        }
        assert_eq!(metrics.schedule_latency_histogram_bucket_range(1).start, LONG);
        assert!(panics(|| metrics.poll_time_histogram_bucket_count(0, 2)));
        assert!(panics(|| metrics.poll_time_histogram_bucket_count(1, 0)));
    }
}

#[test]
fn a_poll_is_not_counted_before_it_is_in_the_histogram() {
    let mut builder = Builder::new_multi_thread();
    let runtime = builder.worker_threads(1).enable_metrics_poll_time_histogram().build().unwrap();
    let metrics = runtime.metrics();
    let counts = move || {
        let buckets = (0..10).map(|bucket| metrics.poll_time_histogram_bucket_count(0, bucket));
        (metrics.worker_poll_count(0), buckets.sum::<u64>())
    };
    let inside = counts.clone();
    assert_eq!(runtime.block_on(runtime.spawn(async move { inside() })).unwrap(), (0, 0));
    drop(runtime);
    assert_eq!(counts(), (1, 1));
}
