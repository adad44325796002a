use std::pin::pin;

use rt_time::MissedTickBehavior::{self, Burst, Delay, Skip};
use rt_time::{Duration, Instant, advance, interval, interval_at, sleep, timeout};

use crate::{HOUR, Probe, everywhere, ms, paused};

/// With a period of 100 ms, takes the second tick at `taken` ms. Gives, for that tick and the next
/// three, when it was due and when it came.
fn ticks(behavior: MissedTickBehavior, taken: u64) -> Vec<(u128, u128)> {
    paused(async {
        let mut interval = interval(ms(100));
        interval.set_missed_tick_behavior(behavior);
        assert_eq!(interval.missed_tick_behavior(), behavior);
        let start = interval.tick().await;
        sleep(ms(taken)).await;
        let mut ticks = Vec::new();
        for _ in 0..4 {
            ticks.push(((interval.tick().await - start).as_millis(), start.elapsed().as_millis()));
        }
        ticks
    })
}

#[test]
fn each_policy_catches_up_in_its_own_way() {
    assert_eq!(ticks(Burst, 330), [(100, 330), (200, 330), (300, 330), (400, 400)]);
    assert_eq!(ticks(Delay, 330), [(100, 330), (430, 430), (530, 530), (630, 630)]);
    assert_eq!(ticks(Skip, 330), [(100, 330), (400, 400), (500, 500), (600, 600)]);
    assert_eq!(ticks(Skip, 300)[1], (400, 400));
    assert_eq!(MissedTickBehavior::default(), Burst);
}

#[test]
fn a_tick_is_missed_only_after_5_ms() {
    assert_eq!(ticks(Delay, 105)[1], (200, 200));
    assert_eq!(ticks(Delay, 106)[1], (206, 206));
}

#[test]
fn ticks_keep_to_the_schedule_in_real_time() {
    everywhere(|| async {
        let (start, period) = (Instant::now() + ms(1), Duration::from_micros(250));
        let mut interval = interval_at(start, period);
        for number in 0..20 {
            assert_eq!(interval.tick().await, start + period * number);
            assert!(start.elapsed() >= period * number);
        }
    });
}

#[test]
fn each_reset_moves_the_next_tick() {
    paused(async {
        let mut interval = interval(ms(100));
        let start = interval.tick().await;
        advance(ms(30)).await;
        interval.reset();
        assert_eq!(interval.tick().await - start, ms(130));
        interval.reset_immediately();
        assert_eq!(interval.tick().await - start, ms(130));
        interval.reset_after(ms(7));
        assert_eq!(interval.tick().await - start, ms(137));
        interval.reset_at(start + ms(1000));
        assert_eq!(interval.tick().await - start, ms(1000));
        interval.reset_at(start + ms(850));
        assert_eq!(interval.tick().await - start, ms(850));
        assert_eq!((interval.deadline() - start, interval.period()), (ms(950), ms(100)));
        assert_eq!(start.elapsed(), ms(1000));
    });
}

#[test]
fn a_dropped_tick_is_not_used_up() {
    paused(async {
        let mut interval = interval(ms(100));
        let start = interval.tick().await;
        for wait in [ms(0), ms(99), ms(500)] {
            let due = interval.deadline();
            {
                let mut tick = pin!(interval.tick());
                assert!(Probe::new().poll(tick.as_mut()).is_pending());
                advance(wait).await;
            }
            assert_eq!(interval.tick().await, due);
        }
        assert_eq!(interval.deadline() - start, ms(400));
    });
}

#[test]
fn the_longest_period_ticks_once() {
    for behavior in [Burst, Delay, Skip] {
        paused(async {
            let ages = HOUR * 24 * 365 * 100;
            let mut interval = interval(Duration::MAX);
            interval.set_missed_tick_behavior(behavior);
            advance(HOUR).await;
            interval.tick().await;
            timeout(ages, interval.tick()).await.unwrap_err();
            interval.reset();
            timeout(ages, interval.tick()).await.unwrap_err();
            interval.reset_after(Duration::MAX);
            timeout(ages, interval.tick()).await.unwrap_err();
        });
    }
}
