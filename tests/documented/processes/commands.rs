//! A command's settings, and the three ways to run it.

use std::io::ErrorKind::{InvalidInput, NotFound, PermissionDenied};
use std::io::{Error, Result};
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use tokio::process::Command;

use crate::{cat, child};

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

async fn printed(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8(command.output().await?.stdout).unwrap())
}

#[tokio::test]
async fn arguments_environment_and_directory_reach_the_child() -> Result<()> {
    let (mut command, root) = (child("env=A env=B env=C"), std::env::temp_dir().canonicalize()?);
    command.arg("one \"word\"").args(["*", "dir"]).current_dir(&root).env("A", "a");
    command.envs([("B", "b"), ("C", "c")]).env_remove("C");
    let text = printed(&mut command).await?;
    let dir = text.strip_prefix("a|b||one \"word\"|*|").unwrap().trim_end_matches('|');
    assert_eq!(std::fs::canonicalize(dir)?, root);

    let inherited = format!("{}|{}|", env!("CARGO_PKG_NAME"), std::env::current_dir()?.display());
    assert_eq!(printed(&mut child("env=CARGO_PKG_NAME dir")).await?, inherited);
    Ok(())
}

#[cfg(unix)]
#[tokio::test]
async fn the_name_an_empty_environment_and_its_path_reach_the_child() -> Result<()> {
    assert_eq!(printed(shell("printf %s $0").arg0("alias")).await?, "alias");
    assert_eq!(printed(Command::new("/usr/bin/env").env("A", "a").env_clear()).await?, "");
    assert_eq!(Command::new("true").env("PATH", "/none").spawn().unwrap_err().kind(), NotFound);
    Ok(())
}

#[cfg(windows)]
#[tokio::test]
async fn a_raw_argument_is_not_quoted_and_creation_flags_are_passed_on() -> Result<()> {
    use windows_sys::Win32::System::Threading::CREATE_SUSPENDED;

    assert_eq!(printed(child("").arg("a b").raw_arg("c d")).await?, "a b|c|d|");
    let mut suspended = child("exit=3").creation_flags(CREATE_SUSPENDED).spawn()?;
    assert_eq!(child("exit=3").status().await?.code(), Some(3));
    suspended.kill().await?;
    assert_eq!(suspended.wait().await?.code(), Some(1));
    Ok(())
}

#[tokio::test]
#[cfg(unix)]
#[cfg_attr(rt_qemu, ignore = "under QEMU, `posix_spawn` does not wait for the start")]
async fn the_user_and_the_groups_are_set() -> Result<()> {
    let own = tempfile::tempfile()?.metadata()?;
    let ids = printed(shell("id -u; id -g").uid(own.uid()).gid(own.gid())).await?;
    assert_eq!(ids, format!("{}\n{}\n", own.uid(), own.gid()));
    assert!(Command::new("true").uid(u32::MAX).spawn().is_err());

    let mut child = cat().process_group(0).spawn()?;
    let pid = child.id().unwrap() as i32;
    // SAFETY: the call takes no pointer.
    assert_eq!(unsafe { libc::getpgid(pid) }, pid);
    child.wait().await.map(drop)
}

#[tokio::test]
#[cfg(unix)]
async fn hooks_run_in_order_and_the_first_error_is_spawns() {
    let mut command = Command::new("true");
    for code in [0, libc::EACCES, libc::ENOENT] {
        let hook = move || if code == 0 { Ok(()) } else { Err(Error::from_raw_os_error(code)) };
        // SAFETY: the hook calls nothing.
        unsafe { command.pre_exec(hook) };
    }
    assert_eq!(command.spawn().unwrap_err().kind(), PermissionDenied);
}

#[test]
fn it_converts_to_and_from_std_which_knows_no_kill_on_drop() {
    let mut command = Command::from(std::process::Command::new("program"));
    assert!(!command.get_kill_on_drop() && command.kill_on_drop(true).get_kill_on_drop());
    command.as_std_mut().arg("a");
    assert_eq!(command.as_std().get_program(), "program");
    let command = Command::from(command.into_std());
    assert!(!command.get_kill_on_drop() && command.as_std().get_args().eq(["a"]));
}

#[tokio::test]
#[cfg_attr(rt_qemu, ignore = "under QEMU, `posix_spawn` does not wait for the start")]
async fn a_failure_to_start_is_the_error_of_each_way_to_run() {
    let folder = if cfg!(windows) { InvalidInput } else { PermissionDenied };
    for (program, kind) in [("/no/such/program", NotFound), ("/", folder), ("a\0", InvalidInput)] {
        let mut command = Command::new(program);
        let errors =
            [command.spawn().err(), command.status().await.err(), command.output().await.err()];
        assert_eq!(errors.map(|error| error.unwrap().kind()), [kind; 3]);
    }
}

#[tokio::test]
async fn status_closes_the_pipes_and_output_makes_its_own() -> Result<()> {
    assert!(cat().status().await?.success());
    assert!(!child("yes").stdout(Stdio::piped()).stderr(Stdio::null()).status().await?.success());
    let mut command = child("out=1 err=1 exit=3");
    let output = command.stdout(Stdio::null()).stderr(Stdio::null()).output().await?;
    assert_eq!(
        (&*output.stdout, &*output.stderr, output.status.code()),
        (&b"a"[..], &b"b"[..], Some(3))
    );
    Ok(())
}

#[tokio::test]
async fn the_child_starts_at_the_call_and_its_future_borrows_nothing() -> Result<()> {
    let (reader, writer) = std::io::pipe()?;
    let status = child("out=1").stdout(writer).status();
    assert_eq!(std::io::read_to_string(reader)?, "a");
    let output = child("").output();
    assert!(
        tokio::spawn(status).await??.success() && tokio::spawn(output).await??.status.success()
    );
    Ok(())
}

#[cfg(unix)]
#[test]
#[should_panic = "runtime"]
fn spawning_outside_a_runtime_panics() {
    _ = Command::new("true").spawn();
}
