//! Call stacks: taking them, and showing the part that is the user's.

#[cfg_attr(not(feature = "stacks"), path = "no_unwinder.rs")]
mod unwinder;

mod frame;
mod site_names;
pub(crate) mod sys;

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

pub use self::frame::Frame;
pub(crate) use self::frame::{Origin, place_of_site};
pub use self::site_names::SiteNames;
use self::sys::OsThread;
use self::unwinder::Symbols;

/// A longer stack loses its outer frames.
const MAX_DEPTH: usize = 512;
/// A run of more frames than this from other people's crates is folded.
const MAX_RUN: usize = 2;

/// Where a task waits, or what a thread is running, without the frames of the runtime and of `std`.
///
/// It prints a frame on each line, innermost first, indented by the format's width. Runs of frames from
/// the program's dependencies are folded, except with `{:#}`. Symbols are looked up on first use, which
/// can take a second in a large program. Two stacks are equal if their frames are.
#[derive(Clone)]
pub struct Stack(Arc<Inner>);

struct Inner {
    addresses: Box<[usize]>,
    of: Of,
    resolved: OnceLock<Resolved>,
}

enum Of {
    /// A future, with the name of its type if that means anything to the user.
    Future(Option<&'static str>),
    Thread,
}

struct Resolved {
    frames: Vec<Frame>,
    hash: u64,
    _symbols: Symbols,
}

/// The caller's return addresses, up to the frame that has the stack address `root`.
pub(crate) fn unwind(root: usize) -> Vec<usize> {
    let (mut addresses, mut inner) = (Vec::new(), usize::MAX);
    unwinder::trace(|address, stack_pointer| {
        // A fiber's stack may lie above the root, so it takes a step across it to end the walk.
        let is_past = std::mem::replace(&mut inner, stack_pointer) <= root && root < stack_pointer;
        addresses.extend((!is_past).then_some(address));
        !is_past && addresses.len() < MAX_DEPTH
    });
    addresses
}

impl Stack {
    fn new(addresses: Vec<usize>, of: Of) -> Self {
        Self(Arc::new(Inner { addresses: addresses.into(), of, resolved: OnceLock::new() }))
    }

    /// The await stack that [`unwind`] gave inside a future.
    pub(crate) fn of_future(addresses: Vec<usize>, future_type: Option<&'static str>) -> Self {
        Self::new(addresses, Of::Future(future_type))
    }

    /// What `thread` is running, up to the start of its poll. It interrupts that thread, and waits at most
    /// `patience` for it.
    pub(crate) fn of_thread(thread: OsThread, patience: std::time::Duration) -> Option<Self> {
        let addresses = match thread == OsThread::current() {
            true => unwind(usize::MAX),
            false => cfg!(feature = "stacks").then(|| sys::sample(thread, patience))??,
        };
        Some(Self::new(addresses, Of::Thread))
    }

    /// The frames, innermost first.
    ///
    /// A thread's begin with the call of `std` or of the runtime that it is in. Where an optimised build
    /// has no debug info, functions that were inlined are missing.
    pub fn frames(&self) -> &[Frame] {
        &self.resolved().frames
    }

    /// The innermost frame of the program's own, or else of anybody's.
    pub(crate) fn place(&self) -> Option<&Frame> {
        let frames = self.frames();
        frames.iter().find(|frame| frame.origin == Origin::Program).or(frames.first())
    }

    fn resolved(&self) -> &Resolved {
        self.0.resolved.get_or_init(|| {
            let symbols = Symbols::load();
            let all = self.0.addresses.iter().flat_map(|&address| symbols.resolve(address));
            let frames = match self.0.of {
                Of::Future(future_type) => frame::of_future(all, future_type),
                Of::Thread => frame::of_thread(all),
            };
            let mut hasher = DefaultHasher::new();
            frames.hash(&mut hasher);
            Resolved { frames, hash: hasher.finish(), _symbols: symbols }
        })
    }
}

impl PartialEq for Stack {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.frames() == other.frames()
    }
}

impl Eq for Stack {}

impl Hash for Stack {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.resolved().hash.hash(state);
    }
}

impl fmt::Display for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (indent, folds) = (f.width().unwrap_or(0), !f.alternate());
        let is_library = |frame: &Frame| matches!(frame.origin, Origin::Library(_));
        let mut separator = "";
        let mut line = |text: fmt::Arguments<'_>| {
            write!(f, "{}{:indent$}{text}", std::mem::replace(&mut separator, "\n"), "")
        };
        for run in self.frames().chunk_by(|a, b| is_library(a) && is_library(b)) {
            let shown = if folds && run.len() > MAX_RUN { 1 } else { run.len() };
            run[..shown].iter().try_for_each(|frame| line(format_args!("{frame}")))?;
            let mut crates = Vec::new();
            for frame in &run[shown..] {
                if let Origin::Library(name) = &frame.origin
                    && !crates.contains(&&**name)
                {
                    crates.push(&**name);
                }
            }
            if shown < run.len() {
                line(format_args!("... {} more in {}", run.len() - shown, crates.join(", ")))?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.frames()).finish()
    }
}
