//! [`Command`].

use std::ffi::OsStr;
use std::io::Result;
#[cfg(unix)]
use std::os::unix::process::CommandExt;
#[cfg(windows)]
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Command as StdCommand, ExitStatus, Output, Stdio};

use super::Child;
use crate::runtime::with_runtime;
use crate::sys::process::SpawnHooks;

/// A program to run, and how: [`std::process::Command`] with a child that can be awaited.
///
/// Each argument reaches the program as it is given. No shell is involved.
#[derive(Debug)]
pub struct Command {
    std: StdCommand,
    kill_on_drop: bool,
    hooks: SpawnHooks,
}

macro_rules! settings {
    ($(
        $(#[$doc:meta])*
        $name:ident $(<$($generic:ident: $bound:path),+>)? ($($arg:ident: $type:ty),*);
    )*) => {$(
        $(#[$doc])*
        pub fn $name $(<$($generic: $bound),+>)? (&mut self, $($arg: $type),*) -> &mut Self {
            self.std.$name($($arg),*);
            self
        }
    )*};
}

impl Command {
    /// Runs `program`, which is looked for in `PATH` unless it has a slash. By default the child has
    /// this process's environment, directory and standard streams.
    pub fn new<S: AsRef<OsStr>>(program: S) -> Self {
        StdCommand::new(program).into()
    }

    /// The standard library's command, for its getters.
    pub fn as_std(&self) -> &StdCommand {
        &self.std
    }

    /// The standard library's command, for settings that this type lacks.
    pub fn as_std_mut(&mut self) -> &mut StdCommand {
        &mut self.std
    }

    /// The standard library's command, which has no [`kill_on_drop`](Self::kill_on_drop).
    pub fn into_std(self) -> StdCommand {
        self.std
    }

    settings! {
        /// Adds an argument.
        arg<S: AsRef<OsStr>>(arg: S);
        /// Adds arguments.
        args<I: IntoIterator<Item = S>, S: AsRef<OsStr>>(args: I);
        /// Sets an environment variable.
        env<K: AsRef<OsStr>, V: AsRef<OsStr>>(key: K, val: V);
        /// Sets environment variables.
        envs<I: IntoIterator<Item = (K, V)>, K: AsRef<OsStr>, V: AsRef<OsStr>>(vars: I);
        /// Removes an environment variable, set here or inherited.
        env_remove<K: AsRef<OsStr>>(key: K);
        /// Removes every environment variable, set here or inherited.
        env_clear();
        /// Sets the child's working directory.
        current_dir<P: AsRef<Path>>(dir: P);
        /// Sets where the child's standard input comes from.
        stdin<T: Into<Stdio>>(cfg: T);
        /// Sets where the child's standard output goes.
        stdout<T: Into<Stdio>>(cfg: T);
        /// Sets where the child's standard error goes.
        stderr<T: Into<Stdio>>(cfg: T);
    }

    #[cfg(unix)]
    settings! {
        /// Sets the name that the program sees as its own.
        arg0<S: AsRef<OsStr>>(arg: S);
        /// Sets the child's user.
        uid(id: u32);
        /// Sets the child's group.
        gid(id: u32);
        /// Puts the child in a process group, or with 0 in a new one.
        process_group(pgroup: i32);
    }

    #[cfg(windows)]
    settings! {
        /// Adds text to the command line as it is, with no quoting, as `cmd /c` needs it.
        raw_arg<S: AsRef<OsStr>>(text_to_append_as_is: S);
        /// Sets the flags for `CreateProcess`, to which `CREATE_UNICODE_ENVIRONMENT` is added.
        creation_flags(flags: u32);
    }

    /// Whether dropping the [`Child`], or the future of [`status`](Self::status) or
    /// [`output`](Self::output), kills it. The default is false.
    pub fn kill_on_drop(&mut self, kill_on_drop: bool) -> &mut Self {
        self.kill_on_drop = kill_on_drop;
        self
    }

    /// What [`kill_on_drop`](Self::kill_on_drop) is set to.
    pub fn get_kill_on_drop(&self) -> bool {
        self.kill_on_drop
    }

    /// Runs `f` in the child, just before its program. An error from it is `spawn`'s error. Signals
    /// that it blocks stay blocked.
    ///
    /// # Safety
    /// As [`CommandExt::pre_exec`]: `f` runs after a `fork`, and may do only what is
    /// async-signal-safe.
    #[cfg(unix)]
    pub unsafe fn pre_exec<F>(&mut self, f: F) -> &mut Self
    where
        F: FnMut() -> Result<()> + Send + Sync + 'static,
    {
        self.hooks.unblock_signals(&mut self.std);
        // SAFETY: the caller's promise.
        unsafe { self.std.pre_exec(f) };
        self
    }

    /// Starts the child. It returns once the program is running, or has failed to.
    ///
    /// # Panics
    /// Outside a runtime, before any child is started.
    #[track_caller]
    pub fn spawn(&mut self) -> Result<Child> {
        self.start(StdCommand::spawn)
    }

    /// Like [`spawn`](Self::spawn), with `with` in place of [`std::process::Command::spawn`].
    #[cfg(tokio_unstable)]
    #[track_caller]
    pub fn spawn_with(
        &mut self,
        with: impl FnOnce(&mut StdCommand) -> Result<std::process::Child>,
    ) -> Result<Child> {
        self.start(with)
    }

    #[track_caller]
    fn start(
        &mut self,
        spawn: impl FnOnce(&mut StdCommand) -> Result<std::process::Child>,
    ) -> Result<Child> {
        with_runtime(|_| ());
        self.hooks.before_spawn(&mut self.std);
        Child::new(spawn(&mut self.std)?, self.kill_on_drop)
    }

    /// Starts the child at once, and gives a future of its exit status. Any pipes are closed first.
    ///
    /// Not cancel-safe: dropping the future drops the [`Child`].
    #[track_caller]
    pub fn status(&mut self) -> impl Future<Output = Result<ExitStatus>> + use<> {
        let child = self.spawn().map(|mut child| {
            (child.stdin, child.stdout, child.stderr) = (None, None, None);
            child
        });
        async { child?.wait().await }
    }

    /// Starts the child at once, and gives a future of [all its output](Child::wait_with_output).
    /// Both outputs are piped, whatever they were set to.
    ///
    /// Not cancel-safe: dropping the future drops the [`Child`].
    #[track_caller]
    pub fn output(&mut self) -> impl Future<Output = Result<Output>> + use<> {
        let child = self.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        async { child?.wait_with_output().await }
    }
}

impl From<StdCommand> for Command {
    fn from(std: StdCommand) -> Self {
        Self { std, kill_on_drop: false, hooks: Default::default() }
    }
}
