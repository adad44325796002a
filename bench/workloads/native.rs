//! rt from C and C++, beside the libraries that those languages have. The programs are in `native/`.

use std::path::Path;
use std::process::{Command, Stdio};

use harness::{Flavour, Row, Run};

harness::subject!(rows);

fn rows() -> Vec<Row> {
    let (abi, cpp) = (|workload| ("abi", workload), |workload| ("coroutines", workload));
    let on_workers = |row: Row| row.only(|flavour| flavour != Flavour::Current);
    // A libuv loop has one thread.
    let on_one_thread = |row: Row| row.only(|flavour| flavour == Flavour::Current);
    let adds = |name: &str, ours, size, in_rust| {
        Row::new(format!("c_abi/{name}"), move |run| cost(abi(ours), size, run))
            .adds_at_most(in_rust, 20.0)
            .after(|| make("abi"))
    };
    vec![
        on_workers(row("libuv/batch", abi("batch"), 500).at_least(2.0)),
        on_workers(row("libuv/one_at_a_time", abi("one_at_a_time"), 50).at_least(2.0)),
        on_workers(row("libuv/blocking_batch", abi("blocking_batch"), 500)),
        on_workers(row("libuv/blocking_one_at_a_time", abi("blocking_one_at_a_time"), 50)),
        on_one_thread(row("libuv/timers", abi("timers"), 10_000)),
        on_one_thread(row("libuv/echo", cpp("echo"), 32)),
        on_workers(row("asio/batch", abi("batch"), 500).at_least(3.0)),
        on_workers(row("asio/spawn", cpp("spawn"), 500).at_least(3.0)),
        on_workers(row("asio/yield", cpp("yield"), 64).at_least(3.0)),
        row("asio/timers", cpp("timers"), 10_000),
        row("asio/channel", cpp("channel"), 10_000),
        row("asio/echo", cpp("echo"), 32),
        on_workers(row("tokio_c/batch", abi("batch"), 500).at_least(2.0)),
        on_workers(row("tokio_c/one_at_a_time", abi("one_at_a_time"), 50).at_least(2.0)),
        on_workers(row("tokio_c/yield", abi("yield"), 64).at_least(2.0)),
        on_workers(row("tokio_c/tree", abi("tree"), 4096).at_least(2.0)),
        on_workers(row("tbb/tree", abi("tree"), 4096).at_least(1.0 / 2.0)),
        on_workers(row("tbb/batch", abi("batch"), 500).at_least(1.0 / 3.0)),
        adds("batch", "batch_in_task", 500, "tasks/batch"),
        adds("from_outside", "batch", 500, "tasks/from_outside"),
        adds("tree", "tree", 4096, "tasks/tree"),
        adds("yield", "yield", 64, "tasks/yield"),
    ]
}

/// A program and one of its workloads.
type Workload = (&'static str, &'static str);

/// A row whose name is the peer's program and workload.
fn row(name: &'static str, ours: Workload, size: u64) -> Row {
    let (peer, workload) = name.split_once('/').unwrap();
    Row::new(name, move |run| cost(ours, size, run))
        .versus(move |run| cost((peer, workload), size, run))
        .after(move || Ok(is_installed(peer)? && make(peer)? && make(ours.0)?))
}

fn cost((program, workload): Workload, size: u64, run: Run) -> f64 {
    let workers = if run.flavour == Flavour::Current { 0 } else { run.flavour.threads() as u64 };
    let numbers = [workers, run.size(size), run.time.as_millis() as u64];
    let path = std::env::current_exe().unwrap().with_file_name(format!("native-{program}"));
    let mut command = Command::new(path);
    command.arg(workload).args(numbers.map(|number| number.to_string()));
    let output = command.stderr(Stdio::inherit()).output().expect("`make -C bench/native` has run");
    assert!(output.status.success(), "{command:?}: {}", output.status);
    String::from_utf8_lossy(&output.stdout).trim().parse().expect("it prints a cost")
}

fn bench() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// Whether the peer's library is there. If not, this says which is missing.
fn is_installed(peer: &str) -> harness::Result<bool> {
    let header = match peer {
        "asio" => "asio.hpp",
        "libuv" => "uv.h",
        "tbb" => "oneapi/tbb/task_group.h",
        _ => return Ok(true),
    };
    Ok(Command::new(bench().join("../scripts/need")).arg(header).status()?.success())
}

fn make(program: &str) -> harness::Result<bool> {
    let mut make = Command::new("make");
    let status = make.args(["-s", program, "-C"]).arg(bench().join("native")).status()?;
    if status.success() { Ok(true) } else { Err(format!("{make:?} failed").into()) }
}
