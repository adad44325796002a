//! Children on Windows.

mod exit;

use std::process::{Child, Command};

pub(crate) use self::exit::{Watch, wait};

/// A command needs nothing added to give its children a clean start.
#[derive(Debug, Default)]
pub(crate) struct Preparation {}

impl Preparation {
    pub(crate) fn before_spawn(&mut self, _: &mut Command) {}
}

/// Lets go of a child that may still be running. Closing its handle is enough: there are no zombies.
pub(crate) fn abandon(child: Child) {
    drop(child);
}
