//! A span for each task, which is entered for each poll, and an event for each use of its waker.
//!
//! The names of the spans, targets and fields are console-subscriber's protocol. A subscriber is user
//! code, so its panics are contained.

use std::any::type_name;
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::panic::Location;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tracing::level_filters::{LevelFilter, STATIC_MAX_LEVEL};
use tracing::span::EnteredSpan;
use tracing::{Level, Span};

use crate::base::contained::contain;
use crate::info::Id;

/// Whether any subscriber may want the spans. If none does, this load is all that they cost.
#[inline]
pub fn is_on() -> bool {
    Level::TRACE <= STATIC_MAX_LEVEL && Level::TRACE <= LevelFilter::current()
}

/// What the callers of a spawn know of its future, and the spawn itself does not.
#[derive(Default)]
struct Hints {
    name: Option<String>,
    /// The size and type of the future or function, before it was wrapped with its name.
    unwrapped: Option<(usize, &'static str)>,
    size_before_boxing: Option<usize>,
}

thread_local! {
    /// It has no destructor, so that a task can be spawned as its thread exits.
    static HINTS: ManuallyDrop<RefCell<Option<Hints>>> = const { ManuallyDrop::new(RefCell::new(None)) };
    static IS_YIELDING: Cell<bool> = const { Cell::new(false) };
}

/// Describes the next task that this thread spawns, if it does so before this is dropped.
#[derive(Debug)]
pub struct Hint(bool);

impl Hint {
    #[inline]
    fn new(give: impl FnOnce(&mut Hints)) -> Self {
        let is_on = is_on();
        if is_on {
            HINTS.with(|hints| give(hints.borrow_mut().get_or_insert_default()));
        }
        Self(is_on)
    }

    /// The future had `size` bytes, and has been boxed for that.
    #[inline]
    pub fn boxed(size: usize) -> Self {
        Self::new(|hints| _ = hints.size_before_boxing.get_or_insert(size))
    }

    /// The future or function is about to be wrapped with its name.
    #[inline]
    pub fn named<F>(name: Option<&str>, _future: &F) -> Self {
        let unwrapped = Some((size_of::<F>(), type_name::<F>()));
        Self::new(|hints| (hints.name, hints.unwrapped) = (name.map(String::from), unwrapped))
    }
}

impl Drop for Hint {
    #[inline]
    fn drop(&mut self) {
        if self.0 {
            HINTS.with(|hints| hints.take());
        }
    }
}

/// Runs `wake`, by which the running task gives way. The console warns of a task that wakes itself,
/// and a yield is no such fault, so the wake is reported once the poll is over.
#[inline]
pub fn as_yield(wake: impl FnOnce()) {
    struct Restore;
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_YIELDING.set(false);
        }
    }
    IS_YIELDING.set(true);
    let _restore = Restore;
    wake();
}

/// A task's span, if a subscriber wanted one when it was spawned.
#[derive(Debug)]
pub struct TaskSpan(OnceLock<Box<Open>>);

#[derive(Debug)]
struct Open {
    /// It is taken when the future is dropped, which the task's wakers and handle may long outlive.
    span: Mutex<Option<Span>>,
    has_yielded: AtomicBool,
}

impl TaskSpan {
    #[inline]
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// The span of the future of a `block_on`, under an id that no task has.
    #[track_caller]
    pub fn of_block_on<F>() -> Self {
        let span = Self::new();
        if is_on() {
            span.open::<F>("block_on", Id::next());
        }
        span
    }

    #[inline]
    #[track_caller]
    pub(crate) fn open<F>(&self, kind: &'static str, id: Id) {
        if is_on() {
            let (function, site) = (type_name::<F>(), Location::caller());
            contain(|| self.open_as(kind, id, size_of::<F>(), function, site));
        }
    }

    fn open_as(&self, kind: &str, id: Id, size: usize, function: &str, site: &Location<'_>) {
        let hints = HINTS.with(|hints| hints.take()).unwrap_or_default();
        let (size, function) = hints.unwrapped.unwrap_or((size, function));
        macro_rules! span {
            ($target:literal, $parent:expr, $($field:tt)*) => {
                tracing::trace_span!(
                    target: $target,
                    parent: $parent,
                    "runtime.spawn",
                    kind = %kind,
                    task.name = %hints.name.as_deref().unwrap_or_default(),
                    task.id = id.as_u64(),
                    $($field)*
                    original_size.bytes = hints.size_before_boxing,
                    size.bytes = size,
                    loc.file = site.file(),
                    loc.line = site.line(),
                    loc.col = site.column(),
                )
            };
        }
        // A parent would stay open, and so seem to run, for as long as its child.
        let span = match kind {
            "blocking" => span!("tokio::task::blocking", None, "fn" = %function,),
            _ => span!("tokio::task", None,),
        };
        if !span.is_disabled() {
            let (span, has_yielded) = (Mutex::new(Some(span)), AtomicBool::new(false));
            self.0.get_or_init(|| Box::new(Open { span, has_yielded }));
        }
    }

    /// For the length of a poll.
    #[inline]
    pub fn enter(&self) -> Option<Inside<'_>> {
        self.0.get().map(|open| open.enter(|span| span.clone()))
    }

    /// For the drop of the future, after which the span is closed.
    #[inline]
    pub fn enter_last(&self) -> Option<Inside<'_>> {
        self.0.get().map(|open| open.enter(Option::take))
    }

    /// Reports a use of the task's waker, which must still be alive.
    #[inline]
    pub(crate) fn note_waker(&self, op: &'static str) {
        match self.0.get() {
            Some(open) if op == WAKE_BY_REF && IS_YIELDING.get() => {
                open.has_yielded.store(true, Relaxed);
            }
            Some(open) => open.report(op),
            None => {}
        }
    }
}

const WAKE_BY_REF: &str = "waker.wake_by_ref";

impl Open {
    #[inline(never)]
    fn enter(&self, get: fn(&mut Option<Span>) -> Option<Span>) -> Inside<'_> {
        let mut inside = Inside { open: self, span: None };
        contain(|| {
            let span = get(&mut self.span.lock());
            inside.span = span.map(Span::entered);
        });
        inside
    }

    #[inline(never)]
    fn report(&self, op: &'static str) {
        let Some(id) = self.span.lock().as_ref().and_then(Span::id) else { return };
        contain(|| tracing::trace!(target: "tokio::task::waker", op, task.id = id.into_u64()));
    }
}

/// Leaves a task's span when it is dropped.
#[derive(Debug)]
pub struct Inside<'a> {
    open: &'a Open,
    span: Option<EnteredSpan>,
}

impl Drop for Inside<'_> {
    fn drop(&mut self) {
        contain(|| drop(self.span.take()));
        if self.open.has_yielded.swap(false, Relaxed) {
            self.open.report(WAKE_BY_REF);
        }
    }
}
