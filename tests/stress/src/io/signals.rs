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

const MINUTE: Duration = Duration::from_secs(60);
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

/// The listeners to one signal.
struct Audience {
    number: i32,
    witness: Signal,
    /// Each with whether a signal has come since it last heard one.
    others: Vec<(Signal, bool)>,
}

async fn listen(mut rng: Rng) {
    let audience = |number| Audience { number, witness: listener(number), others: Vec::new() };
    let mut audiences: Vec<_> = rng.choose_multiple(SIGNALS, 3).into_iter().map(audience).collect();
    for _ in 0..rng.u32(..60) {
        let audience = rng.choice(&mut audiences).unwrap();
        match rng.u8(..12) {
            0..3 => audience.others.push((listener(audience.number), false)),
            3 => drop(audience.others.pop()),
            4 | 5 => audience.send(&mut rng).await,
            6 => audience.wake_tasks(&mut rng).await,
            7 if audience.number == SIGINT => {
                let mut interrupt = Box::pin(ctrl_c());
                assert!(poll_immediate(&mut interrupt).await.is_none());
                audience.send(&mut rng).await;
                note(format_args!("`ctrl_c`: {}", outcome(interrupt.await)));
            }
            8 => {
                let number = rng.choice(REFUSED).unwrap();
                let refusal = outcome(signal(SignalKind::from_raw(number)).map(drop));
                note(format_args!("listening to {number}: {refusal}"));
            }
            _ => audience.ask_one(&mut rng).await,
        }
    }
}

impl Audience {
    async fn send(&mut self, rng: &mut Rng) {
        // ThreadSanitizer holds back a signal for as long as the thread that it came to is asleep.
        match rng.bool() && env::var_os("SANITIZER").is_none_or(|name| name != "thread") {
            true => sys::signal_process(self.number),
            false => sys::raise(self.number),
        }
        note(format_args!("the witness to {} heard {:?}", self.number, self.witness.recv().await));
        self.others.iter_mut().for_each(|(_, due)| *due = true);
    }

    async fn wake_tasks(&mut self, rng: &mut Rng) {
        let wait = |mut listener: Signal| tokio::spawn(async move { listener.recv().await });
        let tasks: Vec<_> = (0..rng.u8(1..5)).map(|_| wait(listener(self.number))).collect();
        if rng.bool() {
            tokio::task::yield_now().await;
        }
        self.send(rng).await;
        for task in tasks {
            note(format_args!("a task heard {:?}", task.await.unwrap()));
        }
    }

    /// However many signals came since it was made or last asked, a listener hears one.
    async fn ask_one(&mut self, rng: &mut Rng) {
        let Some((listener, due)) = rng.choice(&mut self.others) else { return };
        if std::mem::take(due) {
            note(format_args!("a listener to {} heard {:?}", self.number, listener.recv().await));
        }
        let extra = unconstrained(listener.recv()).now_or_never();
        assert_eq!(extra, None, "a listener heard a signal that was not sent to it");
    }
}

fn under_a_paused_clock(rng: &mut Rng) {
    let runtime = Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let (number, start) = (rng.choice(SIGNALS).unwrap(), Instant::now());
        let mut listener = listener(number);
        for _ in 0..rng.u32(1..8) {
            // The signal comes before the wait, during it, or not at all.
            let (raised, asked) = (rng.u8(..4) > 0, Instant::now());
            let wait =
                tokio::spawn(
                    async move { (timeout(MINUTE, listener.recv()).await.is_ok(), listener) },
                );
            if rng.bool() {
                tokio::task::yield_now().await;
            }
            if raised {
                sys::raise(number);
            }
            let heard;
            (heard, listener) = wait.await.unwrap();
            assert_eq!(asked.elapsed().is_zero(), raised, "the clock moved before a signal came");
            note(format_args!("heard {number}: {heard}"));
        }
        note(format_args!("after {:?}", start.elapsed()));
    });
}
