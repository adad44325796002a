//! Every actor ends.

use std::sync::{Arc, Mutex, Weak};

static ACTORS: Mutex<Vec<Weak<str>>> = Mutex::new(Vec::new());

/// Lists an actor until the result is dropped.
pub fn enrol(description: String) -> Arc<str> {
    let entry = description.into();
    ACTORS.lock().unwrap().push(Arc::downgrade(&entry));
    entry
}

pub fn is_empty() -> bool {
    let mut actors = ACTORS.lock().unwrap();
    actors.retain(|actor| actor.strong_count() > 0);
    actors.is_empty()
}

pub fn remaining() -> Vec<Arc<str>> {
    ACTORS.lock().unwrap().iter().filter_map(Weak::upgrade).collect()
}
