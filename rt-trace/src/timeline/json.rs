//! The Trace Event format. Events are written one by one, and all text goes through [`quoted`].

use std::io::{self, Write};
use std::{fmt, process};

use rt_core::Wait;
use rt_core::driver::{PollEnd, SiteNames};
use rt_task::{Id, SpawnSite};
use rustc_hash::FxHashMap;

use super::Timeline;
use super::log::{EventKind, EventLog, SliceEnd, TimelineEvent};
use crate::clock::Ticks;
use crate::names;
use crate::session::Cause;

/// Where and when something happened.
#[derive(Clone, Copy)]
struct Point {
    track: usize,
    at: Ticks,
}

struct JsonWriter<'a> {
    timeline: &'a Timeline,
    out: &'a mut dyn Write,
    process: u32,
    /// As JSON strings.
    sites: FxHashMap<SpawnSite, String>,
    site_names: SiteNames,
    /// Where each task that is in a queue was put there.
    queued: FxHashMap<Id, (Point, Option<Cause>)>,
    arrows: u64,
}

pub(super) fn write(timeline: &Timeline, out: &mut dyn Write) -> io::Result<()> {
    let (process, dropped) = (process::id(), timeline.dropped());
    let title = match dropped {
        0 => format!("rt: {}", timeline.title),
        _ => format!("rt: {}, its {dropped} oldest events dropped", timeline.title),
    };
    let naming = |what: &str, track: u32, name: &str| {
        let name = quoted(name);
        format!(
            r#"{{"ph":"M","name":"{what}","pid":{process},"tid":{track},"args":{{"name":{name}}}}}"#
        )
    };
    write!(out, r#"{{"displayTimeUnit":"ns","otherData":{{"dropped_events":{dropped}}},"#)?;
    write!(out, "\"traceEvents\":[\n{}", naming("process_name", 0, &title))?;

    let (mut tracks, mut events) = (Vec::new(), Vec::new());
    for log in timeline.logs.iter().filter(|log| log.worker.is_some() || !log.events.is_empty()) {
        lay_out(log, &mut tracks, &mut events);
    }
    for (track, name) in (1..).zip(tracks) {
        write!(out, ",\n{}", naming("thread_name", track, &name))?;
    }

    events.sort_by_key(|(_, event)| event.at);
    let (sites, queued) = Default::default();
    let site_names = SiteNames::default();
    let mut writer = JsonWriter { timeline, out, process, sites, site_names, queued, arrows: 0 };
    for (&(track, event), wait) in events.iter().zip(next_waits(&events)) {
        writer.event(track, event, wait)?;
    }
    writeln!(out, "\n]}}")
}

/// For each slice, the kind of the wait that followed it, if the wake that ended that is on record.
fn next_waits(events: &[(usize, &TimelineEvent)]) -> impl Iterator<Item = Option<Wait>> {
    let mut wakes = FxHashMap::default();
    let waits = events.iter().rev().map(|(_, event)| match event.kind {
        EventKind::Queued(Cause::Wake(wait)) => wakes.insert(event.task.id, wait).and(None),
        _ => wakes.remove(&event.task.id),
    });
    waits.collect::<Vec<_>>().into_iter().rev()
}

/// Whether `text` begins as a timeline that another process wrote.
pub(crate) fn is_from_another_process(text: impl io::Read) -> bool {
    let mut head = Vec::new();
    let _ = io::Read::read_to_end(&mut text.take(256), &mut head);
    let head = String::from_utf8_lossy(&head);
    let rest = head.split_once(r#""name":"process_name","pid":"#);
    rest.is_some_and(|(_, rest)| !rest.starts_with(&format!("{},", process::id())))
}

/// Names the tracks of `log`, which count from 1, and puts each of its events on one.
///
/// Slices on a track must not overlap. So a poll whose worker went on without it, through
/// `block_in_place`, goes on a track beside the worker's, as does one of a `LocalSet` whose thread
/// shares its shard.
fn lay_out<'a>(
    log: &'a EventLog,
    tracks: &mut Vec<String>,
    placed: &mut Vec<(usize, &'a TimelineEvent)>,
) {
    let has_polls = log.events.iter().any(TimelineEvent::is_poll);
    let (name, beside) = match log.worker {
        Some(worker) => (format!("worker {worker}"), ", in block_in_place"),
        None if has_polls => ("local tasks".to_owned(), ""),
        None => ("other threads".to_owned(), ""),
    };
    if has_polls || tracks.last() != Some(&name) {
        tracks.push(name.clone());
    }
    let (own, mut busy_until) = (tracks.len(), Vec::new());
    let mut events: Vec<_> = log.events.iter().collect();
    events.sort_by_key(|event| event.at);
    for (index, &event) in events.iter().enumerate() {
        let mut later = events[index + 1..].iter();
        let track = match event.kind {
            EventKind::Poll { until, .. }
                if later.find(|it| it.is_poll()).is_some_and(|next| next.at < until) =>
            {
                let free = busy_until.iter().position(|&busy| busy <= event.at);
                let side = free.unwrap_or_else(|| {
                    tracks.push(format!("{name}{beside}"));
                    busy_until.push(0);
                    busy_until.len() - 1
                });
                busy_until[side] = until;
                own + 1 + side
            }
            _ => own,
        };
        placed.push((track, event));
    }
}

impl TimelineEvent {
    fn is_poll(&self) -> bool {
        matches!(self.kind, EventKind::Poll { .. })
    }
}

impl JsonWriter<'_> {
    fn event(
        &mut self,
        track: usize,
        &TimelineEvent { at, task, kind }: &TimelineEvent,
        wait: Option<Wait>,
    ) -> io::Result<()> {
        let here = Point { track, at };
        let (until, label, end) = match kind {
            EventKind::Poll { until, label, end } => (until, label, end),
            EventKind::Queued(cause) => {
                self.queued.insert(task.id, (here, Some(cause)));
                // An arrow needs a slice to start from, and a timer wakes a task between polls.
                self.open("i", here)?;
                let (name, id) = (verb(cause), task.id);
                return write!(self.out, r#""s":"t","name":"{name}","args":{{"task":{id}}}}}"#);
            }
        };
        let queued = self.queued.remove(&task.id);
        self.open("X", here)?;
        let duration = self.between(at, until);
        let site = self.sites.entry(task.site).or_insert_with(|| {
            let line = task.site.location();
            match (task.site.function(), names::title(line)) {
                (Some(_), _) => quoted(&self.site_names.of(task.site)),
                (None, Some(title)) => quoted(title),
                (None, None) => quoted(&format!("{}:{}", line.file(), line.line())),
            }
        });
        let name = self.timeline.names.get(&task.id).map(|name| quoted(name));
        let title = name.as_ref().filter(|_| names::is_grouping()).unwrap_or(site);
        let label = label.map(|label| quoted(label.text()));
        let title = label.as_ref().unwrap_or(title);
        write!(self.out, r#""dur":{duration},"name":{title},"args":{{"task":{}"#, task.id)?;
        if label.is_some() {
            write!(self.out, r#","site":{site}"#)?;
        }
        if let Some(name) = name {
            write!(self.out, r#","name":{name}"#)?;
        }
        if task.priority != rt_task::Priority::Normal {
            write!(self.out, r#","priority":"{}""#, task.priority)?;
        }
        if let Some((since, _)) = queued {
            write!(self.out, r#","queued_us":{}"#, self.between(since.at, at))?;
        }
        match end {
            SliceEnd::Ended(PollEnd::Waiting(waits)) => {
                let wait = wait.unwrap_or_else(|| waits.main());
                write!(self.out, r#","then":"waiting: {wait}"}}}}"#)?;
            }
            SliceEnd::Ended(PollEnd::Finished) => write!(self.out, r#","then":"finished"}}}}"#)?,
            SliceEnd::Labelled => write!(self.out, r#","then":"set its label"}}}}"#)?,
            SliceEnd::StillRunning => write!(self.out, r#","then":"still running"}}}}"#)?,
            SliceEnd::Ended(PollEnd::Queued) => {
                self.queued.insert(task.id, (Point { track, at: until }, None));
                write!(self.out, r#","then":"queued"}}}}"#)?;
            }
        }
        match queued {
            Some((from, Some(cause))) => self.arrow(from, here, cause),
            _ => Ok(()),
        }
    }

    fn arrow(&mut self, from: Point, to: Point, cause: Cause) -> io::Result<()> {
        self.arrows += 1;
        let (name, id) = (verb(cause), self.arrows);
        self.open("s", from)?;
        write!(self.out, r#""name":"{name}","id":{id}}}"#)?;
        self.open("f", to)?;
        write!(self.out, r#""name":"{name}","id":{id},"bp":"e"}}"#)
    }

    /// Writes the fields that every event has.
    fn open(&mut self, phase: &str, Point { track, at }: Point) -> io::Result<()> {
        let (process, time) = (self.process, Micros(self.nanos(at)));
        write!(self.out, ",\n{{\"ph\":\"{phase}\",")?;
        write!(self.out, r#""cat":"rt","pid":{process},"tid":{track},"ts":{time},"#)
    }

    /// Rounds the ends and not the length, so that slices that touch do not come to overlap.
    fn between(&self, start: Ticks, end: Ticks) -> Micros {
        Micros(self.nanos(end).saturating_sub(self.nanos(start)))
    }

    fn nanos(&self, at: Ticks) -> u64 {
        let period = self.timeline.period;
        period.duration(at.saturating_sub(period.start.ticks)).as_nanos() as u64
    }
}

fn verb(cause: Cause) -> &'static str {
    match cause {
        Cause::Spawn => "spawn",
        Cause::Wake(_) => "wake",
    }
}

/// Not serde_json: it lets integers be compared with its `Value`, and merely linking it so breaks
/// type inference in programs that compile without it.
fn quoted(text: &str) -> String {
    let mut json = String::new();
    json_writer::write_string(&mut json, text);
    json
}

/// Nanoseconds, which print in the format's unit.
struct Micros(u64);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}
