use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use tokio::runtime::Builder;
use tokio::time::{Duration, Instant, Sleep, advance, sleep, sleep_until, timeout};

use crate::probe::{Flag, panics_here, waiting};
use crate::{millis, secs};

#[test]
fn it_must_be_made_inside_a_runtime() {
    panics_here(|| sleep(secs(1)));
    panics_here(|| sleep_until(Instant::now()));
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap();
    let made = (runtime.enter(), sleep(millis(1))).1;
    futures::executor::block_on(made);
}

#[test]
fn it_never_ends_early_on_either_flavour() {
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        builder.worker_threads(2).enable_time().build().unwrap().block_on(async {
            for micros in [0, 1, 999, 1001, 5000] {
                let (start, length) = (std::time::Instant::now(), Duration::from_micros(micros));
                sleep(length).await;
                assert!(start.elapsed() >= length);
            }
        });
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_counts_from_the_call() {
    let start = Instant::now();
    let (relative, absolute) = (sleep(secs(10)), sleep_until(start + secs(20)));
    assert_eq!([relative.deadline(), absolute.deadline()], [start + secs(10), start + secs(20)]);
    advance(secs(4)).await;
    relative.await;
    assert_eq!(start.elapsed().as_secs(), 10);
    absolute.await;
    sleep_until(start).await;
    assert_eq!(start.elapsed().as_secs(), 20);
}

#[tokio::test(start_paused = true)]
async fn it_stays_elapsed_until_it_is_reset_either_way() {
    let (start, mut timer) = (Instant::now(), pin!(sleep(secs(50))));
    for (first, second) in [(90, 10), (20, 30), (40, 40)] {
        timer.as_mut().reset(start + secs(first));
        waiting(&mut timer);
        timer.as_mut().reset(start + secs(second));
        assert!(!timer.is_elapsed() && timer.deadline() == start + secs(second));
        for _ in 0..3 {
            timer.as_mut().await;
            assert!(timer.is_elapsed() && start.elapsed().as_secs() == second);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn it_elapses_and_wakes_its_latest_poller_without_another_poll() {
    for reset_to in [None, Some(2), Some(8)] {
        let (start, mut timer) = (Instant::now(), pin!(sleep(secs(5))));
        let [first, last] = [(); 2].map(|()| waiting(&mut timer).flag.clone());
        reset_to.into_iter().for_each(|to| timer.as_mut().reset(start + secs(to)));
        sleep(secs(reset_to.unwrap_or(5) - 1)).await;
        assert!(!timer.is_elapsed() && !last.is_set());
        sleep(secs(2)).await;
        assert!(timer.is_elapsed() && last.is_set() && !first.is_set());
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_one_wakes_nobody_and_keeps_no_waker() {
    let flag = waiting(sleep(secs(1))).flag.clone();
    assert_eq!(Arc::strong_count(&flag), 1);
    sleep(secs(2)).await;
    assert!(!flag.is_set());
}

#[tokio::test(start_paused = true)]
async fn the_waker_that_a_dropped_one_releases_may_drop_another() {
    struct Owner(#[expect(dead_code)] Mutex<std::pin::Pin<Box<Sleep>>>);
    impl Wake for Owner {
        fn wake(self: Arc<Self>) {
            panic!("it was cancelled");
        }
    }
    let (mut outer, mut inner, flag) =
        (Box::pin(sleep(secs(1))), Box::pin(sleep(secs(1))), Flag::new());
    assert!(flag.poll(|cx| inner.as_mut().poll(cx)).is_pending());
    let waker = Waker::from(Arc::new(Owner(Mutex::new(inner))));
    assert!(outer.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    drop((waker, outer));
    assert_eq!(Arc::strong_count(&flag), 1);
}

#[tokio::test(start_paused = true)]
async fn sleeps_of_years_end_on_time_and_delay_no_shorter_one() {
    const YEAR: u64 = 365 * 24 * 3600;
    let start = Instant::now();
    let tasks = [5 * YEAR, 1, 2 * YEAR, YEAR / 12, 3 * YEAR, 70].map(|length| {
        tokio::spawn(async move {
            for round in 1..=2 {
                sleep_until(start + secs(round * length)).await;
                assert_eq!(start.elapsed().as_secs(), round * length);
            }
        })
    });
    for task in tasks {
        task.await.unwrap();
    }
    assert!(timeout(secs(YEAR), sleep(Duration::MAX)).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_loop_of_sleeps_that_are_over_lets_other_tasks_run() {
    let (mut timer, other) = (pin!(sleep(Duration::ZERO)), Arc::new(()));
    timer.as_mut().await;
    tokio::spawn(std::future::ready(other.clone()));
    for _ in 0..1000 {
        timer.as_mut().await;
    }
    assert_eq!(Arc::strong_count(&other), 1);
}

#[tokio::test]
#[cfg(feature = "rt")]
async fn by_the_real_clock_a_zero_sleep_gives_way_to_other_tasks() {
    for _ in 0..100 {
        let other = tokio::spawn(async {});
        sleep(Duration::ZERO).await;
        assert!(other.is_finished());
    }
}
