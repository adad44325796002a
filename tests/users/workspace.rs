//! A Cargo workspace outside ours. They all share one build folder, so rt is compiled seldom.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use tempfile::TempDir;

/// The checkout, which is also the facade's folder.
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The usual dependency on the facade.
pub fn facade() -> String {
    format!("rt-async = {{ path = '{ROOT}', features = ['full'] }}")
}

/// A folder for what is worth keeping between runs. Two runs at once take turns.
pub fn kept() -> PathBuf {
    static TURN: LazyLock<File> = LazyLock::new(|| {
        let file = File::create(Path::new(env!("CARGO_TARGET_TMPDIR")).join("users.lock")).unwrap();
        file.lock().unwrap();
        file
    });
    LazyLock::force(&TURN);
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("users")
}

/// Runs a command that must succeed, and returns its standard output and its standard error.
#[track_caller]
pub fn run(command: &mut Command) -> [String; 2] {
    let output = command.env_remove("MAKEFLAGS").output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|s| String::from_utf8(s).unwrap());
    assert!(output.status.success(), "{command:?}\n{stdout}{stderr}");
    [stdout, stderr]
}

pub struct Workspace {
    root: TempDir,
}

impl Workspace {
    /// An empty workspace, whose members can inherit the facade as `inherited`.
    pub fn new() -> Self {
        let workspace = Self { root: TempDir::with_prefix("a user's ").unwrap() };
        workspace.set_tables("");
        // With our lock file, it needs only packages that are downloaded already.
        fs::copy(Path::new(ROOT).join("Cargo.lock"), workspace.path().join("Cargo.lock")).unwrap();
        workspace
    }

    pub fn path(&self) -> &Path {
        self.root.path()
    }

    /// Writes the root manifest, with `tables` at its end.
    pub fn set_tables(&self, tables: &str) {
        let manifest = format!(
            "[workspace]
            members = ['members/*']
            exclude = ['packages']
            resolver = '3'
            dependencies.inherited = {{ package = 'rt-async', path = '{ROOT}' }}
            [profile.dev]
            debug = false
            incremental = false
            {tables}"
        );
        self.write("Cargo.toml", &manifest);
    }

    /// Adds a package with one source file. `dependencies` may go on to other tables. No two tests
    /// may use one `name`, since they share the build folder.
    pub fn member(&self, name: &str, edition: u32, dependencies: &str, file: &str, source: &str) {
        let package = format!("[package]\nname = '{name}'\nedition = '{edition}'");
        let manifest = format!("{package}\n[dependencies]\n{dependencies}");
        self.write(&format!("members/{name}/Cargo.toml"), &manifest);
        self.write(&format!("members/{name}/src/{file}"), source);
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["--quiet", "--color=never"]).args(arguments).current_dir(self.path());
        cargo.env("CARGO_TARGET_DIR", kept().join("target"));
        cargo
    }

    pub fn cargo(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// Runs Cargo, which must succeed without a warning, and returns its standard output.
    #[track_caller]
    pub fn cargo_cleanly(&self, arguments: &[&str]) -> String {
        let [stdout, stderr] = run(&mut self.command(arguments));
        assert!(stderr.is_empty(), "{arguments:?}\n{stdout}{stderr}");
        stdout
    }
}
