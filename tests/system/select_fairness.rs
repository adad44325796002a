//! Which branch of a `select!` wins, and what that does to the budget.

use std::future::{pending, ready};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rt::select;
use rt::sync::{Mutex, mpsc, oneshot};
use rt::task::coop::{consume_budget, has_budget_remaining};
use rt::time::sleep;

use crate::probes::{busy, everywhere, leave_budget};

#[rt::test]
async fn ready_branches_win_equally_often_whatever_cfg_removes() {
    let mut wins = [0; 3];
    for _ in 0..30_000 {
        select! {
            () = ready(()) => wins[0] += 1,
            #[cfg(false)]
            () = ready(()) => {}
            () = ready(()) => wins[1] += 1,
            () = ready(()) => wins[2] += 1,
        }
    }
    // Twelve standard deviations either way.
    assert!(wins.iter().all(|wins| (9000..11_000).contains(wins)), "{wins:?}");
}

#[rt::test]
async fn the_first_ready_branch_of_a_biased_select_wins_at_every_level_of_budget() {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    for left in 0..4 {
        sender.send(left).unwrap();
        leave_budget(left).await;
        select! {
            biased;
            got = receiver.recv() => assert_eq!(got, Some(left)),
            () = ready(()) => panic!("the later branch won with {left} units left"),
        }
    }
}

#[test]
fn a_select_costs_one_unit_unless_its_branch_has_paid() {
    everywhere(|| async {
        let lock = Mutex::new(());
        leave_budget(6).await;
        select! { () = ready(()) => {} }
        select! { _ = lock.lock() => {}, () = pending() => {} }
        select! { () = async { select! { _ = lock.lock() => {} } } => {} }
        select! { () = async { (drop(lock.lock().await), drop(lock.lock().await)).0 } => {} }
        assert!(has_budget_remaining());
        consume_budget().await;
        assert!(!has_budget_remaining());
    });
}

#[rt::test]
async fn running_out_of_budget_does_not_lead_to_else() {
    leave_budget(0).await;
    assert!(select! { () = ready(()) => true, else => false });
}

#[test]
fn a_branch_that_spends_the_whole_budget_starves_no_later_one() {
    everywhere(|| async {
        let (sender, stop) = oneshot::channel();
        sender.send(()).unwrap();
        let in_steps = async {
            sleep(Duration::from_millis(1)).await;
            select! { biased; () = busy() => unreachable!(), stop = stop => stop }
        };
        select! {
            biased;
            () = busy() => unreachable!(),
            () = busy() => unreachable!(),
            stop = in_steps => assert_eq!(stop, Ok(())),
        }
    });
}

#[test]
fn a_loop_with_a_branch_that_is_always_ready_lets_a_sleep_fire_and_other_tasks_run() {
    everywhere(|| async {
        let other_ran = Arc::new(AtomicBool::new(false));
        rt::spawn({
            let other_ran = Arc::clone(&other_ran);
            async move { other_ran.store(true, Ordering::Relaxed) }
        });
        rt::pin! { let alarm = sleep(Duration::from_millis(20)); }
        // Ending is the proof: neither event can happen unless the loop gives way.
        while !other_ran.load(Ordering::Relaxed) {
            select! { () = ready(()) => {} }
        }
        loop {
            select! {
                () = &mut alarm => break,
                () = ready(()) => {}
            }
        }
        assert!(alarm.is_elapsed());
    });
}
