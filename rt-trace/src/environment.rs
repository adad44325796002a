//! `RT_PROFILE` and `RT_TRACE`. Whatever goes wrong here is one line on stderr, and the program runs on.

#![forbid(unsafe_code)]

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, fmt, process};

use rt_core::driver::{setting, yes_or_no};
use rt_core::{Handle, RuntimeId};

use crate::{Profiler, Recorder, session};

/// Where the timeline goes if `RT_TRACE` only says yes.
const DEFAULT_PATH: &str = "rt-trace.json";

/// The reports that one runtime owes.
struct Owed {
    runtime: RuntimeId,
    /// A forked child has a copy of the rest, which is its parent's to report.
    process: u32,
    profiler: Option<Profiler>,
    recorder: Option<(Recorder, PathBuf, File)>,
}

/// Locked while a report is written, so that the process does not exit half-way through one.
static OWED: Mutex<Vec<Owed>> = Mutex::new(Vec::new());
/// The process that has arranged for [`report_all`].
static REPORTER: OnceLock<u32> = OnceLock::new();

/// Starts whatever the variables ask for. `report_at_exit` must arrange a call to [`report_all`].
pub(crate) fn observe(runtime: &Handle, report_at_exit: fn()) {
    let (wants_profile, trace) = (wants_profile(), trace_path().and_then(|path| open(&path)));
    if !wants_profile && trace.is_none() {
        return;
    }
    REPORTER.get_or_init(|| {
        report_at_exit();
        process::id()
    });
    let id = runtime.id();
    let owed = Owed {
        runtime: id,
        process: process::id(),
        profiler: wants_profile.then(|| Profiler::start(runtime)),
        recorder: trace.map(|(path, file)| (Recorder::start(runtime), path, file)),
    };
    OWED.lock().unwrap_or_else(PoisonError::into_inner).push(owed);
    session::on_close(runtime, move || report(|runtime| runtime == id));
}

/// For the runtimes that have not ended when the process exits.
pub(crate) fn report_all() {
    // In a forked child, the lock may be held by a thread that is not there.
    if REPORTER.get() == Some(&process::id()) {
        report(|_| true);
    }
}

fn report(is_due: impl Fn(RuntimeId) -> bool) {
    let mut owed = OWED.lock().unwrap_or_else(PoisonError::into_inner);
    for owed in owed.extract_if(.., |owed| is_due(owed.runtime) && owed.process == process::id()) {
        let profile = owed.profiler.map(Profiler::stop);
        let timeline = owed.recorder.map(|(recorder, path, file)| (recorder.stop(), path, file));
        profile.into_iter().for_each(say);
        let Some((timeline, path, file)) = timeline else { continue };
        match (timeline.write_json(file), timeline.dropped()) {
            (Err(error), _) => cannot_write(&path, &error),
            (Ok(()), 0) => say(format_args!("rt: wrote the timeline to {path:?}")),
            (Ok(()), dropped) => say(format_args!(
                "rt: wrote the timeline to {path:?}, but dropped its {dropped} oldest events"
            )),
        }
    }
}

/// Unlike `eprintln!`, it is one write, does not panic, and is not captured by the test harness.
fn say(message: impl fmt::Display) {
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}

fn cannot_write(path: &Path, error: &io::Error) {
    say(format_args!("rt: RT_TRACE: cannot write the timeline to {path:?}: {error}"));
}

fn wants_profile() -> bool {
    let Some(value) = setting("RT_PROFILE") else { return false };
    yes_or_no(&value).unwrap_or_else(|| {
        say(format_args!("rt: RT_PROFILE is {value:?}, so there is no profile: set it to 1 or 0"));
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

/// Opens this runtime's file now, so that a bad path is reported at once, and a change of directory
/// or of user does no harm.
fn open(path: &Path) -> Option<(PathBuf, File)> {
    static FILES: AtomicU64 = AtomicU64::new(1);
    // There is no `/dev/stdout.2`, and a folder must fail under its own name.
    let is_special = path.metadata().is_ok_and(|found| !found.is_file())
        || path.as_os_str().as_encoded_bytes().ends_with(b"/");
    loop {
        let path =
            if is_special { path.into() } else { numbered(path, FILES.fetch_add(1, Relaxed)) };
        let opened = if is_special { File::create(&path).map(Some) } else { claim(&path) };
        if let Some(file) = opened.inspect_err(|error| cannot_write(&path, error)).ok()? {
            return Some((path, file));
        }
    }
}

/// Empties the file, unless another process, such as our parent, is going to write its timeline there.
fn claim(path: &Path) -> io::Result<Option<File>> {
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(None),
        _ => file.set_len(0).map(|()| Some(file)),
    }
}

/// `run.json`, `run.2.json`, `run.3.json` and so on.
fn numbered(path: &Path, number: u64) -> PathBuf {
    if number == 1 {
        return path.into();
    }
    let numbered = path.with_extension(number.to_string());
    numbered.with_added_extension(path.extension().unwrap_or_default())
}
