//! Processes and threads of a test's own, and what the OS can be made to refuse them.

use std::ffi::{c_int, c_long};
use std::fs::File;
use std::process::{Command, Stdio};

/// Set in a copy of this program, to what it is for.
pub const ROLE: &str = "RT_IO_TEST_ROLE";

/// The calling test again, in a process of its own.
pub fn copy(role: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let test = std::thread::current();
    command.args(["--exact", "--nocapture", "--include-ignored", test.name().unwrap()]);
    command.env(ROLE, role).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// [`copy`], or `None` in that process.
pub fn own_process() -> Option<Command> {
    std::env::var_os(ROLE).is_none().then(|| copy("alone"))
}

pub fn assert_passes(command: &mut Command) {
    let output = command.output().unwrap();
    let passed = String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed");
    assert!(
        passed && output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
}

/// Runs a test that changes or inspects the whole process.
pub fn alone(test: impl FnOnce()) {
    own_process().map_or_else(test, |mut command| assert_passes(&mut command));
}

/// Where there are no pidfds, the first wait for a child sets up for `SIGCHLD`, for good. That takes a
/// handler, a thread and two descriptors, which this takes now, before a test counts them.
#[cfg(unix)]
pub fn prepare_for_children() {
    use rt_io::signal::unix::{SignalKind, signal};

    if !cfg!(all(target_os = "linux", not(rt_portable))) {
        crate::probes::current_thread().block_on(async { signal(SignalKind::child()) }).unwrap();
    }
}

#[cfg(unix)]
pub fn open_descriptors() -> usize {
    std::fs::read_dir("/dev/fd").unwrap().count()
}

#[cfg(target_os = "linux")]
pub fn running_threads() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

#[cfg(unix)]
pub fn limit_descriptors(count: u64) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for both calls.
    let result = unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: count as _, ..limit })
    };
    assert_eq!(result, 0, "this test needs `ulimit -Hn` to allow {count} descriptors");
}

/// Takes every descriptor that is left under the limit.
#[cfg(unix)]
pub fn ballast() -> Vec<File> {
    std::iter::from_fn(|| File::open("/dev/null").ok()).collect()
}

/// Runs `test` on a thread for which each of the system `calls` fails with `error`.
#[cfg(target_os = "linux")]
pub fn refusing<R: Send>(calls: &[c_long], error: c_int, test: impl FnOnce() -> R + Send) -> R {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter};

    let step = |code: u32, k: u32, skip| sock_filter { code: code as u16, jt: 0, jf: skip, k };
    let mut filter = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for &call in calls {
        filter.push(step(BPF_JMP | BPF_JEQ, call as u32, 1));
        filter.push(step(BPF_RET, libc::SECCOMP_RET_ERRNO | error as u32, 0));
    }
    filter.push(step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    let filtered = || {
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        let mode = libc::SECCOMP_MODE_FILTER as usize;
        // SAFETY: the kernel only reads `program`, which is valid. Both calls bind this thread alone.
        unsafe {
            assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize), 0);
            assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program), 0);
        }
        test()
    };
    std::thread::scope(|scope| scope.spawn(filtered).join().unwrap())
}

/// Runs `test` on a thread that can start no other, and no process.
#[cfg(target_os = "linux")]
pub fn refusing_threads<R: Send>(test: impl FnOnce() -> R + Send) -> R {
    refusing(&[libc::SYS_clone, libc::SYS_clone3], libc::EAGAIN, test)
}

/// The handler has run when this returns.
#[cfg(unix)]
pub fn raise(number: c_int) {
    // SAFETY: the call takes no pointer.
    assert_eq!(unsafe { libc::raise(number) }, 0);
}

/// The signals that have a handler.
#[cfg(unix)]
pub fn handled() -> Vec<c_int> {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    let has_handler = |&number: &c_int| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut action);
        ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
    };
    (1..32).filter(has_handler).collect()
}
