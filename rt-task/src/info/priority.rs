//! How urgent a task is.

#![forbid(unsafe_code)]

use std::fmt;

/// How much of the runtime a task gets while others want it too.
///
/// Tasks that compete with ones of a higher priority get about a sixteenth of the time, however many
/// there are of either. With no such competition they get all of it. A task has the
/// [priority](crate::priority()) of whatever spawned it, unless it is given another.
///
/// Blocking jobs that wait for a thread share starts in the same way, and not time.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Priority {
    /// For computing and upkeep, which should not delay requests.
    Low,
    /// What a program has unless it asks.
    #[default]
    Normal,
    /// For what must stay quick while the rest is overloaded.
    High,
}

impl Priority {
    /// Every priority, the highest first.
    pub const ALL: [Self; 3] = [Self::High, Self::Normal, Self::Low];
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["low", "normal", "high"][*self as usize])
    }
}

/// The tasks that a scheduler may queue together: those of one priority that are all
/// [pinned](crate::Roster::pin_current), or none of which is.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Class(pub(crate) u8);

impl Class {
    /// That of every task in a program that neither sets a priority nor pins a task.
    pub const DEFAULT: Self = Self::new(Priority::Normal, false);

    /// Every class, the highest priority first.
    pub const ALL: [Self; 6] = [Self(0), Self(1), Self(2), Self(3), Self(4), Self(5)];

    /// The class of such tasks.
    #[inline(always)]
    pub const fn new(priority: Priority, is_pinned: bool) -> Self {
        Self((Priority::High as u8 - priority as u8) << 1 | is_pinned as u8)
    }

    /// Its place in [`ALL`](Self::ALL).
    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Its tasks' priority.
    #[inline(always)]
    pub const fn priority(self) -> Priority {
        // With eight entries, the lookup needs no check of its bounds.
        use Priority::{High, Low, Normal};
        const BY_CLASS: &[Priority; 8] = &[High, High, Normal, Normal, Low, Low, Low, Low];
        BY_CLASS[self.0 as usize % 8]
    }

    /// Whether its tasks are pinned.
    #[inline(always)]
    pub const fn is_pinned(self) -> bool {
        self.0 & 1 != 0
    }

    /// The class of the same priority whose tasks are pinned, or are not.
    #[inline(always)]
    pub const fn with_pinned(self, is_pinned: bool) -> Self {
        Self(self.0 & !1 | is_pinned as u8)
    }
}
