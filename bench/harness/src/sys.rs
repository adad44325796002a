//! What the harness asks of Linux.

use std::time::Duration;

/// The CPU time that all of this process's threads have used.
pub fn cpu_time() -> Duration {
    let mut time = libc::timespec::default();
    // SAFETY: `time` is valid for the write.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    assert_eq!(status, 0, "the process has no CPU clock");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The resident size of this process's heap and stacks, which includes the allocator's overhead.
pub fn resident_bytes() -> u64 {
    // `statm` would be quicker, but it is an estimate.
    let sizes = std::fs::read_to_string("/proc/self/smaps_rollup").expect("/proc is mounted");
    let kibibytes = sizes.split_whitespace().skip_while(|word| *word != "Anonymous:").nth(1);
    1024 * kibibytes.and_then(|word| word.parse::<u64>().ok()).expect("smaps_rollup gives a size")
}

/// Has `SIGALRM` end this process after `time`. A watchdog thread would change what is measured:
/// `malloc` is quicker in a process with one thread.
pub(crate) fn die_after(time: Duration) {
    // SAFETY: `alarm` touches no memory.
    unsafe { libc::alarm(time.as_secs().try_into().unwrap_or(u32::MAX)) };
}
