//! What a program observes, for comparison with the same program on Tokio.

use std::collections::BTreeMap;
use std::fmt::{Arguments, Write};
use std::sync::{Mutex, OnceLock};

/// By observer, since only the order of each one's own notes is determined.
static NOTES: OnceLock<Mutex<BTreeMap<String, String>>> = OnceLock::new();

pub fn enable() {
    NOTES.get_or_init(Mutex::default);
}

pub fn note(observer: &str, what: Arguments) {
    if let Some(notes) = NOTES.get() {
        let mut notes = notes.lock().unwrap();
        writeln!(notes.entry(observer.into()).or_default(), "  {observer}: {what}").unwrap();
    }
}

/// Shows how far a failing program got, if its notes are kept.
pub fn print_last_notes() {
    if let Some(Ok(notes)) = NOTES.get().map(Mutex::try_lock) {
        let lines: Vec<_> = notes.values().flat_map(|notes| notes.lines()).collect();
        lines[lines.len().saturating_sub(12)..].iter().for_each(|line| eprintln!("{line}"));
    }
}

pub fn take() -> String {
    let mut notes = NOTES.get().expect("it is enabled").lock().unwrap();
    std::mem::take(&mut *notes).into_values().collect()
}
