//! Labels: short texts, such as routes, that say what a task is doing now.
//!
//! A task has two bytes for its label, so each text is stored once, for good, under a number. Each
//! thread remembers the numbers that it has looked up, and so writes no shared memory for a known text.

#![forbid(unsafe_code)]

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::num::NonZeroU16;
use std::sync::{LazyLock, PoisonError, RwLock};

use crate::frame;

/// What a task is doing, as it said through `set_label`.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub struct Label(pub(crate) NonZeroU16);

static TABLE: LazyLock<RwLock<Table>> = LazyLock::new(RwLock::default);

#[derive(Default)]
struct Table {
    texts: Vec<&'static str>,
    labels: HashMap<&'static str, Label>,
}

impl Label {
    /// How many different labels a process keeps. Later ones all read `(too many labels)`.
    pub const MAX_COUNT: usize = 10_000;
    /// How many bytes of a label are kept.
    pub const MAX_LEN: usize = 200;
    const OVERFLOW: Self = Self(NonZeroU16::MAX);

    /// The label that has this text, or `None` for an empty one.
    pub fn new(text: &str) -> Option<Self> {
        thread_local! {
            static KNOWN: RefCell<HashMap<&'static str, Label>> = RefCell::default();
        }
        let text =
            Some(&text[..text.floor_char_boundary(Self::MAX_LEN)]).filter(|it| !it.is_empty())?;
        let known = KNOWN.try_with(|known| known.borrow().get(text).copied());
        known.ok().flatten().or_else(|| {
            let label = Self::intern(text);
            _ = KNOWN.try_with(|known| known.borrow_mut().insert(label.text(), label));
            Some(label)
        })
    }

    fn intern(text: &str) -> Self {
        let find = |table: &Table| {
            let is_full = table.texts.len() == Self::MAX_COUNT;
            table.labels.get(text).copied().or(is_full.then_some(Self::OVERFLOW))
        };
        let found = find(&TABLE.read().unwrap_or_else(PoisonError::into_inner));
        found.unwrap_or_else(|| {
            let mut table = TABLE.write().unwrap_or_else(PoisonError::into_inner);
            find(&table).unwrap_or_else(|| {
                let text = &*String::leak(text.into());
                let label = Self(NonZeroU16::MIN.saturating_add(table.texts.len() as u16));
                table.texts.push(text);
                table.labels.insert(text, label);
                label
            })
        })
    }

    /// Its text.
    pub fn text(self) -> &'static str {
        let table = TABLE.read().unwrap_or_else(PoisonError::into_inner);
        table.texts.get(usize::from(self.0.get()) - 1).unwrap_or(&"(too many labels)")
    }

    /// Gives `label` to the task that is being polled, if there is one.
    #[inline]
    pub fn set_current(label: Option<Self>) {
        frame::polled_task().inspect(|task| task.header().set_label(label));
    }
}

impl fmt::Debug for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}
