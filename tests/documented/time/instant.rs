use tokio::time::{Duration, Instant};

use crate::probe::panics;
use crate::secs;

#[test]
fn outside_a_runtime_it_is_the_standard_clock() {
    let (before, now, after) =
        (std::time::Instant::now(), Instant::now(), std::time::Instant::now());
    assert!(before <= now.into_std() && now <= Instant::from_std(after));
    assert_eq!(Instant::from(std::time::Instant::from(now)), now);
    assert_eq!(format!("{now:?}"), format!("{:?}", now.into_std()));
}

#[test]
fn a_difference_stops_at_zero() {
    let early = Instant::now();
    let late = early + secs(3600);
    for (a, b, difference) in [(late, early, Some(secs(3600))), (early, late, None)] {
        assert_eq!(a.checked_duration_since(b), difference);
        let all = [a - b, a.duration_since(b), a.saturating_duration_since(b)];
        assert_eq!(all, [difference.unwrap_or_default(); 3]);
    }
    assert_eq!(late.elapsed(), Duration::ZERO);
}

#[test]
fn an_overflow_gives_none_or_panics() {
    let start = Instant::now();
    let mut moved = start;
    moved += secs(3);
    moved -= secs(1);
    assert_eq!((start.checked_add(secs(2)), moved - secs(2)), (Some(moved), start));
    assert_eq!(moved.checked_sub(secs(2)), Some(start));
    assert_eq!([start.checked_add(Duration::MAX), start.checked_sub(Duration::MAX)], [None; 2]);
    panics(|| start + Duration::MAX);
    panics(|| start - Duration::MAX);
}
