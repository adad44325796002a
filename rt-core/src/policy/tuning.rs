//! The scheduler's constants. Most follow from three times: a [`SLICE`], which is how long one kind
//! of work runs before another gets a turn (100 µs); a [`WAKE_UP`], which is what it costs to wake
//! a thread (10 µs); and a [`MOVE`].

pub(crate) use rt_task::clock::{Nanos, SLICE};
pub(crate) use rt_task::park::WAKE_UP;

/// The cache misses of one spawn, poll or channel operation whose other side is on another core. A
/// poll that takes no longer than this for each of its operations is *tiny*: it is not worth moving.
pub(crate) const MOVE: Nanos = 400;

// Which task runs next.

/// How often a busy worker makes a *look*: a pause between polls in which it checks timers and
/// sockets. It trades their latency against the cost of a system call.
pub(crate) const LOOK: Nanos = SLICE / 5;

/// How many tiny polls go between two readings of the clock, each of which costs as much as a
/// yield. If those polls turn out long, events wait for this many.
pub(crate) const STRIDE: u8 = 4;

/// One round of the deficit round robin among lanes. Bulk work and yielders get a slice each, which
/// is just over a fifth, and events get the rest.
pub(crate) const ROUND: Nanos = SLICE * 9 / 2;

/// The most credit that a lane or a class can save up, and so how long a burst of events may run
/// before other work has a turn.
pub(crate) const BURST: Nanos = 10 * SLICE;

/// How many times as long a class runs as one of a lower priority that competes with it.
pub(crate) const OUTRANKED: Nanos = 15;

/// How many of a long queue a yield waits for, and how many tasks a worker takes from other threads
/// at once.
pub(crate) const LONG_QUEUE: usize = 64;

/// The most tasks in `Lane::Ready` on `multi_thread`. More go to `Lane::Overflow` and lose their
/// order, so that a later task does not wait behind the whole of a large batch.
pub(crate) const READY_LIMIT: usize = 4 * LONG_QUEUE;

/// How many tasks in a row may run straight after the task that woke or spawned them. It trades
/// their warm caches against fairness.
pub(crate) const LIFO_STREAK: u8 = 8;

/// When another thread spawns a stream of tasks and a worker keeps up, how long it waits before it
/// takes the next batch. Each take costs the spawner cache misses, so this trades the tasks'
/// latency against the spawner's speed.
pub(crate) const GATHER: Nanos = 5 * MOVE;

// When a worker wakes.

/// A task that would wait this long is worth waking a worker for.
pub(crate) const WORTH_A_WAKE_UP: Nanos = 2 * WAKE_UP;

/// How many pinned tasks a worker keeps before it sends new ones to siblings that have fewer. It trades
/// cheap messages within a small group against the group's use of more than one core.
pub(crate) const PINNED_GROUP: usize = 3;

/// How often a worker whose tiny tasks never run out lets a sibling steal half of them. It bounds
/// the cost when the stolen tasks wake one another back onto one worker.
pub(crate) const OFFER_PERIOD: Nanos = 100 * WAKE_UP;

/// A worker that has not checked in with the watchdog for this long is stuck. This, and the time to
/// wake a sibling, is how long work waits behind it. A busy worker pushes a kernel timer back
/// nearly this often.
pub(crate) const STUCK: Nanos = 2 * SLICE;

/// The same limit, for a worker that has just woken to run polls that it predicts to be quick. It
/// is longer because a timer that is due before the kernel's next tick has to be set in the
/// hardware, which in a virtual machine costs more than the wake-up did.
pub(crate) const STUCK_ON_WAKING: Nanos = 4_000_000;

/// Once a poll that was predicted to be quick has been slow, the workers are *wary* for this long:
/// they use [`STUCK`] even just after waking.
pub(crate) const WARY: Nanos = 1_000_000_000;
