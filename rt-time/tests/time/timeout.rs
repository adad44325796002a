use std::future::{pending, ready};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::{io, thread};

use futures::channel::oneshot;
use futures::future::{Either, select};
use rt_core::spawn;
use rt_time::{Duration, Instant, sleep, timeout, timeout_at};

use crate::{HOUR, Probe, current_thread, everywhere, ms, paused};

#[test]
fn a_ready_output_wins_however_late() {
    everywhere(|| async {
        assert_eq!(timeout(Duration::ZERO, ready(1)).await, Ok(1));
        assert_eq!(timeout_at(Instant::now() - ms(1), ready(2)).await, Ok(2));
        assert_eq!(timeout(ms(1), async { thread::sleep(ms(3)) }).await, Ok(()));
    });
}

#[test]
fn no_timeout_ends_early_even_when_polled_without_pause() {
    everywhere(|| async {
        let probe = Probe::new();
        for micros in [0, 1, 10, 800, 820, 900, 1500] {
            let delay = Duration::from_micros(micros);
            // Leaves the thread a fresh reading of the clock, for the next call to reuse.
            drop(timeout(HOUR, ready(())));
            let start = std::time::Instant::now();
            let mut timeout = pin!(timeout(delay, pending::<()>()));
            while probe.poll(timeout.as_mut()).is_pending() {}
            assert!(start.elapsed() >= delay);
        }
    });
}

#[test]
fn the_deadline_counts_from_the_call() {
    everywhere(|| async {
        for delay in [Duration::ZERO, ms(2)] {
            let timeout = pin!(timeout(delay, pending::<()>()));
            thread::sleep(delay * 2);
            assert!(matches!(Probe::new().poll_due(timeout), Poll::Ready(Err(_))));
        }
    });
}

#[test]
fn a_long_timeout_that_is_overdue_at_its_first_poll_does_not_start_again() {
    current_thread().block_on(async {
        let overdue = timeout(ms(1000), pending::<()>());
        thread::sleep(ms(1001));
        // A deadline counted from here would come after this one.
        let rival = sleep(ms(900));
        assert!(matches!(select(pin!(overdue), pin!(rival)).await, Either::Left((Err(_), _))));
    });
}

#[test]
fn the_longest_timeout_waits_for_its_future() {
    everywhere(|| async { timeout(Duration::MAX, sleep(ms(1))).await.unwrap() });
}

#[test]
fn a_tie_goes_to_the_future() {
    paused(async {
        assert!(timeout(HOUR, sleep(HOUR)).await.is_ok());
        assert!(timeout(HOUR, sleep(HOUR + Duration::from_nanos(1))).await.is_err());
    });
}

#[test]
fn the_future_is_dropped_with_the_timeout_unless_it_was_lent() {
    paused(async {
        let token = Arc::new(());
        let held = token.clone();
        timeout(ms(1), async move { (pending::<()>().await, held) }).await.unwrap_err();
        assert_eq!(Arc::strong_count(&token), 1);

        let (send, mut receive) = oneshot::channel();
        timeout(ms(1), &mut receive).await.unwrap_err();
        send.send(7).unwrap();
        assert_eq!(timeout(ms(1), receive).into_inner().await, Ok(7));
    });
}

#[test]
fn a_task_whose_handle_timed_out_runs_on() {
    paused(async {
        let (send, receive) = oneshot::channel();
        let task = spawn(async { (sleep(HOUR).await, send.send(())) });
        timeout(ms(1), task).await.unwrap_err();
        receive.await.unwrap();
    });
}

#[test]
fn it_takes_anything_that_turns_into_a_future() {
    struct Request;
    impl IntoFuture for Request {
        type Output = u8;
        type IntoFuture = std::future::Ready<u8>;
        fn into_future(self) -> Self::IntoFuture {
            ready(3)
        }
    }
    assert_eq!(paused(async { timeout(ms(1), Request).await }), Ok(3));
}

#[test]
fn elapsed_is_an_io_timeout() {
    let elapsed = paused(async { timeout(ms(1), pending::<()>()).await }).unwrap_err();
    assert_eq!(elapsed.to_string(), "deadline has elapsed");
    assert_eq!(io::Error::from(elapsed).kind(), io::ErrorKind::TimedOut);
}
