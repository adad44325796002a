//! The paused clock.

use std::sync::mpsc;
use std::thread;

use tokio::runtime::Builder;
use tokio::sync::oneshot;
use tokio::task::{spawn_blocking, yield_now};
use tokio::time::{Duration, Instant, advance, pause, resume, sleep, timeout};

use crate::probe::{now, panics, panics_here};
use crate::{millis, secs};

#[test]
fn the_clock_can_be_paused_only_in_a_current_thread_runtime() {
    panics_here(|| pause());
    panics_here(|| resume());
    panics(|| now(advance(secs(1))));
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap();
    runtime.block_on(async { panics_here(|| pause()) });
}

#[tokio::test]
async fn each_call_needs_the_clock_in_the_right_state() {
    panics_here(|| resume());
    panics(|| now(advance(secs(1))));
    pause();
    panics_here(|| pause());
}

#[tokio::test]
async fn a_paused_clock_stands_while_the_standard_one_runs_and_resumes_from_where_it_is() {
    pause();
    let (start, real_start) = (Instant::now(), std::time::Instant::now());
    thread::sleep(millis(2));
    assert!(start.elapsed().is_zero() && real_start.elapsed() >= millis(2));
    let jump = secs(86_400) + Duration::from_nanos(1);
    advance(jump).await;
    assert_eq!(start.elapsed(), jump);
    resume();
    thread::sleep(millis(2));
    assert!(start.elapsed() >= jump + millis(2) && real_start.elapsed() < jump);
    sleep(millis(1)).await;
}

#[tokio::test(start_paused = true)]
async fn a_sleep_stops_at_each_deadline_and_an_advance_jumps_over_them() {
    for (jumps, seen) in [(false, [3, 1, 2]), (true, [5; 3])] {
        let start = Instant::now();
        let tasks = [3, 1, 2].map(|length| {
            let timer = sleep(secs(length));
            tokio::spawn(async move { (timer.await, start.elapsed().as_secs()).1 })
        });
        yield_now().await;
        if jumps {
            advance(secs(5)).await
        } else {
            sleep(secs(5)).await
        }
        for (task, seen) in tasks.into_iter().zip(seen) {
            assert_eq!(task.await.unwrap(), seen);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_can_run_holds_the_clock() {
    let (start, _timer) = (Instant::now(), tokio::spawn(sleep(secs(1))));
    for _ in 0..500 {
        yield_now().await;
    }
    assert!(start.elapsed().is_zero());
}

#[tokio::test(start_paused = true)]
async fn a_blocking_job_holds_the_clock_and_sees_it() {
    let start = Instant::now();
    let job = spawn_blocking(move || (thread::sleep(millis(20)), start.elapsed()).1);
    sleep(secs(60)).await;
    assert_eq!(job.await.unwrap(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn it_does_not_jump_to_a_timer_that_is_unpolled_or_endless() {
    let (start, _unpolled, (tx, rx)) = (Instant::now(), sleep(secs(1)), oneshot::channel());
    thread::spawn(|| (thread::sleep(millis(5)), tx.send(())));
    assert!(timeout(Duration::MAX, rx).await.is_ok() && start.elapsed().is_zero());
}

#[tokio::test(start_paused = true)]
#[cfg(unix)]
async fn bytes_that_have_arrived_are_delivered_before_it_jumps() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::UnixStream;

    let (start, (mut near, mut far)) = (Instant::now(), UnixStream::pair().unwrap());
    let reader = tokio::spawn(async move { timeout(secs(1), near.read_u8()).await });
    yield_now().await;
    far.write_u8(1).await.unwrap();
    assert_eq!((reader.await.unwrap().unwrap().unwrap(), start.elapsed()), (1, Duration::ZERO));
}

#[test]
fn a_change_of_the_clock_from_another_thread_wakes_the_runtime() {
    for resumes in [false, true] {
        let runtime =
            Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let (handle, (release, released)) = (runtime.handle().clone(), mpsc::channel::<()>());
        runtime.block_on(async {
            // While this job lasts, only its own change can end the sleep.
            let timer = sleep(millis(5));
            let job = spawn_blocking(move || {
                thread::sleep(millis(5));
                if resumes {
                    resume()
                } else {
                    handle.block_on(advance(secs(1)))
                }
                released.recv().unwrap_err();
            });
            timer.await;
            drop(release);
            job.await.unwrap();
        });
    }
}
