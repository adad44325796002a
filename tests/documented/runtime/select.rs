//! `select!`. The lints are denied because an expansion must raise none.

#![deny(warnings)]

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::future::{pending, poll_fn, ready};
use std::rc::Rc;
use std::task::Poll;

use tokio::select;
use tokio::task::{coop, yield_now};

use crate::probes::*;

#[tokio::test]
async fn an_output_that_nothing_gives_a_type_needs_none() {
    assert_eq!(select! { _ = poll_fn(|_| panic!()), if false => 1, _ = ready(()) => 2 }, 2);
    assert_eq!(select! { _unused = poll_fn(|_| Poll::Pending), if false => 1, else => 2 }, 2);
    assert_eq!(select! { _ = pending() => 1, _ = ready(()) => 2 }, 2);
}

#[tokio::test]
async fn a_pattern_a_handler_or_the_context_may_give_the_type() {
    assert_eq!(select! { n = pending() => n, n = ready(1) => n }, 1);
    assert_eq!(select! { Ok(n) = async { "2".parse() } => u8::pow(n, 2) }, 4);
    assert_eq!(
        select! { n = pending::<Infallible>() => match n {}, f = ready(|n: u8| n) => f(3) },
        3
    );
    let coerced: &[u8] = select! { () = ready(()) => &[1], else => &[1, 2] };
    assert_eq!(coerced, [1]);
}

#[tokio::test]
async fn a_precondition_may_be_a_reference_and_may_await_or_leave() {
    for enabled in &[true, false] {
        assert_eq!(select! { () = ready(()), if enabled => true, else => false }, *enabled);
    }
    assert_eq!(select! { n = ready(ready(1).await), if ready(true).await => n }, 1);
    assert_eq!(async { Some(select! { () = ready(()), if None? => 1 }) }.await, None);
}

#[tokio::test]
async fn patterns_bind_as_in_a_match() {
    let text = || ready(Some(String::from("a")));
    assert_eq!(select! { mut all @ Some(_) = text() => all.take().unwrap() }, "a");
    assert_eq!(select! { ref all @ Some(ref part) = text() => all.iter().len() + part.len() }, 2);
    assert_eq!(select! { Some(ref mut part) = text() => part.pop() }, Some('a'));
    assert_eq!(select! { | Ok(n) | Err(n) = ready(Ok::<u8, u8>(1)) => n }, 1);
    assert_eq!(select! { [biased, ..] = ready([1, 2]) => biased }, 1);
    let mut place = Some(1);
    select! { Some(n) = ready(&mut place) => *n += 1 }
    assert_eq!(place, Some(2));
}

#[tokio::test]
async fn preconditions_come_first_then_every_future_and_the_losers_go_before_the_handler() {
    let log = Log::default();
    select! {
        biased;
        () = (log.note("make 1"), hold(log.on_drop("drop 1"))).1, if (log.note("if 1"), true).1 => {}
        () = (log.note("make 2"), async { log.note("poll 2") }).1, if (log.note("if 2"), false).1 => {}
        None = ready(Some(log.on_drop("drop misfit"))) => {}
        _ = ready(log.on_drop("drop output")) => log.note("handler"),
        () = hold(log.on_drop("drop 5")) => {}
    }
    let order = "if 1, if 2, make 1, make 2, drop misfit, drop 1, drop 5, handler, drop output";
    assert_eq!(log.take(), order);
}

#[tokio::test]
async fn a_misfit_disables_its_branch_for_this_call_only_and_else_comes_last() {
    let (polls, mut rounds) = (Counter::new(), 0);
    while rounds < 2 {
        select! {
            true = poll_fn(|_| Poll::Ready((polls.bump(), false).1)) => unreachable!(),
            Some(()) = async { (yield_now().await, None).1 } => unreachable!(),
            else => rounds += 1,
        }
    }
    assert_eq!(polls.get(), 2);
}

#[tokio::test]
async fn any_ready_branch_may_win_unless_it_is_biased() {
    let (mut fair, mut biased) = (BTreeSet::new(), BTreeSet::new());
    for _ in 0..1000 {
        fair.insert(select! { n = ready(0) => n, n = ready(1) => n, n = ready(2) => n });
        biased.insert(select! { biased; n = pending() => n, n = ready(1) => n, n = ready(2) => n });
    }
    assert_eq!((fair.len(), biased), (3, BTreeSet::from([1])));
}

#[tokio::test]
async fn with_no_budget_it_yields_before_any_branch_wins() {
    while coop::has_budget_remaining() {
        coop::consume_budget().await;
    }
    assert!(
        poll_once(std::pin::pin!(async {
            select! { () = ready(()) => {} }
        }))
        .is_pending()
    );
}

#[tokio::test]
async fn cfg_removes_a_branch_before_it_is_resolved() {
    let value = select! {
        #[cfg(not(test))]
        Unknown(x) = unknown(), if unknown => unknown,
        #[cfg(test)]
        n = ready(1) => { n }
        else => 2,
    };
    assert_eq!((value, select! { #[cfg(false)] _ = unknown() => 1, else => 2 }), (1, 2));
}

#[tokio::test]
async fn the_future_is_send_if_only_a_temporary_or_an_output_is_not_and_holds_each_branch_once() {
    let future = async {
        select! {
            shared = async { Rc::new(1) } => *shared,
            () = hold([0_u8; 1000]), if *Rc::new(true) => 0,
            () = hold([*Rc::new(0_u8); 1000]) => 0,
        }
    };
    assert!(size_of_val(&future) < 2200);
    assert_eq!(tokio::spawn(future).await.unwrap(), 1);
}

#[tokio::test]
async fn there_may_be_64_branches() {
    macro_rules! widest {
        ($($n:literal)*) => { select! { $(true = ready($n == 63) => { $n })* } };
    }
    let winner = widest!(
        0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33
        34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63
    );
    assert_eq!(winner, 63);
}
