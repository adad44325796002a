//! The scheduler's constants. They follow from three costs: a [`SLICE`], a [`WAKE_UP`] and a
//! [`MOVE`].

pub(crate) use rt_task::clock::{Nanos, SLICE};
pub(crate) use rt_task::park::WAKE_UP;

/// The cache misses of one spawn, poll or channel operation whose other side is on another core. A
/// poll that takes no longer than this for each of its operations is *tiny*: it is not worth moving.
pub(crate) const MOVE: Nanos = 400;

// Which task runs next.

/// How often a busy worker looks at timers and sockets. It trades their latency against a system
/// call, which is a two-hundredth of this.
pub(crate) const LOOK: Nanos = SLICE / 5;

/// How many tiny polls go between two readings of the clock, each of which costs as much as a
/// yield. If those polls turn out long, events wait for this many.
pub(crate) const STRIDE: u8 = 4;

/// A round of the lanes. Bulk work and yielders get a slice each, which is just over a fifth, and
/// events get the rest.
pub(crate) const ROUND: Nanos = SLICE * 9 / 2;

/// How long a burst of events may run before other work has a turn.
pub(crate) const BURST: Nanos = 10 * SLICE;

/// How many times as long a class runs as one of a lower priority that competes with it.
pub(crate) const OUTRANKED: Nanos = 15;

/// How many of a long queue a yield waits for, and how many tasks a worker takes from other threads
/// at once.
pub(crate) const LONG_QUEUE: usize = 64;

/// How many ready tasks a worker keeps in one line. It bounds what a later task waits for behind a
/// batch, and larger batches lose their order.
pub(crate) const READY_LIMIT: usize = 4 * LONG_QUEUE;

/// How many tasks in a row may run straight after the task that woke or spawned them. It trades
/// their warm caches against fairness.
pub(crate) const LIFO_STREAK: u8 = 8;

/// How long a worker that has caught up with a stream of injected tasks lets the next ones gather.
/// Each visit costs the injector cache misses, so this trades their latency against its speed.
pub(crate) const GATHER: Nanos = 5 * MOVE;

// When a worker wakes.

/// A task that would wait this long is worth waking a worker for.
pub(crate) const WORTH_A_WAKE_UP: Nanos = 2 * WAKE_UP;

/// How many pinned tasks a worker keeps before it sends new ones to siblings that have fewer. It trades
/// cheap messages within a small group against the group's use of more than one core.
pub(crate) const PINNED_GROUP: usize = 3;

/// How often a worker with a lasting backlog of tiny tasks offers half of it. It bounds what offers
/// cost when the tasks only gather on one worker again.
pub(crate) const OFFER_PERIOD: Nanos = 100 * WAKE_UP;

/// A worker that has not checked in for this long is stuck. With the rescuer's wake-up, it is how
/// long work waits behind it. A busy worker moves a kernel timer nearly this often.
pub(crate) const STUCK: Nanos = 2 * SLICE;

/// The same, for a worker that has just woken for work that it knows to be quick. A timer that is
/// due before the kernel's next tick has to be set in the hardware, and in a virtual machine that
/// costs more than the wake-up did.
pub(crate) const STUCK_ON_WAKING: Nanos = 4_000_000;

/// How long the workers pay that cost all the same, once a poll that should have been quick was not.
pub(crate) const WARY: Nanos = 1_000_000_000;
