//! Waits that are given up.

use std::sync::mpsc;
use std::thread;

use rt_sync::CancellationToken;

use super::waits::{Kind, for_each_case};
use crate::probe::{Probe, now};

#[test]
fn a_dropped_wait_gives_its_waker_up_and_holds_nobody_back() {
    for_each_case(|case| {
        for (dropped, after_the_release) in (0..3).flat_map(|at| [(at, false), (at, true)]) {
            let (rig, waits) = case.with_waits(3);
            let mut line: Vec<_> = waits.into_iter().map(Probe::waiting).collect();
            let mut dropped = Some(line.remove(dropped % line.len()));
            dropped.take_if(|_| !after_the_release).into_iter().for_each(Probe::cancel);
            (rig.release)();
            dropped.into_iter().for_each(Probe::cancel);
            line.into_iter().for_each(Probe::finish);
        }
    });
}

#[test]
fn a_wait_dropped_while_another_thread_releases_it_holds_nobody_back() {
    for_each_case(|case| {
        let (releases, due) = mpsc::sync_channel::<Box<dyn FnOnce() + Send>>(0);
        let releaser = thread::spawn(|| due.into_iter().for_each(|release| release()));
        let race = |_| {
            let (rig, waits) = case.with_waits(2);
            let mut line: Vec<_> = waits.into_iter().map(Probe::waiting).collect();
            releases.send(rig.release).unwrap();
            line.remove(0);
            line
        };
        let patient: Vec<_> = (0..20).flat_map(race).collect();
        drop(releases);
        releaser.join().unwrap();
        patient.into_iter().for_each(Probe::finish);
    });
}

#[test]
fn a_wait_under_a_token_that_is_already_cancelled_takes_nothing() {
    for_each_case(|case| {
        let (rig, token) = ((case.rig)(1), CancellationToken::new());
        let mut wait = (rig.wait)();
        token.cancel();
        (rig.release)();
        assert_eq!(now(token.run_until_cancelled(&mut wait)), None);
        assert_eq!(now(token.child_token().run_until_cancelled_owned(&mut wait)), None);
        now(wait);
    });
}

#[test]
fn a_cancellation_passes_the_place_in_line_on_before_it_is_reported() {
    for_each_case(|case| {
        let ((rig, waits), token) = (case.with_waits(2), CancellationToken::new());
        let mut waits = waits.into_iter();
        let mut first = Probe::waiting(token.run_until_cancelled(waits.next().unwrap()));
        let rest: Vec<_> = waits.map(Probe::waiting).collect();
        token.cancel();
        assert_eq!(first.poll(), None.into());
        (rig.release)();
        assert_eq!(rest.is_empty(), case.kind == Kind::Single);
        rest.into_iter().for_each(Probe::finish);
    });
}
