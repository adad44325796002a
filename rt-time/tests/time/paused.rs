use std::pin::pin;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use rt_core::{spawn, spawn_blocking, yield_now};
use rt_time::{Duration, Instant, advance, pause, resume, sleep, sleep_until, timeout};

use crate::{HOUR, PATIENCE, Probe, current_thread, ms, paused, paused_runtime};

#[test]
fn the_clock_stands_still_and_then_lands_on_each_deadline() {
    paused(async {
        let start = Instant::now();
        thread::sleep(ms(2));
        yield_now().await;
        assert_eq!(Instant::now(), start);
        for delay in [Duration::from_nanos(1), ms(1), ms(1001), HOUR * 24 * 365 * 30] {
            let before = Instant::now();
            sleep(delay).await;
            assert_eq!(before.elapsed(), delay);
        }
    });
}

#[test]
fn over_years_every_task_wakes_at_its_deadline_in_sorted_order() {
    paused(async {
        let log = Arc::new(Mutex::new(Vec::new()));
        let sleeper = |seed| {
            let (log, mut random) = (log.clone(), fastrand::Rng::with_seed(seed));
            let mut delay = move || Duration::from_nanos(random.u64(..) >> random.u32(6..64));
            spawn(async move {
                for _ in 0..20 {
                    let (start, work, limit) = (Instant::now(), delay(), delay());
                    assert_eq!(timeout(limit, sleep(work)).await.is_ok(), work <= limit);
                    assert_eq!(start.elapsed(), work.min(limit));
                    log.lock().unwrap().push(start + work.min(limit));
                }
            })
        };
        let start = Instant::now();
        futures::future::try_join_all((0..500).map(sleeper)).await.unwrap();
        assert!(log.lock().unwrap().is_sorted() && start.elapsed() > HOUR * 24 * 365);
    });
}

#[test]
fn the_clock_does_not_stop_at_a_cancelled_or_postponed_deadline() {
    paused(async {
        let (start, probe) = (Instant::now(), Probe::new());
        let mut postponed = pin!(sleep(ms(20)));
        assert!(probe.poll(pin!(sleep(ms(10)))).is_pending());
        assert!(probe.poll(postponed.as_mut()).is_pending());
        postponed.as_mut().reset(start + Duration::from_secs(1 << 40));

        // The runtime goes idle with nothing to jump to.
        let (send, receive) = futures::channel::oneshot::channel();
        thread::spawn(|| (thread::sleep(ms(10)), send.send(())));
        receive.await.unwrap();
        assert_eq!((Instant::now(), probe.wakes()), (start, 0));
        sleep(ms(5)).await;
        assert_eq!(start.elapsed(), ms(5));
    });
}

#[test]
fn a_task_that_can_run_holds_the_clock() {
    paused(async {
        let (start, sleeper) = (Instant::now(), spawn(sleep(ms(1))));
        for _ in 0..1000 {
            yield_now().await;
        }
        assert!(!sleeper.is_finished() && Instant::now() == start);
    });
}

#[test]
fn a_blocking_job_holds_the_clock_until_it_ends() {
    paused(async {
        let start = Instant::now();
        let job = spawn_blocking(|| (thread::sleep(ms(10)), Instant::now()).1);
        assert_eq!(timeout(ms(1), job).await.unwrap().unwrap(), start);
        drop(spawn_blocking(|| thread::sleep(ms(10))));
        sleep(HOUR).await;
        assert_eq!(start.elapsed(), HOUR);
    });
}

#[test]
fn advance_jumps_once_and_wakes_what_is_due_in_order() {
    paused(async {
        let (start, (record, woken)) = (Instant::now(), mpsc::channel());
        for delay in [30, 10, 51, 50, 20] {
            let record = record.clone();
            spawn(async move {
                sleep_until(start + ms(delay)).await;
                record.send((delay, start.elapsed())).unwrap();
            });
        }
        yield_now().await;
        advance(ms(50)).await;
        yield_now().await;
        assert_eq!(Vec::from_iter(woken.try_iter()), [10, 20, 30, 50].map(|delay| (delay, ms(50))));
    });
}

#[test]
fn advance_returns_to_a_task_after_those_that_it_woke_and_to_block_on_before_them() {
    async fn sleeper_has_run() -> bool {
        let (sleeper, mut own, probe) = (spawn(sleep(ms(1))), pin!(sleep(ms(1))), Probe::new());
        assert!(probe.poll(own.as_mut()).is_pending());
        yield_now().await;
        // Slow enough that the worker looks at its timers in between.
        (0..20).for_each(|_| drop(spawn(async { thread::sleep(Duration::from_micros(200)) })));
        advance(ms(1)).await;
        assert_eq!(probe.wakes(), 1);
        let has_run = sleeper.is_finished();
        yield_now().await;
        assert!(sleeper.is_finished());
        has_run
    }
    assert!(!paused(sleeper_has_run()));
    assert!(paused(async { spawn(sleeper_has_run()).await.unwrap() }));
}

#[test]
fn an_advance_that_is_left_half_way_still_fires_what_it_passed() {
    paused(async {
        let (sleeper, mut abandoned) = (spawn(sleep(ms(1))), pin!(advance(ms(1))));
        yield_now().await;
        assert!(Probe::new().poll(abandoned.as_mut()).is_pending());
        while !sleeper.is_finished() {
            yield_now().await;
        }
    });
}

#[test]
fn one_yield_after_an_advance_lets_all_that_follows_from_it_happen() {
    paused(async {
        let chain = spawn(async {
            sleep(ms(1)).await;
            spawn(async { spawn(async {}).await }).await
        });
        yield_now().await;
        advance(ms(1)).await;
        yield_now().await;
        assert!(chain.is_finished());
    });
}

#[test]
fn the_longest_advance_does_not_reach_never() {
    paused(async {
        let (mut never, probe) = (pin!(sleep(Duration::MAX)), Probe::new());
        assert!(probe.poll(never.as_mut()).is_pending());
        advance(Duration::MAX).await;
        advance(Duration::MAX).await;
        assert!(probe.poll(never).is_pending() && probe.wakes() == 0);
    });
}

#[test]
fn the_time_stays_exact_past_the_last_deadline_that_a_timer_can_have() {
    paused(async {
        let (start, step) = (Instant::now(), Duration::from_nanos(u64::MAX));
        for steps in 1..=3 {
            advance(step).await;
            assert_eq!(start.elapsed(), steps * step);
        }
    });
}

#[test]
fn timers_follow_the_clock_through_pause_and_resume() {
    current_thread().block_on(async {
        let start = Instant::now();
        let sleeper = spawn(sleep(HOUR));
        yield_now().await;
        pause();
        sleeper.await.unwrap();
        let (shown, mut across) = (Instant::now(), pin!(sleep(ms(3))));
        assert!(shown - start >= HOUR && Probe::new().poll(across.as_mut()).is_pending());

        let real = std::time::Instant::now();
        resume();
        across.await;
        assert!(shown.elapsed() >= ms(3) && shown.elapsed() <= real.elapsed());
    });
}

#[test]
fn a_resumed_clock_may_lag_real_time() {
    paused(async {
        let start = Instant::now();
        thread::sleep(ms(10));
        let real = std::time::Instant::now();
        resume();
        sleep_until(start + ms(3)).await;
        assert!(real.elapsed() >= ms(3));
    });
}

#[test]
fn a_pause_touches_no_other_runtime() {
    let (stopped, running) = (paused_runtime(), current_thread());
    stopped.block_on(advance(HOUR * 24));
    let real = || Instant::now().into_std() <= std::time::Instant::now();
    assert!(real() && running.block_on(async { real() }) && !stopped.block_on(async { real() }));
}

#[test]
fn another_threads_timer_makes_a_sleeping_runtime_jump() {
    paused(async {
        let (start, sleep) = (Instant::now(), sleep(HOUR));
        let (send, receive) = futures::channel::oneshot::channel();
        thread::spawn(|| {
            thread::sleep(ms(5));
            futures::executor::block_on(sleep);
            send.send(())
        });
        receive.await.unwrap();
        assert_eq!(start.elapsed(), HOUR);
    });
}

#[test]
fn a_blocking_jobs_sleep_does_not_hang_the_end_of_a_paused_runtime() {
    let runtime = paused_runtime();
    let (handle, (report, reports)) = (runtime.handle().clone(), mpsc::channel());
    runtime.spawn_blocking(move || {
        report.send("started").unwrap();
        handle.block_on(async { sleep(ms(50)).await });
        report.send("slept").unwrap();
    });
    assert_eq!(reports.recv_timeout(PATIENCE), Ok("started"));
    drop(runtime);
    assert_eq!(reports.try_recv(), Ok("slept"));
}

#[test]
fn a_timer_that_was_put_off_for_ever_leaves_later_ones_on_time() {
    for brought_back_to in [ms(5), 2 * HOUR] {
        paused(async {
            let (start, mut timer) = (Instant::now(), pin!(sleep(HOUR)));
            assert!(Probe::new().poll(timer.as_mut()).is_pending());
            timer.as_mut().reset(start + Duration::from_secs(1 << 40));
            // Meanwhile the idle runtime looks for a deadline, and finds none.
            let (send, receive) = futures::channel::oneshot::channel();
            thread::spawn(move || {
                thread::sleep(ms(20));
                send.send(())
            });
            receive.await.unwrap();
            timer.as_mut().reset(start + brought_back_to);
            sleep(ms(1)).await;
            assert_eq!(start.elapsed(), ms(1));
            timer.await;
            assert_eq!(start.elapsed(), brought_back_to);
        });
    }
}
