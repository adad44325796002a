//! Loom's atomics, and the switch with which `scripts/weaken` weakens one ordering.
//!
//! The script builds a copy of a crate in which each ordering is passed through [`at`]. With
//! `RT_LOOM_WEAKEN="SITE ORDERING"`, that site uses that ordering. With the variable empty, each site
//! is printed when it is first reached.

use std::collections::BTreeSet;
use std::panic;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{LazyLock, Mutex};

pub use loom::sync::atomic::*;

static WEAKENED: LazyLock<Option<(String, Ordering)>> = LazyLock::new(|| {
    // The script only asks whether a model fails, so the first panic ends the run. A model that
    // needs a panic of its own raises it with `resume_unwind`, which skips the hook.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        // Loom ends each of its threads by a panic whose payload is no text.
        if panic.payload().is::<&str>() || panic.payload().is::<String>() {
            std::process::exit(1);
        }
    }));
    let setting = std::env::var("RT_LOOM_WEAKEN").ok()?;
    let (site, name) = setting.split_once(' ')?;
    let mut orderings = [Relaxed, Acquire, Release, AcqRel].into_iter();
    Some((site.to_owned(), orderings.find(|order| format!("{order:?}") == name)?))
});

/// The ordering to use at `site`, where the source has `written`.
pub fn at(site: &'static str, written: Ordering) -> Ordering {
    static REACHED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    match &*WEAKENED {
        Some((weakened, weaker)) if weakened == site => return *weaker,
        None if REACHED.lock().unwrap().insert(site) => eprintln!("\nreached {site}"),
        _ => {}
    }
    written
}

/// A fence that was weakened to `Relaxed` is no fence.
pub fn fence(order: Ordering) {
    if order != Relaxed {
        loom::sync::atomic::fence(order);
    }
}
