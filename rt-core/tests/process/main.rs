//! Promises about the whole process: its threads, descriptors, memory and environment.
//!
//! Each test runs in a process of its own, so that it counts only what it makes.

#![cfg(target_os = "linux")]

mod leftovers;
mod memory;
#[path = "../core/probes.rs"]
mod probes;
mod promises;
mod settings;
mod system;

use std::alloc::{GlobalAlloc, Layout, System};
use std::process::Command;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, fs, thread};

static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);
/// All that has ever been allocated, which is a measure of work that no load on the machine changes.
static TOTAL_BYTES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size() as isize, Relaxed);
        TOTAL_BYTES.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Runs the calling test again in a new process, in which it calls `test`. Returns its stderr.
fn alone(test: impl FnOnce()) -> Option<String> {
    if env::var_os("ALONE").is_some() {
        test();
        return None;
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([thread::current().name().unwrap(), "--exact", "--include-ignored"]);
    for name in ["RT_WORKER_THREADS", "TOKIO_WORKER_THREADS", "RT_PROFILE", "RT_TRACE"] {
        child.env_remove(name);
    }
    let output = child.env("ALONE", "1").output().unwrap();
    let [report, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success() && report.contains("1 passed"), "{report}{errors}");
    Some(errors.into_owned())
}

fn entries(folder: &str) -> usize {
    fs::read_dir(folder).unwrap().count()
}

fn threads_and_descriptors() -> (usize, usize) {
    (entries("/proc/self/task"), entries("/proc/self/fd"))
}
