//! What the harness asks of Linux.

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

/// The CPU time that all of this process's threads have used.
pub fn cpu_time() -> Duration {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// The CPU time that this thread has used.
pub fn thread_cpu_time() -> Duration {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

fn read_clock(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec::default();
    // SAFETY: `time` is valid for the write.
    let status = unsafe { libc::clock_gettime(clock, &mut time) };
    assert_eq!(status, 0, "there is no CPU clock");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// How often this process's other threads have gone to sleep, which each does once per wake-up.
pub fn wake_ups() -> u64 {
    let sleeps = |whose| {
        let mut usage = libc::rusage::default();
        // SAFETY: `usage` is valid for the write.
        assert_eq!(unsafe { libc::getrusage(whose, &mut usage) }, 0);
        usage.ru_nvcsw as u64
    };
    let own = sleeps(libc::RUSAGE_THREAD);
    sleeps(libc::RUSAGE_SELF) - own
}

/// Sets the timer slack to 1 ns, for this thread and those that it starts from now on. By default
/// Linux may add 50 µs to each sleep.
pub fn sleep_precisely() {
    // SAFETY: this option touches no memory.
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong) }, 0);
}

/// The resident size of this process's heap and stacks, which includes the allocator's overhead.
pub fn resident_bytes() -> u64 {
    // `statm` would be quicker, but it is an estimate.
    let sizes = std::fs::read_to_string("/proc/self/smaps_rollup").expect("/proc is mounted");
    let kibibytes = sizes.split_whitespace().skip_while(|word| *word != "Anonymous:").nth(1);
    1024 * kibibytes.and_then(|word| word.parse::<u64>().ok()).expect("smaps_rollup gives a size")
}

/// Sends `signal` to this process.
pub fn signal_self(signal: i32) {
    // SAFETY: neither call touches memory.
    assert_eq!(unsafe { libc::kill(libc::getpid(), signal) }, 0);
}

/// Runs `work` with `file` in the place of the standard stream whose number is `stream`.
pub fn redirected<T>(stream: RawFd, file: File, work: impl FnOnce() -> T) -> T {
    assert!(stream <= libc::STDERR_FILENO);
    // SAFETY: no value owns a standard stream, and it stays open throughout.
    let point_at = |fd| assert_eq!(unsafe { libc::dup2(fd, stream) }, stream);
    // SAFETY: `dup` touches no memory.
    let original = unsafe { libc::dup(stream) };
    point_at(file.as_raw_fd());
    let result = work();
    point_at(original);
    result
}

/// Has a write to a closed pipe end this process in silence, as it ends other commands.
pub(crate) fn die_on_closed_pipe() {
    // SAFETY: the default action runs none of our code.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
}

/// Has `SIGALRM` end this process after `time`. A watchdog thread would change what is measured:
/// `malloc` is quicker in a process with one thread.
pub(crate) fn die_after(time: Duration) {
    // SAFETY: `alarm` touches no memory.
    unsafe { libc::alarm(time.as_secs().try_into().unwrap_or(u32::MAX)) };
}
