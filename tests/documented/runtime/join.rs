//! `join!`, `try_join!` and `pin!`. The lints are denied because an expansion must raise none.

#![deny(warnings)]

use std::convert::Infallible;
use std::future::{Ready, pending, poll_fn, ready};
use std::pin::Pin;
use std::rc::Rc;
use std::task::Poll;

use tokio::task::yield_now;
use tokio::{join, pin, try_join};

use crate::probes::*;

/// Notes each of its polls, and is ready at the third.
fn thrice(log: &Log, name: &'static str) -> impl Future<Output = Result<(), ()>> {
    let mut polls = 0;
    poll_fn(move |cx| {
        log.note(name);
        polls += 1;
        cx.waker().wake_by_ref();
        if polls == 3 { Poll::Ready(Ok(())) } else { Poll::Pending }
    })
}

#[tokio::test]
async fn join_waits_for_all_and_try_join_only_until_an_error() {
    let late = async || (yield_now().await, Ok::<u8, u8>(2)).1;
    assert_eq!(join!(ready(Err::<(), _>(1)), late(),), (Err(1), Ok(2)));
    assert_eq!(try_join!(late(), async { Ok('b') }), Ok((2, 'b')));
    assert_eq!([join!(), join!(biased;), try_join!().unwrap_or_else(|()| panic!())], [(); 3]);

    let log = Log::default();
    let waiting = async { (hold(log.on_drop("dropped")).await, Ok(())).1 };
    assert_eq!(
        (try_join!(waiting, ready(Err::<(), _>(1))), log.take()),
        (Err(1), "dropped".into())
    );
}

#[tokio::test]
async fn the_first_arm_rotates_unless_it_is_biased() {
    let log = Log::default();
    let arm = |name| thrice(&log, name);
    let _ = join!(arm("a"), arm("b"), arm("c"));
    try_join!(arm("a"), arm("b"), arm("c")).unwrap();
    assert_eq!(log.take(), ["a, b, c, b, c, a, c, a, b"; 2].join(", "));
    let _ = join!(biased; arm("a"), arm("b"));
    try_join!(biased; arm("a"), arm("b")).unwrap();
    assert_eq!(log.take(), ["a, b"; 6].join(", "));
}

#[tokio::test]
async fn each_arm_becomes_a_future_before_the_next_is_evaluated() {
    struct NotSend(Rc<u8>);
    impl IntoFuture for NotSend {
        type Output = u8;
        type IntoFuture = Ready<u8>;
        fn into_future(self) -> Ready<u8> {
            ready(*self.0)
        }
    }
    let shared = Rc::new(1);
    assert_eq!(join!(NotSend(shared.clone()), ready(Rc::strong_count(&shared))), (1, 1));
}

#[tokio::test]
async fn an_arm_may_be_unable_to_succeed_or_to_fail() {
    assert_eq!(try_join!(pending::<Result<Infallible, u8>>(), ready(Err::<(), _>(1))), Err(1));
    assert_eq!(try_join!(ready(Ok::<_, Infallible>(1)), async { Ok(2) }), Ok((1, 2)));
}

#[tokio::test]
async fn the_programs_own_names_and_traits_do_not_reach_the_expansion() {
    #[expect(dead_code)]
    trait Greedy: Sized {
        fn take(self, _: u8) {}
        fn poll(self) {}
        fn try_poll(self) {}
        fn advance(self) {}
    }
    impl<T> Greedy for T {}
    const COUNT: u8 = 7;
    let biased = ready(1);
    assert_eq!(join!(biased, ready(COUNT)), (1, 7));
    assert_eq!(try_join!(ready(Ok::<_, ()>(1)), ready(Ok(COUNT))), Ok((1, 7)));
}

#[test]
fn arms_are_stored_inline_and_once() {
    let both = async { join!(hold([0_u8; 1000]), hold([0_u8; 1000])) };
    assert!((2000..2200).contains(&size_of_val(&both)));
}

#[tokio::test]
async fn pin_shadows_variables_or_declares_them() {
    let (one, two) = (async { 1 }, async { 2 });
    pin!(one, two);
    pin! {
        let three = async { (&mut one).await + two.as_mut().await };
        let four = 4;
    }
    let four: Pin<&mut u8> = four;
    assert_eq!((&mut three).await + *four, 7);
}

#[test]
fn a_pinned_value_is_dropped_at_the_end_of_its_block_and_a_temporary_at_once() {
    let log = Log::default();
    {
        let _first = log.on_drop("pinned");
        let _second = log.on_drop("plain");
        pin!(_first);
        pin! { let _third = size_of_val(&log.on_drop("temporary")); }
        log.note("end");
    }
    assert_eq!(log.take(), "temporary, end, pinned, plain");
}
