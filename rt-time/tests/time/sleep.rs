use std::pin::pin;
use std::thread;

use rt_core::spawn;
use rt_time::{Duration, Instant, advance, sleep, sleep_until};

use crate::{HOUR, Probe, everywhere, flavours, ms, paused};

#[test]
fn no_sleep_ends_early() {
    everywhere(|| async {
        let sleeper = |seed| async move {
            let mut random = fastrand::Rng::with_seed(seed);
            for _ in 0..5 {
                let delay = Duration::from_nanos(random.u64(..3_000_000) >> random.u32(..12));
                let start = std::time::Instant::now();
                sleep(delay).await;
                assert!(start.elapsed() >= delay);
            }
        };
        let others: Vec<_> = (1..500).map(|seed| spawn(sleeper(seed))).collect();
        sleeper(0).await;
        futures::future::try_join_all(others).await.unwrap();
    });
}

#[test]
fn the_deadline_counts_from_the_call() {
    everywhere(|| async {
        let (before, sleep, after) = (Instant::now(), pin!(sleep(ms(5))), Instant::now());
        assert!((before + ms(5)..=after + ms(5)).contains(&sleep.deadline()));
        thread::sleep(ms(5));
        assert!(Probe::new().poll_due(sleep).is_ready());
    });
}

#[test]
fn a_sleep_has_not_elapsed_until_it_is_polled_or_reset() {
    paused(async {
        let [untouched, mut polled, mut reset] = [ms(5); 3].map(|delay| Box::pin(sleep(delay)));
        assert!(Probe::new().poll(polled.as_mut()).is_pending());
        reset.as_mut().reset(Instant::now() + ms(6));
        assert!(!polled.is_elapsed() && !reset.is_elapsed());
        advance(ms(6)).await;
        assert!(!untouched.is_elapsed() && polled.is_elapsed() && reset.is_elapsed());
        polled.as_mut().await;
        assert!(polled.is_elapsed() && Probe::new().poll(polled.as_mut()).is_ready());
    });
}

#[test]
fn deadlines_in_the_past_are_ready_after_one_yield_at_most() {
    everywhere(|| async {
        // How far back an `Instant` goes depends on the system.
        let mut spans = std::iter::successors(Some(HOUR * 24 * 365 * 1000), |&span| Some(span / 2));
        let long_ago = spans.find_map(|span| Instant::now().checked_sub(span)).unwrap();
        for deadline in [long_ago, Instant::now()] {
            let sleep = pin!(sleep_until(deadline));
            assert_eq!(sleep.deadline(), deadline);
            assert!(Probe::new().poll_due(sleep).is_ready());
        }
    });
}

#[test]
fn a_worker_can_sleep_towards_a_deadline_centuries_away() {
    for runtime in flavours() {
        let sleeper = runtime.spawn(async { sleep(HOUR * 24 * 365 * 580).await });
        let (send, receive) = futures::channel::oneshot::channel();
        thread::spawn(|| (thread::sleep(ms(5)), send.send(())));
        runtime.block_on(receive).unwrap();
        runtime.block_on(async { sleep(ms(1)).await });
        assert!(!sleeper.is_finished());
    }
}

#[test]
fn a_crowd_that_is_fired_in_batches_is_never_early() {
    for runtime in flavours() {
        let sleeper = |number: u64| async move {
            let deadline = Instant::now() + Duration::from_micros(number % 9973);
            sleep_until(deadline).await;
            assert!(Instant::now() >= deadline);
        };
        let crowd: Vec<_> = (0..30_000).map(|number| runtime.spawn(sleeper(number * 31))).collect();
        crowd.into_iter().for_each(|task| runtime.block_on(task).unwrap());
    }
}

#[test]
fn a_reset_wakes_the_last_poller_at_the_new_deadline_and_no_sooner() {
    for first in [ms(1), ms(50), HOUR, Duration::MAX] {
        paused(async {
            let (mut sleep, stale, probe) = (pin!(sleep(first)), Probe::new(), Probe::new());
            assert!(stale.poll(sleep.as_mut()).is_pending());
            assert!(probe.poll(sleep.as_mut()).is_pending());
            sleep.as_mut().reset(Instant::now() + ms(50));
            advance(ms(50) - Duration::from_nanos(1)).await;
            assert!(probe.wakes() == 0 && !sleep.is_elapsed());
            advance(Duration::from_nanos(1)).await;
            assert_eq!((stale.wakes(), probe.wakes(), sleep.is_elapsed()), (0, 1, true));
        });
    }
}

#[test]
fn a_reset_into_the_past_wakes_at_once() {
    everywhere(|| async {
        let (mut sleep, probe) = (pin!(sleep(HOUR)), Probe::new());
        assert!(probe.poll(sleep.as_mut()).is_pending());
        sleep.as_mut().reset(Instant::now());
        assert_eq!(probe.wakes(), 1);
    });
}

#[test]
fn a_sleep_can_be_reset_either_way_before_and_after_it_ends() {
    everywhere(|| async {
        let mut sleep = pin!(sleep(HOUR));
        for first in [HOUR, Duration::from_micros(200), ms(1)] {
            sleep.as_mut().reset(Instant::now() + first);
            _ = futures::future::poll_immediate(sleep.as_mut()).await;
            let deadline = Instant::now() + ms(2);
            sleep.as_mut().reset(deadline);
            sleep.as_mut().await;
            assert!(Instant::now() >= deadline);
        }
    });
}

#[test]
fn the_metrics_count_the_timers_that_are_waited_for() {
    everywhere(|| async {
        let timers = || rt_core::Handle::current().metrics().num_timers();
        let mut sleeps = [HOUR, Duration::MAX, Duration::ZERO].map(|delay| Box::pin(sleep(delay)));
        assert_eq!(timers(), 0);
        sleeps.iter_mut().for_each(|sleep| _ = Probe::new().poll(sleep.as_mut()));
        assert_eq!(timers(), 2);
        drop(sleeps);
        assert_eq!(timers(), 0);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_runtime_whose_timers_are_over_or_far_off_makes_no_wake_ups() {
    const NAME: &str = "idle-timers";
    let switches = || -> Vec<String> {
        let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        threads
            .filter_map(|thread| std::fs::read_to_string(thread.path().join("status")).ok())
            .filter(|status| status.contains(NAME) && status.contains("State:\tS"))
            .map(|status| status.lines().filter(|line| line.contains("ctxt_switches")).collect())
            .collect()
    };
    let mut builder = rt_core::Builder::new_multi_thread();
    let runtime = builder.worker_threads(3).thread_name(NAME).build().unwrap();
    for delay in [HOUR, Duration::MAX, ms(1), ms(2)] {
        runtime.spawn(
            async move { (rt_time::timeout(ms(20), sleep(ms(1))).await, sleep(delay).await) },
        );
    }
    let start = Instant::now();
    loop {
        let before = switches();
        thread::sleep(ms(300));
        if before.len() == 3 && switches() == before {
            break;
        }
        assert!(start.elapsed() < crate::PATIENCE);
    }
}
