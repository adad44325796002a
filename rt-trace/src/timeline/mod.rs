//! A record of each spawn, wake and poll.

#![forbid(unsafe_code)]

pub(crate) mod json;
mod log;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, mem};

use rt_core::{Handle, driver};
use rt_task::Id;
use rustc_hash::FxHashMap;

use self::log::EventLog;
use crate::clock::Period;
use crate::session::{EXTERNAL_SHARDS, Session, title};
use crate::sys::{AppendStream, NoReader};

/// Records a runtime's timeline until it is [stopped](Self::stop), or dropped.
///
/// When it is full it drops its oldest events, so it can be left on and stopped after something
/// has gone wrong.
#[must_use = "dropping a `Recorder` discards its timeline"]
pub struct Recorder {
    session: Session,
    names: FxHashMap<Id, Arc<str>>,
}

impl Recorder {
    /// The capacity that [`start`](Self::start) uses. A full timeline takes 48 MiB of memory, and
    /// about 200 MB as JSON.
    pub const DEFAULT_CAPACITY: usize = 1 << 20;

    /// Starts to record `runtime`, from any thread.
    pub fn start(runtime: &Handle) -> Self {
        Self::with_capacity(runtime, Self::DEFAULT_CAPACITY)
    }

    /// Like [`start`](Self::start), with room for about this many spawns, wakes and polls.
    ///
    /// Each worker has an equal share, and all other threads have one more between them. Memory is
    /// taken as needed: 48 bytes an event, and at most as much again for tasks' names.
    ///
    /// # Panics
    /// If `events` is 0.
    #[track_caller]
    pub fn with_capacity(runtime: &Handle, events: usize) -> Self {
        assert!(events > 0, "a timeline's capacity must be 1 or more");
        let share = events.div_ceil(driver::workers(runtime) + 1);
        let session = Session::start(runtime, |worker| {
            EventLog::new(
                worker,
                if worker.is_some() { share } else { share.div_ceil(EXTERNAL_SHARDS) },
            )
        });
        let mut names = FxHashMap::default();
        add_live_names(runtime, &mut names);
        Self { session, names }
    }

    /// Ends the recording. A poll that is going on is shown up to now.
    pub fn stop(self) -> Timeline {
        let Self { session, mut names } = self;
        let runtime = session.runtime.clone();
        let (mut logs, period) = session.stop::<EventLog>();
        for log in &mut logs {
            log.close(period.end.ticks);
            names.extend(mem::take(&mut log.names));
        }
        add_live_names(&runtime, &mut names);
        Timeline { title: title(&runtime), period, logs, names }
    }
}

/// A name is announced once, which may have been before the oldest event that is kept.
fn add_live_names(runtime: &Handle, names: &mut FxHashMap<Id, Arc<str>>) {
    let dump = rt_core::driver::list_tasks(runtime);
    names.extend(dump.tasks().iter().filter_map(|task| Some((task.id, task.name.clone()?))));
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("runtime", &self.session.runtime).finish_non_exhaustive()
    }
}

/// A track for each worker, with a slice for each poll and an arrow from each wake to its poll.
pub struct Timeline {
    title: String,
    period: Period,
    logs: Vec<EventLog>,
    names: FxHashMap<Id, Arc<str>>,
}

impl Timeline {
    /// How many of the oldest spawns, wakes, polls and names were dropped for lack of room. The
    /// JSON says so too.
    pub fn dropped(&self) -> u64 {
        self.logs.iter().map(|log| log.dropped).sum()
    }

    /// Writes the timeline in the Trace Event format, which <https://ui.perfetto.dev> opens. It
    /// blocks, and buffers its own writes.
    ///
    /// # Errors
    /// Those of `writer`.
    pub fn write_json(&self, writer: impl Write) -> io::Result<()> {
        let mut writer = BufWriter::with_capacity(1 << 16, writer);
        json::write(self, &mut writer)?;
        writer.flush()
    }

    /// Like [`write_json`](Self::write_json), into a file that it creates or replaces.
    ///
    /// It adds to what is not a file of its own: a pipe or a device, and on Unix a descriptor such as
    /// `/dev/stdout`, or the file that standard output or standard error goes to.
    ///
    /// # Errors
    /// If the file cannot be written. The timeline can then be saved elsewhere.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        match AppendStream::open(path.as_ref(), NoReader::Wait)? {
            Some(stream) => self.write_json(stream.lock_for_append()),
            None => self.write_json(File::create(path)?),
        }
    }
}

impl fmt::Debug for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let events: usize = self.logs.iter().map(|log| log.events.len()).sum();
        let mut timeline = f.debug_struct("Timeline");
        timeline.field("events", &events).field("dropped", &self.dropped()).finish_non_exhaustive()
    }
}
