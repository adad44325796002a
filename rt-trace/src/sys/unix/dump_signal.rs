//! `RT_DUMP`: a dump of every runtime on a signal.
//!
//! The handler writes a byte to a socket, for which a thread of its own waits. So it needs no worker.

use std::ffi::{OsStr, c_int};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use rt_core::Handle;
use rt_core::driver::{WeakHandle, setting, stack_signal, yes_or_no};
use rt_task::PerProcess;
use signal_hook::consts::{FORBIDDEN, SIGABRT, SIGBUS, SIGUSR1};
use signal_hook::low_level;

use crate::stderr::print_line;

struct DumpListener {
    /// The handler's end of the socket.
    sender: UnixStream,
    runtimes: Mutex<Vec<WeakHandle>>,
}

/// A forked child has its parent's handler, but not its thread.
static LISTENER: PerProcess<Option<DumpListener>> = PerProcess::new();

/// Has `runtime` dumped on the signal that the variable names, if it is set.
pub(crate) fn dump_on_signal(runtime: &Handle) {
    let Some(value) = setting("RT_DUMP").filter(|value| yes_or_no(value) != Some(false)) else {
        return;
    };
    let report = |error| {
        print_line(format_args!("rt: RT_DUMP is {value:?}, so there are no dumps: {error}"))
    };
    if let Some(listener) = LISTENER.get_or_init(|| listen(&value).map_err(report).ok()) {
        let mut runtimes = listener.runtimes();
        runtimes.retain(WeakHandle::is_alive);
        runtimes.push(runtime.downgrade());
    }
}

fn listen(value: &OsStr) -> io::Result<DumpListener> {
    let signal =
        parse(value).ok_or_else(|| io::Error::other("set it to a signal, such as USR1"))?;
    if FORBIDDEN.contains(&signal) || [SIGABRT, SIGBUS, stack_signal()].contains(&signal) {
        return Err(io::Error::other(
            "that signal is fatal, or is how a dump takes stacks; use another, such as USR1",
        ));
    }
    let (sender, mut receiver) = UnixStream::pair()?;
    sender.set_nonblocking(true)?;
    // Signals that come during a dump are answered by one more.
    let serve = move || loop {
        match receiver.read(&mut [0; 256]) {
            Ok(1..) => rt_task::contain(dump_all),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => return,
        }
    };
    rt_task::spawner::spawn_thread(thread::Builder::new().name("rt-dump".into()), serve)?;
    let process = rt_task::generation();
    let handler = move || {
        if let Some(Some(listener)) = LISTENER.get().filter(|_| rt_task::generation() == process) {
            _ = (&listener.sender).write(&[0]);
        }
    };
    // SAFETY: `handler` only reads atomics and writes to a socket that does not block, as a handler may.
    unsafe { low_level::register(signal, handler) }?;
    Ok(DumpListener { sender, runtimes: Mutex::default() })
}

/// A signal as `kill` takes it: by name, with or without `SIG`, or by number. A plain yes is `USR1`.
fn parse(value: &OsStr) -> Option<c_int> {
    if yes_or_no(value).is_some() {
        return Some(SIGUSR1);
    }
    let value = value.to_str()?.trim_start_matches('-').to_uppercase().replace(' ', "");
    let name = value.strip_prefix("SIG").unwrap_or(&value);
    #[cfg(target_os = "linux")]
    for (base, first) in [("RTMIN", libc::SIGRTMIN()), ("RTMAX", libc::SIGRTMAX())] {
        if let Some(offset) = name.strip_prefix(base) {
            let signal =
                first.checked_add(if offset.is_empty() { 0 } else { offset.parse().ok()? })?;
            return (libc::SIGRTMIN()..=libc::SIGRTMAX()).contains(&signal).then_some(signal);
        }
    }
    let is_named =
        |&signal: &c_int| low_level::signal_name(signal).is_some_and(|it| it[3..] == *name);
    name.parse().ok().or_else(|| (1..64).find(is_named))
}

impl DumpListener {
    fn runtimes(&self) -> MutexGuard<'_, Vec<WeakHandle>> {
        self.runtimes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn dump_all() {
    let Some(Some(listener)) = LISTENER.get() else { return };
    let runtimes = Vec::from_iter(listener.runtimes().iter().filter_map(WeakHandle::upgrade));
    if runtimes.is_empty() {
        print_line("rt: there is no runtime to dump");
    }
    for runtime in runtimes {
        let name = runtime.name().map(|name| format!(" {name:?}")).unwrap_or_default();
        print_line(format_args!("rt: dump of runtime {}{name}: {}", runtime.id(), runtime.dump()));
    }
}
