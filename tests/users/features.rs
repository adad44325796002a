//! Each feature builds alone, and brings what it names.

use crate::workspace::{ROOT, Workspace};

#[test]
fn of_the_facade() {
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
        ("schedule-latency", "{io::AsyncRead, pin}"),
        ("signal", "signal::{ctrl_c, unix}"),
        ("sync", "sync::{CancellationToken, Mutex, mpsc}"),
        ("test-util", "{runtime::Builder, sync::Mutex, time::pause}"),
        ("time", "time::{Duration, sleep}"),
        ("trace", "trace::{Profiler, Recorder}"),
        ("tracing", "{io::AsyncRead, pin}"),
    ];
    check("rt-async", "", "rt", &features);
}

#[test]
fn of_the_other_crates() {
    let io = [
        ("fs", "fs::File"),
        ("io-std", "io::stdin"),
        ("io-util", "io::copy"),
        ("net", "net::TcpStream"),
        ("process", "process::Command"),
        ("signal", "signal::ctrl_c"),
    ];
    check("rt-io", "rt-io", "rt_io", &io);
    check("rt-sync", "rt-sync", "rt_sync", &[("rt", "TaskTracker"), ("time", "mpsc::error")]);
}

fn check(package: &str, folder: &str, library: &str, features: &[(&str, &str)]) {
    let workspace = Workspace::new();
    for (feature, items) in features {
        let options = format!("default-features = false, features = ['{feature}']");
        let dependency = format!("{package} = {{ path = '{ROOT}/{folder}', {options} }}");
        let source = format!("pub use {library}::{items};");
        workspace.member(
            &format!("{package}-with-{feature}"),
            2024,
            &dependency,
            "lib.rs",
            &source,
        );
    }
    // One at a time, or Cargo would unite the features.
    for (feature, _) in features {
        workspace.cargo_cleanly(&["check", "--package", &format!("{package}-with-{feature}")]);
    }
}
