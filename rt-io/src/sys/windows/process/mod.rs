//! Children on Windows.

mod exit;

use std::process::{Child, Command};

pub(crate) use self::exit::{ExitWatch, wait};

/// Windows needs none: a child has no signal mask to inherit.
#[derive(Debug, Default)]
pub(crate) struct SpawnHooks {}

impl SpawnHooks {
    pub(crate) fn before_spawn(&mut self, _: &mut Command) {}
}

/// Lets go of a child that may still be running. Closing its handle is enough: there are no zombies.
pub(crate) fn abandon(child: Child) {
    drop(child);
}
