//! Listeners that come and go between signals, on one runtime after another.
//!
//! Tokio hands a signal to its listeners some time after the handler has run. So one listener to each
//! signal is a witness, and the program goes on only once that has heard it.

use std::env;
use std::time::Duration;

use fastrand::Rng;
use futures::FutureExt;
use futures::future::poll_immediate;
use libc::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};
use tokio::runtime::Builder;
use tokio::signal::ctrl_c;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::coop::unconstrained;
use tokio::time::{Instant, timeout};

use super::notes::{note, outcome};
use super::scratch::Scratch;
use super::{run, subprocess, sys};

const SIGNALS: [i32; 6] = [SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH];
const REFUSED: [i32; 8] =
    [-1, 0, 1000, libc::SIGKILL, libc::SIGSTOP, libc::SIGSEGV, libc::SIGILL, libc::SIGFPE];

pub fn supervise(seed: u64) {
    let scratch = Scratch::new();
    let output = subprocess::command(seed, &scratch).output().unwrap();
    subprocess::conclude(&scratch, output.status, &output.stderr);
}

pub fn play(seed: u64) {
    let rng = &mut Rng::with_seed(!seed);
    for _ in 0..rng.u32(1..4) {
        match rng.u8(..4) {
            0 => under_a_paused_clock(rng),
            _ => run(rng, listen),
        }
    }
}

fn listener(number: i32) -> Signal {
    signal(SignalKind::from_raw(number)).unwrap()
}

async fn listen(mut rng: Rng) {
    let numbers = rng.choose_multiple(SIGNALS, 3);
    let mut witnesses: Vec<_> = numbers.iter().map(|&number| (number, listener(number))).collect();
    let mut listeners = Vec::new();
    for _ in 0..rng.u32(..40) {
        let (number, witness) = rng.choice(&mut witnesses).unwrap();
        match rng.u8(..12) {
            0..3 => listeners.push((*number, listener(*number))),
            3 if !listeners.is_empty() => drop(listeners.remove(rng.usize(..listeners.len()))),
            3..6 => send(&mut rng, *number, witness).await,
            6 => {
                let wait =
                    |mut listener: Signal| tokio::spawn(async move { listener.recv().await });
                let tasks: Vec<_> = (0..rng.u8(1..5)).map(|_| wait(listener(*number))).collect();
                if rng.bool() {
                    tokio::task::yield_now().await;
                }
                send(&mut rng, *number, witness).await;
                for task in tasks {
                    note(format_args!("a task heard {:?}", task.await.unwrap()));
                }
            }
            7 if *number == SIGINT => {
                let mut interrupt = Box::pin(ctrl_c());
                assert!(poll_immediate(&mut interrupt).await.is_none());
                send(&mut rng, SIGINT, witness).await;
                note(format_args!("`ctrl_c`: {}", outcome(interrupt.await)));
            }
            8 => {
                let number = rng.choice(REFUSED).unwrap();
                let refusal = outcome(signal(SignalKind::from_raw(number)).map(drop));
                note(format_args!("listening to {number}: {refusal}"));
            }
            _ => {
                if let Some((number, listener)) = rng.choice(&mut listeners) {
                    let heard = unconstrained(listener.recv()).now_or_never();
                    note(format_args!("a listener to {number} heard {heard:?}"));
                }
            }
        }
    }
}

async fn send(rng: &mut Rng, number: i32, witness: &mut Signal) {
    // ThreadSanitizer holds back a signal for as long as the thread that it came to is asleep.
    match rng.bool() && env::var_os("SANITIZER").is_none_or(|name| name != "thread") {
        true => sys::signal_process(number),
        false => sys::raise(number),
    }
    note(format_args!("the witness to {number} heard {:?}", witness.recv().await));
}

fn under_a_paused_clock(rng: &mut Rng) {
    let runtime = Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let (number, start) = (rng.choice(SIGNALS).unwrap(), Instant::now());
        let mut listener = listener(number);
        for _ in 0..rng.u32(1..8) {
            let raised = rng.bool();
            if raised {
                sys::raise(number);
            }
            let heard = timeout(Duration::from_secs(60), listener.recv()).await.is_ok();
            assert_eq!(heard, raised, "the clock moved before a signal was delivered");
            note(format_args!("heard {number}: {heard}"));
        }
        note(format_args!("after {:?}", start.elapsed()));
    });
}
