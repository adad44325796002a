//! `RT_SEED` and `#[test(seeds = N)]`. The tests in `planted` are meant to fail, so the others run
//! them in a process of their own.

use std::collections::HashSet;
use std::process::Command;

mod planted {
    use std::process::ExitCode;
    use std::sync::Arc;

    use rt::sync::{Mutex, Notify};

    use crate::probes::Log;

    /// The bug: an audit can come between the debit and the credit. First in, first out, it is too
    /// late for that.
    async fn audit_a_transfer() -> u32 {
        let accounts = Arc::new([Mutex::new(100), Mutex::new(0)]);
        let (ours, theirs) = (Arc::clone(&accounts), accounts);
        let transfer = rt::spawn(async move {
            *ours[0].lock().await -= 30;
            rt::task::yield_now().await;
            *ours[1].lock().await += 30;
        });
        let audit = rt::spawn(async move {
            for _ in 0..5 {
                rt::task::yield_now().await;
            }
            *theirs[0].lock().await + *theirs[1].lock().await
        });
        transfer.await.unwrap();
        audit.await.unwrap()
    }

    #[rt::test]
    #[ignore = "planted"]
    async fn once() {
        assert_eq!(audit_a_transfer().await, 100);
    }

    #[rt::test(seeds = 1000)]
    #[ignore = "planted"]
    async fn panics() {
        println!("a run");
        assert_eq!(audit_a_transfer().await, 100);
    }

    #[rt::test(seeds = 1000)]
    #[ignore = "planted"]
    async fn errs() -> Result<(), Box<dyn std::error::Error>> {
        println!("a run");
        if audit_a_transfer().await != 100 {
            return Err("money is missing".into());
        }
        Ok(())
    }

    #[rt::test(seeds = 1000, flavor = "local", start_paused = true)]
    #[ignore = "planted"]
    async fn exits() -> ExitCode {
        println!("a run");
        ExitCode::from(u8::from(audit_a_transfer().await != 100))
    }

    #[rt::test(seeds = 25)]
    #[ignore = "planted"]
    async fn passes() {
        println!("a run");
    }

    #[rt::test(flavor = "multi_thread")]
    #[ignore = "planted"]
    async fn threads() {}

    /// The bug: the notification is lost if it comes first.
    #[rt::test(seeds = 1000)]
    #[ignore = "planted"]
    async fn hangs() {
        let ready = Arc::new(Notify::new());
        let theirs = Arc::clone(&ready);
        let waiter = rt::spawn(async move { theirs.notified().await });
        rt::spawn(async move { ready.notify_waiters() });
        waiter.await.unwrap();
    }

    #[rt::test]
    #[ignore = "planted"]
    async fn order() {
        let log = Log::default();
        let tasks = ["a", "b", "c", "d"].map(|name| {
            let log = log.clone();
            rt::spawn(async move {
                log.note(name);
                log.note(rt::select! { () = async {} => "left", () = async {} => "right" });
            })
        });
        futures::future::join_all(tasks).await;
        println!("order: {}", log.events());
    }
}

/// Whether a planted test passed, and what it printed.
fn run(test: &str, seed: &str) -> (bool, String) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--show-output", "--exact", &format!("seeds::planted::{test}")]);
    let output = command.env("RT_SEED", seed).env("RUST_BACKTRACE", "0").output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(report.contains("running 1 test"), "{report}");
    (output.status.success(), report)
}

#[test]
fn seeds_find_a_bug_that_the_default_schedule_misses_and_the_seed_replays_it() {
    assert!(run("once", "").0);
    for test in ["panics", "errs", "exits"] {
        let (passed, report) = run(test, "");
        let (_, advice) = report.split_once("Replay it with: RT_SEED=").expect(&report);
        let (seed, command) = advice.lines().next().unwrap().split_once(' ').unwrap();
        assert_eq!((passed, command), (false, &*format!("cargo test seeds::planted::{test}")));
        assert_eq!(report.matches("a run").count().to_string(), seed);

        let (passed, report) = run(test, seed);
        assert_eq!((passed, report.matches("a run").count()), (false, 1));
        let (passed, report) = run("once", seed);
        assert!(!passed && report.contains("left: 70"), "{report}");
    }
}

#[test]
fn every_seed_is_tried_unless_one_is_chosen() {
    for (seed, runs) in [("", 25), ("0", 1), (" '400'\r", 1), ("18446744073709551615", 1)] {
        let (passed, report) = run("passes", seed);
        assert_eq!((passed, report.matches("a run").count()), (true, runs), "{seed:?}");
    }
}

#[test]
fn a_seed_gives_the_same_tasks_and_branches_in_every_process() {
    let order = |seed: u32| {
        let (_, report) = run("order", &seed.to_string());
        report.lines().find(|line| line.starts_with("order: ")).unwrap().to_owned()
    };
    let orders: Vec<_> = (0..8).map(order).collect();
    assert_eq!(orders, (0..8).map(order).collect::<Vec<_>>());
    assert!(HashSet::<_>::from_iter(&orders).len() > 5, "{orders:?}");
}

#[test]
fn a_seed_that_hangs_fails_with_the_dump() {
    let (passed, report) = run("hangs", "");
    assert!(!passed && report.contains("Replay it with: RT_SEED="), "{report}");
    assert!(report.contains("1 task pending") && report.contains("waiting: channel"), "{report}");
}

#[test]
fn a_bad_seed_is_named() {
    for (test, seed) in [("once", "abc"), ("passes", "-1"), ("once", "18446744073709551616")] {
        let (passed, report) = run(test, seed);
        assert!(!passed && report.contains(&format!("RT_SEED is {seed:?}: set it")), "{report}");
    }
}

#[test]
fn a_multi_thread_test_ignores_the_seed() {
    assert!(run("threads", "1").0);
}
