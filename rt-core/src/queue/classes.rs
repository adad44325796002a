//! A set of queues for each [`Class`] of task. Only the default class has any until another is used.

#![forbid(unsafe_code)]

use std::ops::{Deref, Index};

use rt_task::loom::OnceLock;
use rt_task::{Class, Priority, Task};

use super::{Owner, RunQueues};

/// A `T` for each class but the default.
pub(crate) struct Others<T>([T; Class::ALL.len() - 1]);

impl<T> Others<T> {
    pub(crate) fn new(mut make: impl FnMut(Class) -> T) -> Self {
        let class = |at| Class::ALL[at + usize::from(at >= Class::DEFAULT.index())];
        Self(std::array::from_fn(|at| make(class(at))))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }
}

impl<T> Index<Class> for Others<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, class: Class) -> &T {
        debug_assert_ne!(class, Class::DEFAULT);
        &self.0[class.index() - usize::from(class.index() > Class::DEFAULT.index())]
    }
}

/// Where a thread gets each class's queues. It asks once for each, and for the default's first.
pub(crate) trait Store {
    type Queues: Deref<Target = RunQueues>;

    fn open(&self, class: Class) -> Self::Queues;

    /// Whether an earlier owner has opened another class than the default.
    fn is_mixed(&self) -> bool;
}

/// The store of queues that no other thread will see.
pub(crate) struct Private;

impl Store for Private {
    type Queues = Box<RunQueues>;

    fn open(&self, _: Class) -> Box<RunQueues> {
        Box::new(RunQueues::new(false))
    }

    fn is_mixed(&self) -> bool {
        false
    }
}

/// A worker's queues. A thread owns those of other classes only while it owns the default's.
pub(crate) struct ClassQueues {
    default: RunQueues,
    others: OnceLock<Box<Others<RunQueues>>>,
}

impl<'a> Store for &'a ClassQueues {
    type Queues = &'a RunQueues;

    #[inline]
    fn open(&self, class: Class) -> &'a RunQueues {
        if class == Class::DEFAULT {
            return &self.default;
        }
        let make = |class: Class| RunQueues::new(self.default.stealable && !class.is_pinned());
        &self.others.get_or_init(|| Box::new(Others::new(make)))[class]
    }

    #[inline]
    fn is_mixed(&self) -> bool {
        self.others.get().is_some()
    }
}

impl ClassQueues {
    #[inline(always)]
    pub(crate) fn new(has_siblings: bool) -> Self {
        Self { default: RunQueues::new(has_siblings), others: OnceLock::default() }
    }

    #[inline]
    pub(crate) fn get(&self, class: Class) -> Option<&RunQueues> {
        if class == Class::DEFAULT { Some(&self.default) } else { Some(&self.others.get()?[class]) }
    }

    #[inline]
    pub(crate) fn backlog_of(&self, class: Class) -> usize {
        self.get(class).map_or(0, RunQueues::backlog)
    }

    /// The highest priority among the tasks that are not pinned, if there are any.
    #[inline]
    pub(crate) fn top_movable(&self) -> Option<Priority> {
        Priority::ALL.into_iter().find(|&priority| self.backlog_of(Class::new(priority, false)) > 0)
    }

    /// Whether some thread was their owner a moment ago.
    pub(crate) fn is_owned(&self) -> bool {
        self.default.is_owned()
    }

    /// Takes every task that can be taken now, for shutdown. If the queues have no owner, that includes
    /// the pinned tasks, and those that `undelivered` gives.
    pub(crate) fn drain(&self, undelivered: impl FnOnce() -> Vec<Task>) -> Vec<Task> {
        let owner = Owner::claim(&self.default);
        let others = self.others.get().into_iter().flat_map(|others| others.iter());
        match &owner {
            Some(owner) => {
                let others = others.flat_map(RunQueues::drain);
                owner.take_all().into_iter().chain(others).chain(undelivered()).collect()
            }
            None => others.chain([&self.default]).flat_map(RunQueues::steal_all).collect(),
        }
    }
}
