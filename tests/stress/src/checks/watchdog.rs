//! Nothing hangs.
//!
//! The watchdog counts its own ticks, not the time that passes, so a pause of the whole process
//! costs one tick however long it lasts. A tick at which some thread is waiting for a CPU counts
//! for little, so a loaded machine is not taken for a hang, yet an endless spin is still caught.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{process, thread};

use super::census::{self, Census};
use super::{roster, transcript};
use crate::plan::Plan;

const TICK: Duration = Duration::from_millis(100);
/// How many ticks without progress make a hang, if some thread is awake at each.
const LIMIT: u32 = 1200;
/// How many of those a tick is worth when every thread is asleep.
const ASLEEP: u32 = 24;

static PROGRESS: AtomicU64 = AtomicU64::new(0);
static PLAN: Mutex<Option<Plan>> = Mutex::new(None);
static AWAITED: Mutex<&str> = Mutex::new("");

pub fn start() {
    thread::spawn(|| {
        let (mut seen, mut idle) = (0, 0);
        while idle < LIMIT {
            thread::sleep(TICK);
            match PROGRESS.load(Relaxed) {
                now if now != seen => (seen, idle) = (now, 0),
                _ if census::others_are_asleep() => idle += ASLEEP,
                _ => idle += 1,
            }
        }
        eprintln!("hang: waiting for {}", AWAITED.lock().unwrap());
        eprintln!("{:?}\n{:?}", PLAN.lock().unwrap().as_ref().unwrap(), Census::take());
        roster::remaining().iter().for_each(|actor| eprintln!("  {actor}"));
        transcript::print_last_notes();
        process::abort();
    });
}

pub fn watch(plan: &Plan) {
    *PLAN.lock().unwrap() = Some(plan.clone());
    expect("the program to end");
}

pub fn progress() {
    PROGRESS.fetch_add(1, Relaxed);
}

/// Says what the main thread is about to wait for.
pub fn expect(what: &'static str) {
    *AWAITED.lock().unwrap() = what;
    progress();
}

/// Waits by looking, which wakes nothing in the program.
pub fn wait_for(what: &'static str, done: impl Fn() -> bool) {
    expect(what);
    let mut interval = Duration::from_micros(100);
    while !done() {
        thread::sleep(interval);
        interval = (interval + interval / 4).min(TICK);
    }
}
