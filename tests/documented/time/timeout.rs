use std::error::Error as _;
use std::future::{IntoFuture, Ready, pending, ready};
use std::io;
use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::time::error::Error;
use tokio::time::{Duration, Instant, advance, sleep, timeout, timeout_at};

use crate::probe::{now, panics_here, waiting};
use crate::{millis, secs};

#[test]
fn it_must_be_made_inside_a_runtime() {
    panics_here(|| timeout(secs(1), ready(())));
    panics_here(|| timeout_at(Instant::now(), ready(())));
}

#[test]
fn one_that_can_never_end_needs_no_runtime() {
    let (tx, rx) = oneshot::channel();
    let endless = waiting(timeout(Duration::MAX, rx));
    tx.send(1).unwrap();
    assert_eq!(endless.finish(), Ok(Ok(1)));
    let (tx, _rx) = tokio::sync::mpsc::channel(1);
    assert_eq!(now(tx.send_timeout(1, Duration::MAX)), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn the_earlier_of_the_future_and_the_deadline_decides() {
    for (work, is_ok, ends) in [(3, true, 3), (5, true, 5), (7, false, 5)] {
        let start = Instant::now();
        let relative = timeout(secs(5), sleep(secs(work)));
        let absolute = timeout_at(start + secs(5), sleep(secs(work)));
        advance(secs(1)).await;
        let (relative, absolute) = tokio::join!(relative, absolute);
        assert_eq!([relative.is_ok(), absolute.is_ok()], [is_ok; 2]);
        assert_eq!(start.elapsed().as_secs(), ends);
    }
    assert!(timeout(Duration::ZERO, pending::<()>()).await.is_err());
    assert!(timeout(Duration::MAX, sleep(secs(1 << 24))).await.is_ok());
}

#[tokio::test]
async fn a_future_that_does_not_wait_wins_however_late() {
    assert_eq!(now(timeout(Duration::ZERO, ready(1))), Ok(1));
    assert_eq!(now(timeout_at(Instant::now() - secs(1), ready(1))), Ok(1));
    assert_eq!(now(timeout(millis(1), async { std::thread::sleep(millis(5)) })), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn the_future_goes_with_the_timeout_unless_it_is_taken_out() {
    let held = Arc::new(());
    let kept = held.clone();
    assert!(timeout(secs(1), async move { (pending::<()>().await, kept) }).await.is_err());
    assert_eq!(Arc::strong_count(&held), 1);

    let (tx, rx) = oneshot::channel();
    let mut limited = timeout(secs(1), rx);
    tx.send(1).unwrap();
    assert!(!limited.get_ref().is_empty());
    limited.get_mut().close();
    sleep(secs(2)).await;
    assert_eq!(limited.into_inner().await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn one_that_has_elapsed_can_be_polled_again_for_a_late_output() {
    let (tx, rx) = oneshot::channel();
    let mut limited = std::pin::pin!(timeout(secs(1), rx));
    assert!(limited.as_mut().await.is_err() && limited.as_mut().await.is_err());
    tx.send(1).unwrap();
    assert_eq!(limited.await, Ok(Ok(1)));
}

#[tokio::test]
async fn it_ends_a_future_that_always_spends_the_whole_budget() {
    let busy = async {
        loop {
            tokio::task::coop::consume_budget().await;
        }
    };
    assert!(timeout(millis(2), busy).await.is_err());
}

#[tokio::test]
async fn it_takes_anything_that_turns_into_a_future() {
    struct Request;
    impl IntoFuture for Request {
        type Output = u8;
        type IntoFuture = Ready<u8>;

        fn into_future(self) -> Ready<u8> {
            ready(1)
        }
    }
    assert_eq!(timeout(secs(1), Request).await, Ok(1));
    assert_eq!(timeout_at(Instant::now(), Request).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn its_error_prints_and_becomes_a_bare_io_error() {
    let elapsed = timeout(secs(1), pending::<()>()).await.unwrap_err();
    assert_eq!(format!("{elapsed:>21} {elapsed:?}"), " deadline has elapsed Elapsed(())");
    assert!(elapsed.source().is_none());
    let error = io::Error::from(elapsed);
    assert!(error.kind() == io::ErrorKind::TimedOut && error.get_ref().is_none());
}

#[test]
fn a_timer_error_knows_its_kind() {
    for (kind, error) in
        [Error::shutdown(), Error::at_capacity(), Error::invalid()].iter().enumerate()
    {
        let answers = [error.is_shutdown(), error.is_at_capacity(), error.is_invalid()];
        assert_eq!(answers, [0, 1, 2].map(|it| it == kind));
    }
}
