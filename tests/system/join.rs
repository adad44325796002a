//! `join!` and `try_join!`.

use std::future::{poll_fn, ready};
use std::pin::pin;
use std::sync::Mutex;
use std::task::Poll;

use rt::sync::oneshot;
use rt::task::yield_now;
use rt::{join, select, try_join};

use crate::probes::{Later, Log, busy, everywhere, poll_once};

/// Notes each of its polls, and is ready at the last.
fn polls(log: &Log, name: &'static str, mut count: u8) -> impl Future<Output = Result<(), ()>> {
    poll_fn(move |cx| {
        log.note(name);
        count -= 1;
        cx.waker().wake_by_ref();
        if count == 0 { Poll::Ready(Ok(())) } else { Poll::Pending }
    })
}

#[rt::test]
async fn outputs_come_in_the_order_written() {
    let slow = async {
        yield_now().await;
        "slow"
    };
    assert_eq!(join!(slow, ready(2), Later('3'),), ("slow", 2, '3'));
    assert_eq!(join!(biased; ready(1)), (1,));
    assert_eq!([join!(), join!(biased;)], [(), ()]);
    assert_eq!(try_join!(ready(Ok(1)), Later(Ok::<_, ()>('2')),), Ok((1, '2')));
    assert_eq!([try_join!(), try_join!(biased;)], [Ok::<_, ()>(()), Ok(())]);
}

#[rt::test]
async fn each_poll_starts_one_arm_further_on_and_skips_those_that_are_done() {
    let (plain, fallible) = (Log::default(), Log::default());
    let _ = join!(polls(&plain, "a", 4), polls(&plain, "b", 2), polls(&plain, "c", 4));
    try_join!(polls(&fallible, "a", 4), polls(&fallible, "b", 2), polls(&fallible, "c", 4))
        .unwrap();
    assert_eq!(plain.events(), "a, b, c, b, c, a, c, a, a, c");
    assert_eq!(fallible.events(), plain.events());
}

#[rt::test]
async fn biased_always_starts_at_the_top() {
    let log = Log::default();
    let _ = join!(biased; polls(&log, "a", 2), polls(&log, "b", 2));
    try_join!(biased; polls(&log, "c", 2), polls(&log, "d", 2)).unwrap();
    assert_eq!(log.events(), "a, b, a, b, c, d, c, d");
}

#[test]
fn an_arm_that_spends_the_whole_budget_starves_no_other() {
    everywhere(|| async {
        let (sender, stop) = oneshot::channel();
        sender.send("stop").unwrap();
        let endless = async {
            busy().await;
            Ok(())
        };
        assert_eq!(try_join!(endless, async { Err::<(), _>(stop.await) }), Err(Ok("stop")));
    });
}

#[rt::test]
async fn a_future_is_dropped_as_soon_as_it_is_done() {
    let log = Log::default();
    let note = log.on_drop("first dropped");
    let first = poll_fn(move |_| Poll::Ready(size_of_val(&note)));
    join!(first, async { log.note("second polled") });
    assert_eq!(log.events(), "first dropped, second polled");
}

#[rt::test]
async fn the_first_error_drops_the_rest_and_polls_no_more() {
    let log = Log::default();
    let waiting = log.pending("future dropped");
    let result = try_join!(
        ready(Ok(log.on_drop("output dropped"))),
        futures::FutureExt::map(waiting, Ok),
        ready(Err::<(), _>(())),
        polls(&log, "polled after the error", 1),
    );
    assert!(result.is_err());
    assert_eq!(log.events(), "output dropped, future dropped");
}

#[rt::test]
async fn a_dropped_join_drops_each_output_and_future_once() {
    let log = Log::default();
    let both = async { join!(ready(log.on_drop("output")), log.pending("future")) };
    assert!(poll_once(pin!(both)).await.is_pending());
    assert_eq!(log.events(), "output, future");
}

#[rt::test]
async fn one_arm_gives_the_error_type_to_the_others() {
    let parsed = try_join!(async { Ok("0".parse::<u8>()? + 1) }, async { "2".parse::<u8>() });
    assert_eq!(parsed, Ok((1, 2)));
}

#[rt::test]
async fn joins_nest_and_hold_no_temporary_across_the_wait() {
    let task = rt::spawn(async {
        let lock = Mutex::new(1);
        join!(ready(*lock.lock().unwrap()), async {
            select! { pair = async { join!(ready(2), ready(*lock.try_lock().unwrap())) } => pair }
        })
    });
    assert_eq!(task.await.unwrap(), (1, (2, 1)));
}

#[test]
fn a_future_and_its_output_share_their_space() {
    let large = |byte: u8| ready(([byte; 1000], String::new()));
    let future = async { join!(large(1), large(2)).1.0[0] };
    assert!(size_of_val(&future) < 2200, "{}", size_of_val(&future));
    assert_eq!(futures::executor::block_on(future), 2);
}
