//! What a task can ask of a descriptor, and what a poller can say of it.

#![forbid(unsafe_code)]

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

/// The kinds of readiness that a task waits for. It is never empty; combine kinds with `|`.
#[derive(Clone, Copy, Eq, PartialEq)]
pub struct Interest(Ready);

impl Interest {
    /// There is something to read, or nothing more will come.
    pub const READABLE: Self = Self(Ready::READABLE);
    /// There is room to write, or nothing more can be written.
    pub const WRITABLE: Self = Self(Ready::WRITABLE);
    /// The descriptor has an error to report.
    pub const ERROR: Self = Self(Ready::ERROR);
    /// There is urgent data or another exceptional condition. Only Linux reports it.
    pub const PRIORITY: Self = Self(Ready::PRIORITY);
    /// A POSIX asynchronous operation has ended. That is reported as readable.
    #[cfg(target_os = "freebsd")]
    pub const AIO: Self = Self::READABLE;
    /// A list of them, from `lio_listio`, has ended. That is reported as readable.
    #[cfg(target_os = "freebsd")]
    pub const LIO: Self = Self::READABLE;

    /// Whether it includes [`READABLE`](Self::READABLE).
    pub const fn is_readable(self) -> bool {
        self.0.meets(Ready::READABLE)
    }

    /// Whether it includes [`WRITABLE`](Self::WRITABLE).
    pub const fn is_writable(self) -> bool {
        self.0.meets(Ready::WRITABLE)
    }

    /// Whether it includes [`ERROR`](Self::ERROR).
    pub const fn is_error(self) -> bool {
        self.0.meets(Ready::ERROR)
    }

    /// Whether it includes [`PRIORITY`](Self::PRIORITY).
    pub const fn is_priority(self) -> bool {
        self.0.meets(Ready::PRIORITY)
    }

    /// Both interests: `|` for constants.
    #[must_use = "this returns the sum, and changes neither"]
    pub const fn add(self, other: Self) -> Self {
        Self(Ready(self.0.0 | other.0.0))
    }

    /// What is left without `other`, if anything is.
    #[must_use = "this returns what is left, and changes neither"]
    pub fn remove(self, other: Self) -> Option<Self> {
        Some(self.0 - other.0).filter(|left| !left.is_empty()).map(Self)
    }

    /// The states that end a wait for this interest.
    #[inline]
    pub(crate) fn satisfied_by(self) -> Ready {
        let mut ready = self.0;
        if self.is_readable() || self.is_priority() {
            ready |= Ready::READ_CLOSED;
        }
        if self.is_writable() {
            ready |= Ready::WRITE_CLOSED;
        }
        ready
    }
}

impl BitOr for Interest {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        self.add(other)
    }
}

impl BitOrAssign for Interest {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl fmt::Debug for Interest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = [
            (self.is_readable(), "READABLE"),
            (self.is_writable(), "WRITABLE"),
            (self.is_priority(), "PRIORITY"),
            (self.is_error(), "ERROR"),
        ];
        let names: Vec<_> = kinds.iter().filter(|kind| kind.0).map(|kind| kind.1).collect();
        f.write_str(&names.join(" | "))
    }
}

/// A set of states that a descriptor has been reported in. A report may be out of date: the
/// operation that follows can still give `WouldBlock`.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub struct Ready(pub(super) u8);

impl Ready {
    /// No state.
    pub const EMPTY: Self = Self(0);
    /// A read would not block.
    pub const READABLE: Self = Self(1);
    /// A write would not block.
    pub const WRITABLE: Self = Self(1 << 1);
    /// Nothing more will arrive, though some may be left to read.
    pub const READ_CLOSED: Self = Self(1 << 2);
    /// Nothing more can be written.
    pub const WRITE_CLOSED: Self = Self(1 << 3);
    /// There is urgent data or another exceptional condition.
    pub const PRIORITY: Self = Self(1 << 4);
    /// There is an error to report.
    pub const ERROR: Self = Self(1 << 5);
    /// Every state.
    pub const ALL: Self = Self((1 << 6) - 1);
    pub(crate) const HANG_UPS: Self = Self(Self::READ_CLOSED.0 | Self::WRITE_CLOSED.0);

    #[inline]
    const fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether it holds no state.
    #[inline]
    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    /// Whether a read would not block, which includes a closed read side.
    #[inline]
    pub fn is_readable(self) -> bool {
        self.meets(Self::READABLE | Self::READ_CLOSED)
    }

    /// Whether a write would not block, which includes a closed write side.
    #[inline]
    pub fn is_writable(self) -> bool {
        self.meets(Self::WRITABLE | Self::WRITE_CLOSED)
    }

    /// Whether it includes [`READ_CLOSED`](Self::READ_CLOSED).
    #[inline]
    pub fn is_read_closed(self) -> bool {
        self.meets(Self::READ_CLOSED)
    }

    /// Whether it includes [`WRITE_CLOSED`](Self::WRITE_CLOSED).
    #[inline]
    pub fn is_write_closed(self) -> bool {
        self.meets(Self::WRITE_CLOSED)
    }

    /// Whether it includes [`PRIORITY`](Self::PRIORITY).
    #[inline]
    pub fn is_priority(self) -> bool {
        self.meets(Self::PRIORITY)
    }

    /// Whether it includes [`ERROR`](Self::ERROR).
    #[inline]
    pub fn is_error(self) -> bool {
        self.meets(Self::ERROR)
    }
}

impl BitAnd for Ready {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Ready {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Ready {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl Sub for Ready {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Debug for Ready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ready")
            .field("is_readable", &self.is_readable())
            .field("is_writable", &self.is_writable())
            .field("is_read_closed", &self.is_read_closed())
            .field("is_write_closed", &self.is_write_closed())
            .field("is_error", &self.is_error())
            .field("is_priority", &self.is_priority())
            .finish()
    }
}
