//! Each feature builds alone, and brings what it names.

use crate::workspace::{FACADE, Workspace};

#[test]
fn each_feature_builds_alone() {
    let features = [
        ("fs", "fs::{File, read_dir}"),
        ("full", "{main, select, sync::Mutex, task::TaskTracker, time::sleep}"),
        ("io-std", "io::{stderr, stdin, stdout}"),
        ("io-util", "io::{AsyncReadExt, BufReader, copy, duplex}"),
        ("macros", "{join, select, try_join}"),
        ("net", "{io::unix::AsyncFd, net::TcpStream}"),
        ("parking_lot", "{io::AsyncRead, pin}"),
        ("process", "process::Command"),
        ("rt", "{runtime::Builder, spawn, task::JoinSet, task::coop, task_local}"),
        ("rt-multi-thread", "{runtime::Runtime, task::block_in_place}"),
        ("signal", "signal::{ctrl_c, unix}"),
        ("sync", "sync::{CancellationToken, Mutex, mpsc}"),
        ("test-util", "{runtime::Builder, sync::Mutex, time::pause}"),
        ("time", "time::{Duration, sleep}"),
        ("trace", "trace::{Profiler, Recorder}"),
    ];
    let workspace = Workspace::new("features");
    for (feature, items) in features {
        let options = format!("default-features = false, features = ['{feature}']");
        let dependency = format!("rt-async = {{ path = '{FACADE}', {options} }}");
        let name = format!("only-{feature}");
        workspace.member(&name, 2024, &dependency, "lib.rs", &format!("pub use rt::{items};"));
    }
    // One at a time, or Cargo would unite the features.
    for (feature, _) in features {
        workspace.cargo_cleanly(&["check", "--package", &format!("only-{feature}")]);
    }
}
