//! Deadlocks and futurelocks.
//!
//! A futurelock is a lock that was granted to a future which its task no longer polls.
//!
//! The [ledger](rt_task::ledger) records who holds each lock and permit. It is read before the
//! tasks are inspected, and again after. Only a hold that is in both readings counts, so what is
//! found was true at one instant, although the runtime has run on.
//!
//! Tasks and resources form a graph, in which a task leads to the locks and tasks that it waits for, and
//! a resource to its holders. A node is *free* if it may move with no help, or leads to a free one. The
//! rest are stuck, and each leads to a cycle. A doubt makes a node free, so that healthy contention is
//! never reported, at the price of missing some deadlocks.

#![forbid(unsafe_code)]

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rt_task::Id;
use rt_task::budget::Wait;
use rt_task::inspect::Subject;
use rt_task::ledger::{self, Hold, Party, Resource, Sighting, Tenure};

use super::listing::Listed;
use super::sys::is_static;
use super::text::{at, at_wait, who};
use super::{Holder, WaitDump};
use crate::stack::{Frame, Origin};

/// Time for the wake that goes with a grant to arrive.
const WAKE_IN_FLIGHT: Duration = Duration::from_millis(20);

/// How many tasks of a cycle are printed.
const MAX_STEPS: usize = 16;

/// A reason why some tasks of a [`Dump`](super::Dump) will not go on. It prints as a few lines.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Which fault it is.
    pub kind: FindingKind,
    /// The tasks of a cycle, each waiting for the next. For a futurelock, the task that no longer polls
    /// the future, and then those that wait for what it was granted.
    pub tasks: Vec<Id>,
    text: String,
    /// The lines of code that it is about. It is the same for each repeat of one bug.
    pub(super) places: Vec<String>,
}

/// Which fault a [`Finding`] is.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum FindingKind {
    /// Tasks wait for one another in a cycle, through locks, permits and joins.
    Deadlock,
    /// The same, but one of them has put a timer beside its wait.
    CircularWait,
    /// A lock, a permit or room in a channel was granted to a future that its task no longer polls.
    Futurelock,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Names the holders in each wait. Returns the findings, and whether they leave some `block_on` with
/// nothing else to wait for. `earlier` is the ledger from before the tasks were listed.
pub(super) fn find(listed: &mut [Listed], earlier: Vec<(Sighting, Hold)>) -> (Vec<Finding>, bool) {
    let is_relevant = |wait: &WaitDump| wait.subject.is_some();
    if earlier.is_empty() && !listed.iter().any(|it| it.task.waits.iter().any(is_relevant)) {
        return (Vec::new(), false);
    }
    // A `block_on` inside a task or a job has the same holder in the ledger. It is added last, so
    // that it replaces that task or job.
    let mut parties = HashMap::new();
    for is_block_on in [false, true] {
        let all = listed.iter().enumerate().filter(|(_, it)| it.task.is_block_on == is_block_on);
        parties.extend(all.map(|(place, it)| (it.party(), place)));
    }
    let is_idle =
        |hold: &Hold| parties.get(&hold.party).is_some_and(|&at| listed[at].is_still_waiting());
    if earlier.iter().any(|(_, hold)| hold.tenure == Tenure::Granted && is_idle(hold)) {
        thread::sleep(WAKE_IN_FLIGHT);
    }
    let is_settled = |(_, hold): &(_, Hold)| hold.tenure != Tenure::Granted || is_idle(hold);
    let earlier: HashSet<_> = earlier.into_iter().filter(is_settled).map(|it| it.0).collect();
    let mut holds = HashMap::<_, Vec<_>>::new();
    let mut wanted = HashMap::<_, Vec<_>>::new();
    for (sighting, hold) in ledger::read() {
        let has_stood = earlier.contains(&sighting);
        match (hold.tenure, parties.get(&hold.party)) {
            (Tenure::Wanted, Some(&at)) if has_stood => {
                wanted.entry(at).or_default().push(hold.address);
            }
            (Tenure::Wanted, _) => {}
            _ => holds.entry(hold.address).or_default().push((hold, has_stood)),
        }
    }
    wanted.into_iter().for_each(|(at, locks)| add_subjects(&mut listed[at].task.waits, locks));
    name_holders(listed, &parties, &holds);

    let mut graph = Graph { listed, parties, holds };
    let mut findings = graph.deadlocks();
    findings.extend(graph.futurelocks());
    findings.sort_by_key(|finding| (finding.kind as u8, finding.tasks[0]));
    let is_stuck =
        |node: &Node| matches!(node, &Node::Task(at) if graph.listed[at].task.is_block_on);
    let block_on_is_stuck =
        !findings.is_empty() && graph.stuck(Proof::Certain).keys().any(is_stuck);
    (findings, block_on_is_stuck)
}

/// Fills in which `locks` a task waits for from the ledger, if its inspection did not say.
fn add_subjects(waits: &mut Vec<WaitDump>, locks: Vec<usize>) {
    let is_vague = |wait: &WaitDump| wait.kind == Wait::Lock && wait.subject.is_none();
    if let Some(at) = waits.iter().position(is_vague) {
        let vague = waits.remove(at);
        let exact = |lock| WaitDump { subject: Some(Subject::Resource(lock)), ..vague.clone() };
        waits.extend(locks.into_iter().map(exact));
    }
}

/// The holds on each resource, each with whether it has stood since before the dump.
type Holds = HashMap<usize, Vec<(Hold, bool)>>;

fn name_holders(listed: &mut [Listed], parties: &HashMap<Party, usize>, holds: &Holds) {
    let holder = |(hold, _): &(Hold, bool)| Holder {
        id: parties.get(&hold.party).map(|&at| listed[at].task.id).or(hold.party.task()),
        site: hold.site,
    };
    let holders: HashMap<_, Arc<[_]>> = holds
        .iter()
        .map(|(&address, holds)| (address, holds.iter().map(holder).collect()))
        .collect();
    for wait in listed.iter_mut().flat_map(|it| &mut it.task.waits) {
        if let Some(Subject::Resource(address)) = wait.subject {
            wait.holders = holders.get(&address).cloned().unwrap_or_default();
        }
    }
}

#[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
enum Node {
    /// By its place in the list.
    Task(usize),
    Resource(usize),
}

/// What it takes for a task to be stuck.
#[derive(Clone, Copy, PartialEq)]
enum Proof {
    /// The branch of its future that holds its guards waits for something that is stuck.
    Held,
    /// It waits for nothing else at all, and no guard is an owned one.
    Certain,
}

/// A task may wait for several things at once. This is what one of those means for another, which
/// may be stuck.
#[derive(Clone, Copy, PartialEq)]
enum Beside {
    /// It holds no guard and need never end, as when a server watches its socket for a hang-up.
    Idle,
    /// It is a timer that the program put there.
    Timeout,
    /// It may be the branch that holds the task's guards, or end by itself.
    Live,
}

struct Graph<'a> {
    listed: &'a [Listed],
    parties: HashMap<Party, usize>,
    holds: Holds,
}

fn is_edge(wait: &WaitDump) -> bool {
    matches!(wait.kind, Wait::Lock | Wait::Join) && wait.subject.is_some()
}

fn frames(wait: &WaitDump) -> &[Frame] {
    wait.stack.as_ref().map_or(&[], |stack| stack.frames())
}

/// Decides by where the await stacks of the two waits diverge.
fn beside(other: &WaitDump, stuck: &WaitDump) -> Beside {
    let (ours, theirs) = (frames(other), frames(stuck));
    let shared = ours.iter().rev().zip(theirs.iter().rev()).take_while(|(a, b)| a == b).count();
    let (branch, trunk) = ours.split_at(ours.len() - shared);
    let is_programs = |frame: &Frame| frame.origin == Origin::Program;
    // A task that is itself a `timeout` has no frame of the program's above its timer.
    if other.kind == Wait::Timer && ours.is_empty() && theirs.iter().any(|it| it.line.is_some()) {
        return Beside::Timeout;
    }
    // Without line numbers, a branch that was inlined looks like one of the shared frames.
    let Some(fork) = trunk.first().filter(|fork| fork.line.is_some()) else { return Beside::Live };
    match other.kind {
        Wait::Lock | Wait::Join | Wait::Blocking => Beside::Live,
        _ if branch.iter().any(is_programs) => Beside::Live,
        // A library that calls the program, as a server calls a handler, holds none of its guards.
        // That is not so of two calls that the program makes to a library, which may share a lock.
        _ if !is_programs(fork) && theirs[..theirs.len() - shared].iter().any(is_programs) => {
            Beside::Idle
        }
        // A combinator such as `FuturesUnordered` shows none of the futures inside it.
        kind if kind == Wait::Other || !branch.is_empty() => Beside::Live,
        Wait::Timer => Beside::Timeout,
        _ => Beside::Idle,
    }
}

impl Graph<'_> {
    fn waits(&self, task: usize) -> &[WaitDump] {
        &self.listed[task].task.waits
    }

    /// What the task's other waits mean for its waits for locks and joins, which are the graph's
    /// edges.
    fn besides(&self, task: usize) -> impl Iterator<Item = Beside> {
        let waits = self.waits(task);
        let edge = waits.iter().find(|wait| is_edge(wait));
        waits
            .iter()
            .filter(|wait| !is_edge(wait))
            .filter_map(move |other| Some(beside(other, edge?)))
    }

    /// Where a wait leads, unless that is out of the graph.
    fn targets(&self, wait: &WaitDump) -> Option<Vec<Node>> {
        let task = |&id: &Id| self.parties.get(&id.into()).map(|&at| Node::Task(at));
        match wait.subject.as_ref()? {
            Subject::Resource(address) => Some(vec![Node::Resource(*address)]),
            Subject::Tasks(ids) => ids.iter().map(task).collect(),
        }
    }

    /// Where a node leads, or `None` if it is free whatever those do.
    fn successors(&self, node: Node, proof: Proof) -> Option<Vec<Node>> {
        let next = match node {
            Node::Task(task) => {
                let waits = self.waits(task);
                (proof == Proof::Held || waits.iter().all(is_edge)).then_some(())?;
                let targets =
                    waits.iter().filter(|wait| is_edge(wait)).map(|wait| self.targets(wait));
                targets.collect::<Option<Vec<_>>>()?.concat()
            }
            Node::Resource(address) => {
                let holder = |&(hold, has_stood): &(Hold, bool)| {
                    let task = *self.parties.get(&hold.party).filter(|_| has_stood)?;
                    (hold.tenure != Tenure::Owned
                        || proof == Proof::Held && self.has_kept(task, &hold))
                    .then_some(Node::Task(task))
                };
                self.holds.get(&address)?.iter().map(holder).collect::<Option<_>>()?
            }
        };
        Some(next).filter(|next| !next.is_empty())
    }

    /// Whether a task is taken to have an owned guard still. It is usual to hand one to a new task, and
    /// then to wait for that task or for the next guard. It is not usual to wait for another lock.
    fn has_kept(&self, task: usize, hold: &Hold) -> bool {
        let is_another = |wait: &WaitDump| matches!(wait.subject, Some(Subject::Resource(address)) if address != hold.address);
        hold.resource == Resource::Lock
            && self.waits(task).iter().filter(|it| is_edge(it)).all(is_another)
    }

    /// The stuck nodes, and where each leads.
    fn stuck(&self, proof: Proof) -> HashMap<Node, Vec<Node>> {
        let tasks = (0..self.listed.len()).map(Node::Task);
        let nodes = tasks.chain(self.holds.keys().copied().map(Node::Resource));
        let mut stuck: HashMap<_, _> =
            nodes.filter_map(|node| Some((node, self.successors(node, proof)?))).collect();
        let mut leads_here = HashMap::<_, Vec<_>>::new();
        for (&node, next) in &stuck {
            next.iter().for_each(|&next| leads_here.entry(next).or_default().push(node));
        }
        let mut free =
            Vec::from_iter(leads_here.keys().copied().filter(|it| !stuck.contains_key(it)));
        let mut spread = |stuck: &mut HashMap<_, _>, free: &mut Vec<_>| {
            while let Some(node) = free.pop() {
                stuck.remove(&node);
                free.extend(leads_here.remove(&node).unwrap_or_default());
            }
        };
        spread(&mut stuck, &mut free);
        // This needs symbols, so it comes last, when most often no task is left.
        let is_live = |node: &Node| match *node {
            Node::Task(task) => self.besides(task).any(|beside| beside == Beside::Live),
            Node::Resource(_) => false,
        };
        free.extend(stuck.keys().copied().filter(is_live));
        spread(&mut stuck, &mut free);
        stuck
    }

    /// A guard that borrows a `static` can be handed to another task, and so counts as an owned one. One
    /// with no site is a `OnceCell`'s own. Returns whether `nodes` had any such guards.
    fn doubt_statics<'n>(&mut self, nodes: impl Iterator<Item = &'n Node>) -> bool {
        let mut any = false;
        for node in nodes {
            if let Node::Resource(address) = *node
                && is_static(address)
            {
                for (hold, _) in self.holds.get_mut(&address).into_iter().flatten() {
                    if hold.tenure == Tenure::Borrowed && hold.site.is_some() {
                        (hold.tenure, any) = (Tenure::Owned, true);
                    }
                }
            }
        }
        any
    }

    fn deadlocks(&mut self) -> Vec<Finding> {
        let mut stuck = self.stuck(Proof::Held);
        // This takes the loader's lock, so it is left until something seems to be stuck.
        if self.doubt_statics(stuck.keys()) {
            stuck = self.stuck(Proof::Held);
        }
        let mut starts = Vec::from_iter(stuck.keys().copied());
        starts.sort_unstable();
        let (mut visited, mut findings) = (HashSet::new(), Vec::new());
        for start in starts {
            let (mut path, mut node) = (Vec::new(), start);
            while visited.insert(node) {
                path.push(node);
                node = stuck[&node][0];
            }
            if let Some(entry) = path.iter().position(|&earlier| earlier == node) {
                findings.extend(self.describe_cycle(&path[entry..]));
            }
        }
        findings
    }

    /// Each node of `cycle` leads to the next by its first edge. A cycle through a lock that was
    /// granted but not yet taken is left to be reported as a futurelock.
    fn describe_cycle(&self, cycle: &[Node]) -> Option<Finding> {
        let mut steps = Vec::new();
        for (place, &node) in cycle.iter().enumerate() {
            let Node::Task(task) = node else { continue };
            let hold = match cycle[(place + 1) % cycle.len()] {
                Node::Resource(address) => Some(self.holds[&address][0].0),
                Node::Task(_) => None,
            };
            hold.is_none_or(|hold| hold.tenure != Tenure::Granted).then_some(())?;
            steps.push((task, self.waits(task).iter().find(|wait| is_edge(wait))?, hold));
        }
        let first = (0..steps.len()).min_by_key(|&step| at_wait(steps[step].1))?;
        steps.rotate_left(first);

        let has_timeout =
            steps.iter().any(|step| self.besides(step.0).any(|it| it == Beside::Timeout));
        let has_owned =
            steps.iter().any(|step| step.2.is_some_and(|it| it.tenure == Tenure::Owned));
        let (kind, heading) = match has_timeout {
            true => (FindingKind::CircularWait, "circular wait, until a timeout"),
            false => (FindingKind::Deadlock, "deadlock"),
        };
        let caveat = if has_owned { ", unless a lock was handed on" } else { "" };
        let mut finding = Finding {
            kind,
            tasks: Vec::new(),
            text: format!("{heading}{caveat}:"),
            places: Vec::new(),
        };
        for (step, &(task, wait, hold)) in steps.iter().enumerate() {
            let (task, next) =
                (&self.listed[task].task, &self.listed[steps[(step + 1) % steps.len()].0].task);
            let place = at_wait(wait);
            let next = if steps.len() == 1 { "it".into() } else { who(next) };
            let what = match hold {
                Some(hold) => format!("{} that {next} took{}", name(hold.resource), at(hold.site)),
                None => format!("{next} to end"),
            };
            if step < MAX_STEPS {
                _ = write!(finding.text, "\n    {} waits{place} for {what}", who(task));
            } else if step == MAX_STEPS {
                _ = write!(finding.text, "\n    and so on, through {} more", steps.len() - step);
            }
            finding.tasks.push(task.id);
            finding.places.push(place);
        }
        Some(finding)
    }

    fn futurelocks(&self) -> Vec<Finding> {
        let is_stale =
            |(hold, has_stood): &&(Hold, bool)| *has_stood && hold.tenure == Tenure::Granted;
        let grants = Vec::from_iter(self.holds.values().flatten().filter(is_stale).map(|it| it.0));
        let mut victims: HashMap<_, _> =
            grants.iter().map(|hold| (hold.address, Vec::new())).collect();
        for task in self.listed.iter().map(|it| &it.task).filter(|_| !grants.is_empty()) {
            for wait in &task.waits {
                if let Some(Subject::Resource(address)) = wait.subject {
                    victims.entry(address).and_modify(|victims| victims.push((task, wait)));
                }
            }
        }
        let describe = |hold: Hold| {
            let task = &self.listed[self.parties[&hold.party]].task;
            // The victims of one resource are named once.
            let victims = victims.remove(&hold.address);
            // A send that a `select!` loop comes back to is usual, and harms nobody while none waits.
            if hold.resource == Resource::Room && victims.as_ref().is_none_or(Vec::is_empty) {
                return None;
            }
            let (victims, what) = (victims.unwrap_or_default(), name(hold.resource));
            let mut text = format!(
                "futurelock:\n    {what} was granted to a future that {} no longer polls",
                who(task)
            );
            hold.site
                .iter()
                .for_each(|_| _ = write!(text, ", which asked for it{}", at(hold.site)));
            let own = victims.iter().find(|(victim, _)| victim.id == task.id).map(|it| it.1);
            let (wait, same) = own.map_or((task.main_wait()?, ""), |own| (own, ", for the same"));
            let place = at_wait(wait);
            _ = write!(text, "\n    {} waits{place} instead{same}", who(task));
            let mut others =
                victims.iter().map(|it| it.0).filter(|victim| victim.id != task.id).peekable();
            if let Some(&first) = others.peek() {
                let count = others.clone().count();
                _ = write!(text, "\n    waiting behind it: {count}, such as {}", who(first));
            }
            let tasks = std::iter::once(task).chain(others).map(|task| task.id).collect();
            Some(Finding {
                kind: FindingKind::Futurelock,
                tasks,
                text,
                places: vec![at(hold.site), place],
            })
        };
        grants.into_iter().filter_map(describe).collect()
    }
}

fn name(resource: Resource) -> &'static str {
    match resource {
        Resource::Permit => "a permit",
        Resource::Room => "room in a channel",
        _ => "a lock",
    }
}
