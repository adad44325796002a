//! Labels: short texts, such as routes, that say what a task is doing now.
//!
//! A task has two bytes for its label, so each text is stored once, for good, under a number. Each
//! thread remembers the numbers that it has looked up, and so writes no shared memory for a known text.

#![forbid(unsafe_code)]

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU16;
use std::sync::{LazyLock, OnceLock, PoisonError, RwLock};

/// What a task is doing, as it said through `set_label`.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub struct Label(pub(crate) NonZeroU16);

static TABLE: LazyLock<RwLock<Table>> = LazyLock::new(RwLock::default);
/// Every label, once there is room for no more. A program that makes up texts without end reads this,
/// and takes no lock.
static FULL: OnceLock<Labels> = OnceLock::new();

/// Not a hash map, which points into the middle of its memory, so that valgrind calls it lost at exit.
type Labels = BTreeMap<&'static str, Label>;

#[derive(Default)]
struct Table {
    texts: Vec<&'static str>,
    labels: Labels,
}

impl Label {
    /// How many different labels a process keeps. Later ones are all [`OVERFLOW`](Self::OVERFLOW).
    pub const MAX_COUNT: usize = 10_000;
    /// How many bytes of a label are kept.
    pub const MAX_LEN: usize = 200;
    /// It reads `(too many labels)`, and has the highest number.
    pub const OVERFLOW: Self = Self(NonZeroU16::MIN.saturating_add(Self::MAX_COUNT as u16));

    /// The label that has this text, or `None` for an empty one.
    pub fn new(text: &str) -> Option<Self> {
        thread_local! {
            static KNOWN: RefCell<Labels> = const { RefCell::new(Labels::new()) };
        }
        let text = (1..=text.len().min(Self::MAX_LEN)).rev().find_map(|end| text.get(..end))?;
        if let Some(all) = FULL.get() {
            return Some(all.get(text).copied().unwrap_or(Self::OVERFLOW));
        }
        let known = KNOWN.try_with(|known| known.borrow().get(text).copied());
        known.ok().flatten().or_else(|| {
            let label = Self::intern(text);
            _ = KNOWN.try_with(|known| known.borrow_mut().insert(label.text(), label));
            Some(label)
        })
    }

    #[cold]
    fn intern(text: &str) -> Self {
        let mut table = TABLE.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(&label) = table.labels.get(text) {
            return label;
        } else if table.texts.len() == Self::MAX_COUNT {
            FULL.get_or_init(|| table.labels.clone());
            return Self::OVERFLOW;
        }
        let text = &*String::leak(text.into());
        let label = Self(NonZeroU16::MIN.saturating_add(table.texts.len() as u16));
        table.texts.push(text);
        table.labels.insert(text, label);
        label
    }

    /// Its text.
    pub fn text(self) -> &'static str {
        let table = TABLE.read().unwrap_or_else(PoisonError::into_inner);
        table.texts.get(usize::from(self.0.get()) - 1).unwrap_or(&"(too many labels)")
    }

    /// Its number, which counts from 1.
    #[inline]
    pub const fn number(self) -> u16 {
        self.0.get()
    }
}

impl fmt::Debug for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}
