//! A first program runs by each route that the manual gives, with the manual's own lines.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use crate::manual::{FIRST_OUTPUT, first_program, sample};
use crate::workspace::{ROOT, Workspace, kept, run};

/// The URL of a repository of the files as they are now, committed or not. The same files give the
/// same commit, so Cargo builds them once.
static URL: LazyLock<String> = LazyLock::new(|| {
    let repository = kept().join("repository");
    run(Command::new("git").args(["init", "--bare"]).arg(&repository));
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.current_dir(ROOT).env("GIT_DIR", &repository).env("GIT_WORK_TREE", ROOT);
        for role in ["AUTHOR", "COMMITTER"] {
            for (key, value) in [("NAME", "test"), ("EMAIL", ""), ("DATE", "@0 +0000")] {
                git.env(format!("GIT_{role}_{key}"), value);
            }
        }
        run(git.args(arguments))[0].trim().to_owned()
    };
    git(&["add", "--all"]);
    git(&["update-ref", "HEAD", &git(&["commit-tree", "-m", "snapshot", &git(&["write-tree"])])]);
    format!("file://{}", repository.display())
});

#[test]
fn by_path() {
    let workspace = Workspace::new();
    for (key, facade) in [("rt-async", "rt"), ("tokio", "tokio")] {
        let lines = sample("README.md", "toml", &format!("{key} = {{"));
        let dependency = lines.replace("[dependencies]", "").replace("../rt", ROOT);
        let name = format!("by-path-as-{facade}");
        workspace.member(&name, 2024, &dependency, "main.rs", &first_program(facade));
        assert_eq!(workspace.cargo_cleanly(&["run", "--package", &name]), FIRST_OUTPUT);
    }
}

#[test]
fn by_a_git_url() {
    let workspace = Workspace::new();
    let lines = sample("docs/tokio.md", "toml", "package").replace("<this repository>", &URL);
    let dependency = lines.replace("[dependencies]", "");
    workspace.member("by-git", 2024, &dependency, "main.rs", &first_program("tokio"));
    assert_eq!(workspace.cargo_cleanly(&["run"]), FIRST_OUTPUT);
}

#[test]
fn by_a_patch_to_a_project_that_is_locked_to_tokio() {
    let workspace = Workspace::new();
    let dependencies = "tokio = { version = '1', features = ['full'] }\ntokio-stream = '0.1'";
    // This sleep would panic on any runtime but the one that tokio-stream was built with.
    let program = "#[tokio::main]
        async fn main() {
            use tokio_stream::StreamExt;
            let numbers = tokio_stream::iter(1..=3).throttle(std::time::Duration::from_millis(1));
            tokio::pin!(numbers);
            while let Some(n) = numbers.next().await {
                println!(\"got {n}\");
            }
        }";
    workspace.member("by-patch", 2024, dependencies, "main.rs", program);
    workspace.cargo_cleanly(&["generate-lockfile"]);
    workspace.cargo_cleanly(&["update", "-p", "tokio", "--precise", "1.50.0"]);
    let check = sample("docs/tokio.md", "sh", "cargo tree").replace("<this repository>", &URL);
    let is_patched = || {
        let output = Command::new("sh").args(["-c", &check]).current_dir(workspace.path()).output();
        output.unwrap().status.success()
    };
    assert!(!is_patched());

    let patch = sample("docs/tokio.md", "toml", "[patch").replace("<this repository>", &URL);
    workspace.set_tables(&patch);
    workspace.cargo_cleanly(&["update", "-p", "tokio"]);
    assert!(is_patched());
    assert_eq!(workspace.cargo_cleanly(&["run"]), FIRST_OUTPUT);
}

#[test]
fn by_make_install() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("hello.c"), sample("README.md", "c", "main")).unwrap();
    let script = sample("README.md", "sh", "install").replace("$HOME", "$PWD");
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script.replace("../rt", "\"$0\""), ROOT]).current_dir(home.path());
    let [stdout, _] = run(shell.env_remove("DESTDIR").env_remove("LIBDIR"));
    assert!(stdout.ends_with("hello, world\n"), "{stdout}");
}
