//! What reports call a spawn site.

#![forbid(unsafe_code)]

use std::cell::OnceCell;
use std::fmt;

use rt_task::SpawnSite;

use super::frame::place_of_site;
use super::unwinder::Symbols;

/// Gives spawn sites as text. It keeps the program's symbols loaded from the first that needs them.
#[derive(Default)]
pub struct SiteNames(OnceCell<Symbols>);

impl SiteNames {
    /// `file:line` for a line of Rust. For a function it is `name (file:line)`, or without debug info
    /// the name, or without symbols the address.
    pub fn of(&self, site: SpawnSite) -> String {
        let Some(address) = site.function() else { return place_of_site(site.location()) };
        // It is looked up as a return address is, one byte back. The last frame is not an inlined one.
        match self.0.get_or_init(Symbols::load).resolve(address + 1).pop() {
            Some(frame) if frame.line.is_some() && frame.is_users() => {
                format!("{} ({})", frame.function, frame.place())
            }
            Some(frame) => frame.function,
            None => format!("function at {:#x}", address & !1),
        }
    }
}

impl fmt::Debug for SiteNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SiteNames").finish_non_exhaustive()
    }
}
