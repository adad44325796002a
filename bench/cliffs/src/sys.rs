//! What a run asks of Linux.

use std::time::Duration;

/// How long a run may take before it counts as hung.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// Has `SIGALRM` end this process after [`PATIENCE`], counted from the latest call.
pub fn die_if_hung() {
    // SAFETY: `alarm` touches no memory.
    unsafe { libc::alarm(PATIENCE.as_secs() as u32) };
}

/// Has sleeps end on time, on this thread and those that it starts, and not up to 50 µs late.
pub fn remove_timer_slack() {
    // SAFETY: this request touches no memory.
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong) }, 0);
}

/// The CPU time that this thread has used.
pub fn thread_cpu_time() -> Duration {
    let mut time = libc::timespec::default();
    // SAFETY: `time` is valid for the write.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) }, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The most bytes that this process has had resident, less its code and other mapped files.
pub fn peak_memory() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("/proc is mounted");
    let kibibytes = |name| {
        let word = status.split_whitespace().skip_while(|word| *word != name).nth(1);
        word.and_then(|word| word.parse::<u64>().ok()).expect("the status gives a size")
    };
    1024 * (kibibytes("VmHWM:") - kibibytes("RssFile:"))
}
