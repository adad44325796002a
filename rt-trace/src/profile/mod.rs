//! Where the time of the tasks from each spawn site went.

#![forbid(unsafe_code)]

mod report;
pub(crate) mod table;
mod totals;

use std::fmt;
use std::sync::Arc;

use rt_core::{Handle, TaskDump, TaskState};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::report::{Profile, Site};
use self::table::Activity;
use self::totals::{ProfileSink, Row, RowKey, SharedProfile};
use crate::clock;
use crate::session::Session;

/// Profiles a runtime until it is [stopped](Self::stop), or dropped.
///
/// Its memory does not grow with time. It follows three to four million tasks at once, in up to
/// 85 MiB, and each worker keeps a histogram of some 20 KiB for each spawn site, and for each of up to
/// 1,000 rows with a label.
#[must_use = "dropping a `Profiler` discards its profile"]
pub struct Profiler {
    session: Session,
    shared: Arc<SharedProfile>,
}

impl Profiler {
    /// Starts to profile `runtime`, from any thread. Tasks that exist already count from now.
    pub fn start(runtime: &Handle) -> Self {
        let shared = Arc::new(SharedProfile::new());
        let session = Session::start(runtime, |_| ProfileSink::new(&shared));
        let (now, dump) = (clock::now(), rt_core::driver::list_tasks(runtime));
        let tasks = dump
            .tasks()
            .iter()
            .filter_map(|task| Some((task.id, (activity(task)?, task.name.clone()))));
        shared.initial.get_or_init(|| (now, tasks.collect()));
        Self { session, shared }
    }

    /// Ends the profile. Polls and waits that are going on count up to now or, if the runtime has
    /// ended, up to then.
    pub fn stop(self) -> Profile {
        let Self { session, shared } = self;
        let runtime = session.runtime.clone();
        let (shards, period) = session.stop::<ProfileSink>();
        let mut sum = ProfileSink::new(&shared);
        shards.into_iter().for_each(|shard| sum.merge(shard, period.end.ticks));

        let (_, initial) = shared.initial.get().expect("`start` set it");
        let mut without_events: FxHashSet<_> = initial.keys().map(|id| id.as_u64()).collect();
        for (id, row, state) in shared.states.live() {
            without_events.remove(&id);
            if state.activity() != Activity::RUNNING {
                sum.at(Row(row)).add_time(state.activity(), state.age(period.end.ticks));
            }
        }
        // A task that is still there, and had no event, has done one thing throughout.
        for task in rt_core::driver::list_tasks(&runtime)
            .tasks()
            .iter()
            .filter(|it| without_events.contains(&it.id.as_u64()))
        {
            let site = sum.site((task.spawn_site, task.priority), task.name.as_deref());
            let row = sum.row(site, task.label);
            sum.add_task(row);
            let totals = sum.at(row);
            match initial[&task.id].0 {
                Activity::RUNNING if task.state == TaskState::Running => {
                    totals.add_poll(period.ticks());
                }
                Activity::RUNNING => {}
                waiting => totals.add_time(waiting, period.ticks()),
            }
        }

        let sites = std::mem::take(&mut *shared.sites.lock());
        let mut keys: FxHashMap<_, _> = sites.into_iter().map(|(key, site)| (site, key)).collect();
        let names = rt_core::driver::SiteNames::default();
        let functions = keys.values_mut().filter_map(|key| key.function.as_mut());
        functions.for_each(|(site, name)| *name = names.of(*site));
        let labelled = std::mem::take(&mut *shared.labelled.lock());
        let rows = labelled.into_iter().map(|(row, label)| (row, Some(label.text())));
        let rows = rows.chain(keys.keys().map(|&site| (Row::new(site, None), None)));
        let sites = rows.map(|(row, label)| {
            let key = RowKey { label, ..keys[&row.site()].clone() };
            Site::new(key, std::mem::take(sum.at(row)), period)
        });
        // Every task of a site may have moved to a named row.
        let sites = sites.filter(|site| site.tasks() + site.polls() > 0).collect();
        Profile::new(&runtime, period, sites, sum.dropped)
    }
}

fn activity(task: &TaskDump) -> Option<Activity> {
    match task.state {
        TaskState::Waiting(wait) => Some(Activity::waiting(wait)),
        TaskState::Running => Some(Activity::RUNNING),
        _ => None,
    }
}

impl fmt::Debug for Profiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profiler").field("runtime", &self.session.runtime).finish_non_exhaustive()
    }
}
