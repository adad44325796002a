use std::task::Poll;

use tokio::time::MissedTickBehavior::{Burst, Delay, Skip};
use tokio::time::{
    Duration, Instant, Interval, MissedTickBehavior, advance, interval, interval_at, sleep, timeout,
};

use crate::probe::{Flag, panics, panics_here, waiting};
use crate::{millis, secs};

/// For each of the next ticks, the second since `start` that it reports and the one that it comes in.
async fn ticks<const N: usize>(interval: &mut Interval, start: Instant) -> [(u64, u64); N] {
    let mut ticks = [(0, 0); N];
    for tick in &mut ticks {
        let announced = interval.deadline();
        assert_eq!(interval.tick().await, announced);
        *tick = ((announced - start).as_secs(), start.elapsed().as_secs());
    }
    ticks
}

#[test]
fn it_must_be_made_inside_a_runtime() {
    panics(|| interval(secs(1)));
    panics(|| interval_at(Instant::now(), secs(1)));
}

#[tokio::test]
async fn the_period_cannot_be_zero() {
    panics_here(|| interval(Duration::ZERO));
    panics_here(|| interval_at(Instant::now(), Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn it_ticks_at_its_start_and_work_between_ticks_shifts_nothing() {
    let start = Instant::now();
    let (mut at_once, mut later) = (interval(secs(10)), interval_at(start + secs(35), secs(10)));
    assert_eq!((at_once.period(), at_once.missed_tick_behavior()), (secs(10), Burst));
    assert_eq!((later.missed_tick_behavior(), MissedTickBehavior::default()), (Burst, Burst));
    assert_eq!(ticks(&mut at_once, start).await, [(0, 0)]);
    sleep(secs(4)).await;
    assert_eq!(ticks(&mut at_once, start).await, [(10, 10), (20, 20)]);
    assert_eq!(ticks(&mut later, start).await, [(35, 35), (45, 45)]);
}

#[tokio::test(start_paused = true)]
async fn each_policy_catches_up_with_a_missed_tick_or_a_reset_into_the_past() {
    for (policy, expected) in [
        (Burst, [(10, 33), (20, 33), (30, 33), (40, 40)]),
        (Delay, [(10, 33), (43, 43), (53, 53), (63, 63)]),
        (Skip, [(10, 33), (40, 40), (50, 50), (60, 60)]),
    ] {
        for is_reset in [false, true] {
            let (start, mut interval) = (Instant::now(), interval(secs(10)));
            interval.set_missed_tick_behavior(policy);
            assert_eq!(interval.missed_tick_behavior(), policy);
            if !is_reset {
                interval.tick().await;
            }
            advance(secs(33)).await;
            if is_reset {
                interval.reset_at(start + secs(10));
            }
            assert_eq!(ticks(&mut interval, start).await, expected);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_applies_only_beyond_five_milliseconds() {
    for (policy, late, next) in
        [(Delay, 5, 2), (Delay, 6, 8), (Skip, 5, 2), (Skip, 6, 8), (Skip, 7, 8)]
    {
        let (start, mut interval) = (Instant::now(), interval(millis(2)));
        interval.set_missed_tick_behavior(policy);
        advance(millis(late)).await;
        interval.tick().await;
        assert_eq!(interval.deadline() - start, millis(next));
    }
}

#[tokio::test(start_paused = true)]
async fn a_reset_discards_missed_ticks_whatever_the_policy() {
    type Reset = fn(&mut Interval);
    let resets: [(Reset, u64); 4] = [
        (Interval::reset, 43),
        (Interval::reset_immediately, 33),
        (|it| it.reset_after(secs(2)), 35),
        (|it| it.reset_at(Instant::now() + secs(25)), 58),
    ];
    for policy in [Burst, Delay, Skip] {
        for (reset, next) in resets {
            let (start, mut interval) = (Instant::now(), interval(secs(10)));
            interval.set_missed_tick_behavior(policy);
            advance(secs(33)).await;
            reset(&mut interval);
            assert_eq!(ticks(&mut interval, start).await, [(next, next), (next + 10, next + 10)]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_tick_is_not_used_up_and_only_the_latest_poll_is_woken() {
    let start = Instant::now() + secs(1);
    let (mut interval, last) = (interval_at(start, secs(10)), Flag::new());
    let first = waiting(interval.tick()).flag.clone();
    assert!(last.poll(|cx| interval.poll_tick(cx)).is_pending());
    sleep(secs(2)).await;
    assert!(last.is_set() && !first.is_set());
    assert_eq!(last.poll(|cx| interval.poll_tick(cx)), Poll::Ready(start));
}

#[tokio::test(start_paused = true)]
async fn a_reset_moves_the_wake_of_an_earlier_poll() {
    let mut interval = interval_at(Instant::now() + secs(60), secs(60));
    let flag = waiting(interval.tick()).flag.clone();
    interval.reset_after(secs(1));
    sleep(secs(2)).await;
    assert!(flag.is_set());
}

#[tokio::test(start_paused = true)]
async fn the_longest_period_ticks_once_even_if_late() {
    for (policy, late) in [(Burst, 0), (Burst, 1), (Delay, 1), (Skip, 1)] {
        let mut interval = interval(Duration::MAX);
        interval.set_missed_tick_behavior(policy);
        advance(secs(late)).await;
        interval.tick().await;
        assert!(timeout(secs(1 << 20), interval.tick()).await.is_err());
    }
}
