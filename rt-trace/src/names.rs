//! Whether reports go by tasks' names, and not by their spawn sites.

#![forbid(unsafe_code)]

use std::panic::Location;
use std::sync::OnceLock;

static TITLE_OF: OnceLock<fn(&Location<'_>) -> &'static str> = OnceLock::new();

/// From now on, in this process, tasks of one name have a profile row of their own, and a timeline's
/// slices take their task's name. Other tasks go by their [function](rt_task::SiteGuard), or else by the
/// title that `title_of` gives their line. Only the first call counts.
///
/// It is for a binding to another language, all of whose tasks come from the same few lines of Rust.
/// A profile has rows for about 256 names, and counts tasks of any other as if they had none.
pub fn group_by_name(title_of: fn(&Location<'_>) -> &'static str) {
    TITLE_OF.get_or_init(|| title_of);
}

pub(crate) fn is_grouping() -> bool {
    TITLE_OF.get().is_some()
}

/// What stands for `site` while grouping.
pub(crate) fn title(site: &Location<'_>) -> Option<&'static str> {
    TITLE_OF.get().map(|title_of| title_of(site))
}
