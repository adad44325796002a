//! A dump as text. Names and labels are escaped, so that each stays on its line.

#![forbid(unsafe_code)]

use std::collections::HashMap;
use std::fmt;
use std::panic::Location;

use rt_task::budget::Wait;
use rt_task::{Id, Priority};

use super::{Dump, Finding, Holder, TaskDump, TaskState, WaitDump};
use crate::stack::{Origin, SiteNames, Stack, place_of_site};

/// How many of a wait's holders, or of the tasks that it joins, are named.
const MAX_NAMED: usize = 3;
const WAIT_INDENT: usize = 10;
const FRAME_INDENT: usize = 14;

/// `task id "name"`, or `block_on`.
pub(super) fn who(task: &TaskDump) -> String {
    match (task.is_block_on, &task.name) {
        (true, _) => "block_on".into(),
        (false, None) => format!("task {}", task.id),
        (false, Some(name)) => format!("task {} {name:?}", task.id),
    }
}

/// ` at file:line`, or nothing.
pub(super) fn at(site: Option<&Location<'_>>) -> String {
    site.map(|site| format!(" at {}", place_of_site(site))).unwrap_or_default()
}

/// Like [`at`], for the line of a wait that means most to the user.
pub(super) fn at_wait(wait: &WaitDump) -> String {
    let frame = wait.stack.as_ref().and_then(Stack::place);
    frame.map(|frame| format!(" at {}", frame.place())).unwrap_or_default()
}

fn is_programs(wait: &WaitDump) -> bool {
    wait.stack.as_ref().and_then(Stack::place).is_some_and(|frame| frame.origin == Origin::Program)
}

impl TaskDump {
    /// Its state, but by a wait in the program's own code if only its dependencies have the main one.
    fn shown_state(&self) -> TaskState {
        let has_stacks = self.waits.iter().any(is_programs);
        self.main_wait().filter(|_| has_stacks).map_or(self.state, |it| TaskState::Waiting(it.kind))
    }

    /// The waits, those in the program's own code first, and otherwise by kind.
    fn waits_in_order(&self) -> Vec<&WaitDump> {
        let mut waits = Vec::from_iter(&self.waits);
        waits.sort_by_cached_key(|wait| {
            let is_main = self.state == TaskState::Waiting(wait.kind);
            (!is_programs(wait), !is_main, wait.kind as u8, at_wait(wait))
        });
        waits
    }

    pub(super) fn main_wait(&self) -> Option<&WaitDump> {
        self.waits_in_order().first().copied()
    }
}

struct Printer<'a, 'f> {
    f: &'a mut fmt::Formatter<'f>,
    tasks: HashMap<Id, &'a TaskDump>,
    sites: SiteNames,
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} pending", self.pending, if self.pending == 1 { "task" } else { "tasks" })?;
        let each = f.alternate();
        let tasks = self.everything().map(|task| (task.id, task)).collect();
        let mut printer = Printer { f, tasks, sites: SiteNames::default() };
        printer.findings(&self.findings)?;
        if each {
            return self.everything().try_for_each(|task| printer.task("  ", task));
        }
        let groups = self.by_stack().into_iter().map(|group| (group.count, group.oldest));
        let mut groups = groups.chain(self.block_ons.iter().map(|call| (1, call)));
        groups.try_for_each(|(count, task)| printer.task(&format!("{count:7} × "), task))
    }
}

impl Printer<'_, '_> {
    /// Repeats of one bug are counted.
    fn findings(&mut self, findings: &[Finding]) -> fmt::Result {
        let mut counts = HashMap::<_, usize>::new();
        findings.iter().for_each(|it| *counts.entry((it.kind, &it.places)).or_default() += 1);
        for finding in findings {
            match counts.remove(&(finding.kind, &finding.places)) {
                Some(count @ 2..) if !self.f.alternate() => {
                    write!(self.f, "\n{finding}\n    and {} more like it", count - 1)?;
                }
                None if !self.f.alternate() => {}
                _ => write!(self.f, "\n{finding}")?,
            }
        }
        Ok(())
    }

    fn task(&mut self, start: &str, task: &TaskDump) -> fmt::Result {
        write!(self.f, "\n{start}")?;
        task.write_heading(self.f, &self.sites)?;
        if let Some(stack) = &task.stack {
            if task.state != TaskState::Running {
                write!(self.f, "\n{:WAIT_INDENT$}its poll blocks", "")?;
            }
            self.stack(stack)?;
        }
        let mut waits = task.waits_in_order();
        // What a server's own code waits for beside each handler gets one line.
        let own = waits.partition_point(|wait| is_programs(wait));
        let is_folded =
            own > 0 && !self.f.alternate() && waits[own..].iter().all(|it| it.holders.is_empty());
        let beside = waits.split_off(if is_folded { own } else { waits.len() });
        for alike in waits.chunk_by(|a, b| (a.kind, &a.stack) == (b.kind, &b.stack)) {
            let wait = alike[0];
            write!(self.f, "\n{:WAIT_INDENT$}{}", "", wait.kind)?;
            if alike.len() > 1 {
                write!(self.f, " ({} of them)", alike.len())?;
            }
            task.waited.iter().try_for_each(|waited| write!(self.f, ", for {waited:?}"))?;
            let joined = wait.joins().iter().map(|&id| Holder { id: Some(id), site: None });
            self.parties(if wait.kind == Wait::Join { "of" } else { "for" }, joined)?;
            self.parties("held by", wait.holders.iter().copied())?;
            wait.stack.iter().try_for_each(|stack| self.stack(stack))?;
        }
        let describe = |wait: &&WaitDump| format!("{}{}", wait.kind, at_wait(wait));
        let mut beside = Vec::from_iter(beside.iter().map(describe));
        beside.dedup();
        if !beside.is_empty() {
            write!(self.f, "\n{:WAIT_INDENT$}and {}", "", beside.join(", "))?;
        }
        Ok(())
    }

    /// Names each, with what it is doing.
    fn parties(
        &mut self,
        how: &str,
        parties: impl ExactSizeIterator<Item = Holder>,
    ) -> fmt::Result {
        let more = parties.len().saturating_sub(MAX_NAMED);
        for (count, Holder { id, site }) in parties.take(MAX_NAMED).enumerate() {
            let task = id.and_then(|id| self.tasks.get(&id));
            let name = task.map(|task| who(task)).or(id.map(|id| format!("task {id}")));
            let name = name.unwrap_or_else(|| "another thread".into());
            let since = if site.is_some() { ", which took it" } else { "" };
            write!(
                self.f,
                "{} {name}{since}{}",
                if count == 0 { format!(", {how}") } else { ";".into() },
                at(site)
            )?;
            if let Some(task) = task {
                let stuck = task.stack.as_ref().and_then(Stack::place);
                let stuck = stuck.map(|frame| format!(" at {}", frame.place()));
                let place = task.main_wait().map(at_wait).or(stuck).unwrap_or_default();
                write!(self.f, " ({}{place})", task.shown_state())?;
            }
        }
        if more > 0 { write!(self.f, "; and {more} more") } else { Ok(()) }
    }

    fn stack(&mut self, stack: &Stack) -> fmt::Result {
        match (stack.frames().is_empty(), self.f.alternate()) {
            (true, _) => Ok(()),
            (false, true) => write!(self.f, "\n{stack:#FRAME_INDENT$}"),
            (false, false) => write!(self.f, "\n{stack:FRAME_INDENT$}"),
        }
    }
}

/// Prints `file:line state (task id "name", label, priority, age)`. A priority of `Normal` is left out.
impl fmt::Display for TaskDump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_heading(f, &SiteNames::default())
    }
}

impl TaskDump {
    fn write_heading(&self, f: &mut fmt::Formatter<'_>, sites: &SiteNames) -> fmt::Result {
        write!(f, "{} {} ({}", sites.of(self.spawn_site), self.shown_state(), who(self))?;
        self.label.iter().try_for_each(|label| write!(f, ", label {label:?}"))?;
        if self.priority != Priority::Normal {
            write!(f, ", {} priority", self.priority)?;
        }
        self.age.iter().try_for_each(|age| write!(f, ", age {age:?}"))?;
        write!(f, ")")
    }
}

impl fmt::Display for TaskState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting(wait) => write!(f, "waiting: {wait}"),
            Self::Running => write!(f, "running"),
            Self::BlockingJob => write!(f, "blocking job"),
        }
    }
}
