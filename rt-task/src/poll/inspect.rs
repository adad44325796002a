//! Finding out where a waiting future is, and what it waits for, by polling it once more.
//!
//! Any future may be polled for no reason. One that still has to wait then makes sure that it has the
//! poll's waker. An *inspection* is such a poll, with a waker that equals no other, so that each leaf
//! of the future clones it. The clone records the call stack, which is the leaf's await stack, and gives
//! the leaf the future's own waker. That works for any crate's leaves, and costs other polls nothing.
//!
//! A future that must not be polled without a wake declines: it returns `Pending` at once if it finds an
//! [`own_waker`]. Its task then waits as it did before.

use std::collections::HashMap;
use std::mem::{self, ManuallyDrop};
use std::ptr;
use std::sync::mpsc::Sender;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Poll, RawWaker, RawWakerVTable, Waker};

use super::poll_state;
use crate::base::per_process::PerProcess;
use crate::base::random::{is_seeded, with_seed};
use crate::info::{Id, Wait, Waits};

/// One thing that an inspected future waits for.
#[derive(Debug)]
pub struct Leaf {
    /// Its kind.
    pub kind: Wait,
    /// Which one of that kind, if the leaf said.
    pub subject: Option<Subject>,
    /// What the request's [`Unwind`] gave.
    pub stack: Vec<usize>,
}

/// What a [`Leaf`] waits for.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Subject {
    /// What the [ledger](crate::ledger) knows by this address.
    Resource(usize),
    /// The end of any one of these tasks.
    Tasks(Vec<Id>),
}

/// Gives the caller's return addresses, up to the frame that has the stack address `root`.
pub type Unwind = fn(root: usize) -> Vec<usize>;

/// Asks for one inspection.
#[derive(Clone, Debug)]
pub struct Request {
    /// Tells the reply from others.
    pub key: usize,
    /// Records a stack.
    pub unwind: Unwind,
    /// It is sent the key, and the leaves unless the future has ended.
    pub reply: Sender<(usize, Option<Vec<Leaf>>)>,
}

impl Request {
    /// Has `poll` poll a future whose own waker is `waker`. The reply is sent when it is dropped.
    #[inline(never)]
    pub fn serve<T>(self, waker: &Waker, poll: impl FnOnce(&Waker) -> Poll<T>) -> (Poll<T>, Reply) {
        let mut log = Log { unwind: self.unwind, root: 0, found: Mutex::default() };
        log.root = ptr::from_ref(&log).addr();
        let poll = || Inspection { waker, log: &log }.lend(poll);
        // A `select!` must not use up the random numbers of a seeded run.
        let poll = if is_seeded() { with_seed(&mut 0, poll) } else { poll() };
        let mut found = lock(&log.found);
        found.close_leaf();
        poll_state::note_waits(found.waits);
        // A branch that yields takes no waker. The other branches must not seem to be all that there is.
        if found.has_yielded && !found.leaves.is_empty() {
            found.leaves.push(Leaf { kind: Wait::Other, subject: None, stack: Vec::new() });
        }
        let leaves = poll.is_pending().then(|| mem::take(&mut found.leaves));
        (poll, Reply { request: self, leaves })
    }
}

/// What an inspection has found.
#[derive(Debug)]
pub struct Reply {
    request: Request,
    leaves: Option<Vec<Leaf>>,
}

impl Reply {
    /// Whether no leaf took the waker.
    pub(crate) fn is_empty(&self) -> bool {
        self.leaves.as_ref().is_none_or(Vec::is_empty)
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        _ = self.request.reply.send((self.request.key, self.leaves.take()));
    }
}

struct Log {
    unwind: Unwind,
    root: usize,
    /// A future may lend its waker to other threads during its poll.
    found: Mutex<Findings>,
}

#[derive(Default)]
struct Findings {
    leaves: Vec<Leaf>,
    waits: Waits,
    has_yielded: bool,
}

impl Findings {
    /// A primitive notes the kind of its wait after it has taken the waker, and before the next does.
    fn close_leaf(&mut self) {
        let noted = poll_state::take_waits();
        self.waits = self.waits.union(noted);
        if let Some((leaf, kind)) = self.leaves.last_mut().zip(noted.iter().next()) {
            leaf.kind = kind;
        }
    }
}

/// What an inspection's waker points at.
struct Inspection<'a> {
    waker: &'a Waker,
    log: &'a Log,
}

/// The waker is only ever lent, so nothing consumes it.
static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, |_| (), wake_by_ref, |_| ());

impl Inspection<'_> {
    fn lend<R>(&self, poll: impl FnOnce(&Waker) -> R) -> R {
        // SAFETY: `poll` can keep no reference to the waker, and its clones are not of this kind. All
        // that the functions use of `self` is `Sync`.
        poll(&ManuallyDrop::new(unsafe { Waker::new(ptr::from_ref(self).cast(), &VTABLE) }))
    }

    #[inline(always)]
    fn of(waker: &Waker) -> Option<&Inspection<'_>> {
        // SAFETY: only `lend` makes a waker with this vtable, from a reference that outlives it.
        ptr::eq(waker.vtable(), &VTABLE).then(|| unsafe { &*waker.data().cast() })
    }

    #[cold]
    fn record(&self, subject: Option<Subject>) {
        let stack = (self.log.unwind)(self.log.root);
        let mut found = lock(&self.log.found);
        found.close_leaf();
        found.leaves.push(Leaf { kind: Wait::Other, subject, stack });
    }
}

unsafe fn clone(data: *const ()) -> RawWaker {
    // SAFETY: as in `Inspection::of`.
    let inspection = unsafe { &*data.cast::<Inspection<'_>>() };
    inspection.record(None);
    let own = ManuallyDrop::new(inspection.waker.clone());
    RawWaker::new(own.data(), own.vtable())
}

unsafe fn wake_by_ref(data: *const ()) {
    // SAFETY: as in `Inspection::of`.
    let inspection = unsafe { &*data.cast::<Inspection<'_>>() };
    lock(&inspection.log.found).has_yielded = true;
    inspection.waker.wake_by_ref();
}

/// The future's own waker, if `waker` is an inspection's. A clone of that records nothing.
#[inline(always)]
pub fn own_waker(waker: &Waker) -> Option<&Waker> {
    Inspection::of(waker).map(|inspection| inspection.waker)
}

/// For a leaf that can say what it waits for. If `waker` is an inspection's, it records the leaf and
/// returns the future's own. Otherwise it returns `waker`.
#[inline(always)]
pub fn record(waker: &Waker, subject: impl FnOnce() -> Option<Subject>) -> &Waker {
    let Some(inspection) = Inspection::of(waker) else { return waker };
    inspection.record(subject());
    inspection.waker
}

/// For a future that was given `outer`, and polls another with a waker of its own making. It calls
/// `poll` with `inner`, or in an inspection with a waker that stands for `inner`.
#[inline(always)]
pub fn relay<R>(outer: &Waker, inner: &Waker, poll: impl FnOnce(&Waker) -> R) -> R {
    match Inspection::of(outer) {
        None => poll(inner),
        Some(&Inspection { log, .. }) => Inspection { waker: inner, log }.lend(poll),
    }
}

/// The requests for tasks that are marked to be inspected at their next run.
pub(crate) fn requests() -> MutexGuard<'static, HashMap<Id, Request>> {
    static REQUESTS: PerProcess<Mutex<HashMap<Id, Request>>> = PerProcess::new();
    lock(REQUESTS.get_or_init(Mutex::default))
}

/// The request for a task, if it still stands.
pub(crate) fn take_request(task: Id) -> Option<Request> {
    let mut requests = requests();
    let request = requests.remove(&task);
    if requests.is_empty() {
        requests.shrink_to_fit();
    }
    request
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
