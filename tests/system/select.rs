//! The grammar of `select!`, and the order in which it evaluates and drops things.

use std::cell::Cell;
use std::future::{Ready, pending, poll_fn, ready};
use std::rc::Rc;
use std::sync::Mutex;
use std::task::Poll;

use rt::select;
use rt::sync::{mpsc, oneshot};
use rt::task::yield_now;

use crate::probes::{Later, Log};

#[rt::test]
async fn commas_are_optional_after_blocks_and_at_the_end() {
    assert_eq!(select! { n = ready(1) => n }, 1);
    assert_eq!(select! { n = ready(1) => n, }, 1);
    assert_eq!(select! { () = pending() => { 0 } (a, b) = ready((1, 2)) => { a + b }, }, 3);
    assert_eq!(select! { () = pending() => { 0 } &n = ready(&4) => { n } else => { 0 } }, 4);
    assert_eq!(select! { else => 5 }, 5);
    assert_eq!(select! { biased; else => { 6 }, }, 6);
}

#[rt::test]
async fn commas_and_equals_signs_inside_expressions_end_nothing() {
    let add = select! {
        Ok::<u8, u8>(n) = ready::<Result<u8, u8>>(Ok(1)), if 1 < 2 => move |a: u8, b: u8| a + b + n,
    };
    let sum;
    select! { n = if let 3 = add(1, 1) { ready(1) } else { ready(2) } => sum = n }
    assert_eq!(sum, 1);
}

#[rt::test]
async fn fragments_of_other_macros_pass_through() {
    macro_rules! wrapped {
        ($pattern:pat, $future:expr, $condition:expr, $handler:expr, $block:block) => {
            select! {
                biased;
                $pattern = $future, if !$condition => $block
                $pattern = $future, if $condition => $handler,
                else => $handler,
            }
        };
    }
    assert_eq!(wrapped!(1 | 2, ready(2), 1 < 2, 3 + 4, { 0 }), 7);
    assert_eq!(wrapped!(1 | 2, ready(2), 1 > 2, 3 + 4, { 0 }), 0);
}

#[rt::test]
async fn every_kind_of_pattern_binds_as_in_a_match() {
    struct Pair {
        name: String,
        count: u8,
    }
    const SEVEN: u8 = 7;
    let pair = || ready(Pair { name: "a".into(), count: 7 });

    let moved = select! { Pair { mut name, count: SEVEN } = pair() => { name.push('b'); name } };
    assert_eq!(moved, "ab");
    let lent = select! { Pair { ref mut name, ref count } = pair() => { name.clear(); *count } };
    assert_eq!(lent, 7);
    assert_eq!(select! { Ok(n @ 1..=9) | Err(n) = ready(Ok::<u8, u8>(3)) => n }, 3);
    assert_eq!(select! { [first, ..] = ready([moved.clone(), moved]) => first }, "ab");
    assert_eq!(select! { "x" = ready("y") => 1, Some(&n) = ready(Some(&2)) => n }, 2);
}

#[rt::test]
async fn an_output_that_does_not_fit_is_dropped_and_its_branch_never_polled_again() {
    let (log, polls) = (Log::default(), Cell::new(0));
    let misfit = poll_fn(|_| {
        polls.set(polls.get() + 1);
        Poll::Ready(Err::<(), _>(log.on_drop("misfit dropped")))
    });
    select! {
        Ok(()) = misfit => unreachable!(),
        () = async { yield_now().await; yield_now().await } => log.note("handler"),
    }
    assert_eq!((polls.get(), &*log.events()), (1, "misfit dropped, handler"));
}

#[rt::test]
async fn else_runs_only_once_every_branch_is_disabled() {
    let log = Log::default();
    select! {
        Some(()) = async { yield_now().await; log.note("last misfit"); None } => unreachable!(),
        true = ready(false) => unreachable!(),
        () = pending(), if false => unreachable!(),
        else => log.note("else"),
    }
    assert_eq!(log.events(), "last misfit, else");
}

#[rt::test]
#[should_panic = "all branches are disabled and there is no else branch"]
async fn with_every_branch_disabled_and_no_else_it_panics() {
    select! {
        Some(()) = ready(None) => {}
        () = ready(()), if false => {}
    }
}

#[rt::test]
async fn preconditions_then_futures_then_drops_then_the_handler() {
    let log = Log::default();
    select! {
        () = { log.note("make 1"); log.pending("drop 1") }, if { log.note("if 1"); true } => {}
        () = { log.note("make 2"); async { log.note("poll 2") } }, if { log.note("if 2"); false } => {}
        _ = ready(log.on_drop("drop output")) => log.note("handler"),
        () = log.pending("drop 4") => {}
    }
    assert_eq!(log.events(), "if 1, if 2, make 1, make 2, drop 1, drop 4, handler, drop output");
}

#[rt::test]
async fn a_handler_may_use_what_the_futures_borrowed() {
    let (sender, mut receiver) = mpsc::channel(2);
    sender.send(1).await.unwrap();
    sender.send(2).await.unwrap();
    let both = select! { Some(first) = receiver.recv() => (first, receiver.recv().await) };
    assert_eq!(both, (1, Some(2)));
}

#[rt::test]
async fn a_handler_may_break_continue_return_and_fail() {
    async fn run(steps: &[&str]) -> Result<u8, std::num::ParseIntError> {
        let mut sum = 0;
        for &step in steps {
            select! {
                "skip" = ready(step) => continue,
                "stop" = ready(step) => break,
                "quit" = ready(step) => return Ok(0),
                else => sum += select! { text = ready(step) => text.parse::<u8>()? },
            }
        }
        Ok(sum)
    }
    assert_eq!(run(&["1", "skip", "2", "stop", "4"]).await, Ok(3));
    assert_eq!(run(&["1", "quit"]).await, Ok(0));
    assert!(run(&["one"]).await.is_err());
}

#[rt::test]
async fn temporaries_and_outputs_are_not_held_across_the_wait() {
    let task = rt::spawn(async {
        let lock = Mutex::new(3);
        let number = || lock.try_lock().unwrap();
        select! {
            () = pending(), if *number() > 0 => 0,
            n = ready(*number()), if *number() > 0 => n,
            Some(n) = poll_fn(|_| Poll::Ready(None::<Rc<i32>>)) => *n,
        }
    });
    assert_eq!(task.await.unwrap(), 3);
}

#[rt::test]
async fn it_takes_into_future_and_borrowed_temporaries() {
    assert_eq!(select! { n = Later(1) => n }, 1);
    assert_eq!(select! { n = &mut ready(2) => n }, 2);
}

#[rt::test]
async fn a_pinned_future_keeps_its_progress_from_one_select_to_the_next() {
    let (sender, receiver) = oneshot::channel();
    let (mut sender, log) = (Some(sender), Log::default());
    let slow = async {
        log.note("started");
        receiver.await.unwrap()
    };
    rt::pin!(slow);
    let value = loop {
        select! {
            biased;
            value = &mut slow => break value,
            () = ready(()) => sender.take().unwrap().send(9).unwrap(),
        }
    };
    assert_eq!((value, &*log.events()), (9, "started"));
}

#[rt::test]
async fn a_handle_that_loses_detaches_its_task() {
    let (go, wait) = oneshot::channel();
    let (done, finished) = oneshot::channel();
    let handle = rt::spawn(async { done.send(wait.await.unwrap()) });
    select! {
        _ = handle => unreachable!(),
        () = ready(()) => go.send(5).unwrap(),
    }
    assert_eq!(finished.await, Ok(5));
}

#[rt::test]
async fn a_handle_that_times_out_detaches_its_task() {
    let (go, wait) = oneshot::channel();
    let (done, finished) = oneshot::channel();
    let handle = rt::spawn(async { done.send(wait.await.unwrap()) });
    assert!(rt::time::timeout(std::time::Duration::ZERO, handle).await.is_err());
    go.send(5).unwrap();
    assert_eq!(finished.await, Ok(5));
}

#[rt::test]
async fn cfg_removes_a_whole_branch() {
    let value = select! {
        #[cfg(false)]
        Unknown(x) = unknown(), if unknown => unknown,
        #[cfg(test)]
        n = ready(1), if true => { n }
        #[cfg(not(test))]
        _ = ready(()) => "another type",
    };
    assert_eq!(value, 1);
    assert_eq!(select! { #[cfg(false)] _ = unknown() => 1, else => 2 }, 2);
}

#[rt::test]
async fn each_of_64_branches_can_win() {
    fn only(wanted: u8, this: u8) -> Ready<Option<u8>> {
        ready((wanted == this).then_some(this))
    }
    macro_rules! widest {
        ($wanted:ident: $($n:literal)*) => {
            select! { $(#[cfg(test)] Some(n) = only($wanted, $n) => (n, $n),)* else => (64, 64) }
        };
    }
    for wanted in 0..=64 {
        let winner = widest!(wanted:
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
            32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60
            61 62 63
        );
        assert_eq!(winner, (wanted, wanted));
    }
}

#[test]
fn it_holds_each_future_once_and_needs_no_runtime() {
    let future = async {
        select! {
            a = ready(([1_u8; 1000], String::new())) => a.0[0],
            b = ready(([2_u8; 1000], String::new())), if false => b.0[0],
        }
    };
    assert!(size_of_val(&future) < 2200, "{}", size_of_val(&future));
    assert_eq!(futures::executor::block_on(future), 1);
}
