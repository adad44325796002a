//! tower.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};
use tower::timeout::error::Elapsed;
use tower::{ServiceBuilder, ServiceExt};

const SECOND: Duration = Duration::from_secs(1);

/// Takes that many seconds, and gives the time at which it started.
async fn work(seconds: u32) -> Result<Instant, Infallible> {
    let start = Instant::now();
    sleep(SECOND * seconds).await;
    Ok(start)
}

#[tokio::test(start_paused = true)]
async fn a_concurrency_limit_admits_calls_in_waves() {
    let service = ServiceBuilder::new().buffer(2).concurrency_limit(3).service_fn(work);
    let begin = Instant::now();
    let starts = join_all((0..7).map(|_| service.clone().oneshot(10))).await;
    let starts = starts.into_iter().map(|start| (start.unwrap() - begin).as_secs());
    assert_eq!(Vec::from_iter(starts), [0, 0, 0, 10, 10, 10, 20]);
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_spaces_calls_out() {
    let service = ServiceBuilder::new().buffer(8).rate_limit(2, 5 * SECOND).service_fn(work);
    let begin = Instant::now();
    let starts = join_all((0..5).map(|_| service.clone().oneshot(0))).await;
    let starts = starts.into_iter().map(|start| (start.unwrap() - begin).as_secs());
    assert_eq!(Vec::from_iter(starts), [0, 0, 5, 5, 10]);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_ends_only_the_slow_call() {
    let service = ServiceBuilder::new().timeout(2 * SECOND).service_fn(work);
    assert!(service.clone().oneshot(1).await.is_ok());
    assert!(service.oneshot(3).await.unwrap_err().is::<Elapsed>());
}
