//! `RT_PROFILE` and `RT_TRACE`. Whatever goes wrong here is one line on stderr, and the program runs on.

#![forbid(unsafe_code)]

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;
use std::{env, io};

use rt_core::driver::{setting, yes_or_no};
use rt_core::{Handle, RuntimeId};
use rt_task::PerProcess;

use super::destination::Destination;
use crate::stderr::print_line;
use crate::{Profiler, Recorder, session};

/// Where the timeline goes if `RT_TRACE` only says yes.
const DEFAULT_PATH: &str = "rt-trace.json";

/// The reports to write when one runtime ends.
struct PendingReports {
    runtime: RuntimeId,
    profiler: Option<Profiler>,
    recorder: Option<(Recorder, PathBuf, Destination)>,
}

#[derive(Default)]
struct Reports {
    pending: Vec<PendingReports>,
    /// See [`Destination::write`].
    fifo: Option<File>,
}

/// When the program was loaded. A forked child keeps its parent's.
pub(super) static START: LazyLock<SystemTime> = LazyLock::new(SystemTime::now);

/// This process's reports. They are locked while one is written, so that it does not exit half-way.
/// Those that a forked child inherits are its parent's to write.
fn reports() -> MutexGuard<'static, Reports> {
    static REPORTS: PerProcess<Mutex<Reports>> = PerProcess::new();
    REPORTS.get_or_init(Mutex::default).lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts whatever the variables ask for. `report_at_exit` must arrange a call to [`report_all`].
pub(super) fn observe(runtime: &Handle, report_at_exit: fn()) {
    static IS_ARRANGED: AtomicBool = AtomicBool::new(false);
    let (wants_profile, trace) = (wants_profile(), trace_path().and_then(|path| open(&path)));
    if !wants_profile && trace.is_none() {
        return;
    }
    if !IS_ARRANGED.swap(true, Relaxed) {
        report_at_exit();
    }
    let id = runtime.id();
    let pending = PendingReports {
        runtime: id,
        profiler: wants_profile.then(|| Profiler::start(runtime)),
        recorder: trace.map(|(path, to)| (Recorder::start(runtime), path, to)),
    };
    reports().pending.push(pending);
    session::on_close(runtime, move || report(|runtime| runtime == id));
}

/// For the runtimes that have not ended when the process exits.
pub(super) fn report_all() {
    report(|_| true);
}

fn report(is_due: impl Fn(RuntimeId) -> bool) {
    let Reports { pending, fifo } = &mut *reports();
    for pending in pending.extract_if(.., |pending| is_due(pending.runtime)) {
        let profile = pending.profiler.map(Profiler::stop);
        let timeline = pending.recorder.map(|(recorder, path, to)| (recorder.stop(), path, to));
        profile.into_iter().for_each(print_line);
        let Some((timeline, path, to)) = timeline else { continue };
        match (to.write(&timeline, fifo), timeline.dropped()) {
            (Err(error), _) => cannot_write(&path, &error),
            (Ok(()), 0) => print_line(format_args!("rt: wrote the timeline to {path:?}")),
            (Ok(()), dropped) => print_line(format_args!(
                "rt: wrote the timeline to {path:?}, but dropped its {dropped} oldest events"
            )),
        }
    }
}

fn cannot_write(path: &Path, error: &io::Error) {
    print_line(format_args!("rt: RT_TRACE: cannot write the timeline to {path:?}: {error}"));
}

fn wants_profile() -> bool {
    let Some(value) = setting("RT_PROFILE") else { return false };
    yes_or_no(&value).unwrap_or_else(|| {
        print_line(format_args!(
            "rt: RT_PROFILE is {value:?}, so there is no profile: set it to 1 or 0"
        ));
        false
    })
}

fn trace_path() -> Option<PathBuf> {
    let path = PathBuf::from(setting("RT_TRACE")?);
    match (yes_or_no(path.as_os_str()), path.strip_prefix("~"), env::home_dir()) {
        (Some(yes), ..) => yes.then(|| DEFAULT_PATH.into()),
        (None, Ok(rest), Some(home)) => Some(home.join(rest)),
        _ => Some(path),
    }
}

fn open(path: &Path) -> Option<(PathBuf, Destination)> {
    let (path, opened) = Destination::open(path, *START);
    let destination = opened.inspect_err(|error| cannot_write(&path, error)).ok()?;
    Some((path, destination))
}
