//! A Cargo workspace outside ours, in the build folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// The facade's folder.
pub const FACADE: &str = env!("CARGO_MANIFEST_DIR");

pub struct Workspace {
    root: PathBuf,
}

impl Workspace {
    /// An empty workspace, whose members can inherit the facade as `inherited`.
    pub fn new(name: &str) -> Self {
        let workspace = Self { root: scratch().join(name) };
        if workspace.root.exists() {
            fs::remove_dir_all(&workspace.root).unwrap();
        }
        let manifest = format!(
            "[workspace]
            members = ['members/*']
            resolver = '3'
            dependencies.inherited = {{ package = 'rt-async', path = '{FACADE}' }}
            [profile.dev]
            debug = false
            incremental = false"
        );
        workspace.write("Cargo.toml", &manifest);
        // With our lock file, it needs only packages that are downloaded already.
        fs::copy(Path::new(FACADE).join("Cargo.lock"), workspace.root.join("Cargo.lock")).unwrap();
        workspace
    }

    /// Adds a package with one source file. `dependencies` may go on to other tables.
    pub fn member(&self, name: &str, edition: u32, dependencies: &str, file: &str, source: &str) {
        let package = format!("[package]\nname = '{name}'\nedition = '{edition}'");
        let manifest = format!("{package}\n[dependencies]\n{dependencies}");
        self.write(&format!("members/{name}/Cargo.toml"), &manifest);
        self.write(&format!("members/{name}/src/{file}"), source);
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn cargo(&self, arguments: &[&str]) -> Output {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["--offline", "--quiet", "--color=never"]).args(arguments);
        cargo.env("CARGO_TARGET_DIR", scratch().join("target"));
        cargo.current_dir(&self.root).output().unwrap()
    }

    /// Runs Cargo, which must succeed without a warning, and returns its standard output.
    pub fn cargo_cleanly(&self, arguments: &[&str]) -> String {
        let output = self.cargo(arguments);
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|s| String::from_utf8(s).unwrap());
        assert!(output.status.success() && stderr.is_empty(), "{arguments:?}\n{stdout}{stderr}");
        stdout
    }
}

fn scratch() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("users")
}
