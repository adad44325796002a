//! rt from C and C++, beside the libraries that those languages have. The programs are in `native/`.

use std::process::Command;

use harness::{BENCH, Flavour, Row, Run, cost_of, succeed};

harness::subject!(rows);

fn rows() -> Vec<Row> {
    let on_workers = |row: Row| row.only(Flavour::has_workers);
    let on_one_thread = |row: Row| row.only(Flavour::is_current);
    let mut rows = Vec::new();
    rows.extend(
        [
            row("libuv/batch", TASKS, "batch", 500).at_least(2.0),
            row("libuv/one_at_a_time", TASKS, "one_at_a_time", 50).at_least(2.0),
            row("libuv/blocking_batch", TASKS, "blocking_batch", 500),
            row("libuv/blocking_batch_in_cpp", CPP, "blocking_batch", 500),
            row("libuv/blocking_one_at_a_time", TASKS, "blocking_one_at_a_time", 50),
            row("libuv/completions_1", OPS, "completions", 1),
            row("libuv/completions_500", OPS, "completions", 500),
            row("asio/batch", TASKS, "batch", 500).at_least(3.0),
            row("asio/spawn", CPP, "spawn", 500).at_least(3.0),
            row("asio/yield", CPP, "yield", 64).at_least(3.0),
            row("asio/start_stop", CPP, "start_stop", 1),
            row("tokio_c/batch", TASKS, "batch", 500).at_least(2.0),
            row("tokio_c/one_at_a_time", TASKS, "one_at_a_time", 50).at_least(2.0),
            row("tokio_c/yield", TASKS, "yield", 64).at_least(2.0),
            row("tokio_c/tree", TASKS, "tree", 4096).at_least(2.0),
            row("tbb/tree", TASKS, "tree", 4096).at_least(1.0 / 2.0),
            row("tbb/tree_65536", TASKS, "tree", 65_536).at_least(1.0 / 2.0),
            row("tbb/tree_in_cpp", CPP, "tree", 4096).at_least(1.0 / 2.0),
            row("tbb/batch", TASKS, "batch", 500).at_least(1.0 / 3.0),
        ]
        .map(on_workers),
    );
    // A libuv loop has one thread, and so must Asio's operators without a strand.
    rows.extend(
        [
            row("libuv/timers", OPS, "timers", 10_000),
            row("libuv/timer_replace_1", OPS, "timer_replace", 1),
            row("libuv/timer_replace_10000", OPS, "timer_replace", 10_000),
            row("libuv/wake", OPS, "wake", 200),
            row("libuv/start_stop", OPS, "start_stop", 1),
            row("libuv/readiness", OPS, "readiness", 16),
            row("libuv/readiness_drained", OPS, "readiness_drained", 16),
            row("libuv/hosted_1", OPS, "hosted", 1),
            row("libuv/hosted_16", OPS, "hosted", 16),
            row("libuv/echo", CPP, "echo", 32),
            row("libuv/echo_in_c", OPS, "echo", 32),
            row("libuv/echo_in_fiber", FIBERS, "echo", 32),
            row("libuv/echo_16_kib", OPS, "echo_16_kib", 8),
            row("asio/timeout", CPP, "timeout", 10_000),
            row("asio/when_all", CPP, "when_all", 10_000),
        ]
        .map(on_one_thread),
    );
    rows.extend([
        row("asio/call", CPP, "call", 20_000),
        row("asio/timers", CPP, "timers", 10_000),
        row("asio/readiness", CPP, "readiness", 16),
        row("asio/echo", CPP, "echo", 32),
        row("asio/echo_16_kib", CPP, "echo_16_kib", 8),
        row("asio/accept", CPP, "accept", 50),
    ]);
    for workload in ["channel", "channel_4_kib", "channel_from_thread", "request_reply"] {
        rows.push(row(&format!("asio/{workload}"), CPP, workload, 20_000));
        rows.push(row(&format!("asio/{workload}_in_c"), OPS, workload, 20_000));
    }
    rows.extend([
        row("boost_fiber/spawn", FIBERS, "spawn", 500).at_least(2.0),
        row("boost_fiber/one_at_a_time", FIBERS, "one_at_a_time", 500).at_least(2.0),
        row("boost_fiber/spawn_waiting", FIBERS, "spawn_waiting", 500),
        row("boost_fiber/yield", FIBERS, "yield", 64).at_least(2.0),
        row("boost_fiber/round_trip", FIBERS, "round_trip", 1).at_least(2.0),
        row("boost_fiber/round_trip_16", FIBERS, "round_trip", 16).at_least(2.0),
        row("boost_fiber/waiting", FIBERS, "waiting", 100_000).in_bytes().at_most(12.0 * 1024.0),
    ]);
    rows.extend(beside_rust());
    rows
}

/// What no peer has, beside our own Rust API. Each handle or op may add 20 ns.
fn beside_rust() -> Vec<Row> {
    // The name, the programs, the workload and its size, the Rust row, and its handles and ops.
    let both = &[OPS, CPP][..];
    let table = [
        ("batch", &[TASKS][..], "batch_in_task", 500, "tasks/batch", 1),
        ("from_outside", &[TASKS], "batch", 500, "tasks/from_outside", 1),
        ("tree", &[TASKS], "tree", 4096, "tasks/tree", 1),
        ("yield", &[TASKS, CPP], "yield", 64, "tasks/yield", 1),
        ("abort", &[OPS], "abort", 500, "tasks/abort", 1),
        ("set", both, "set", 64, "tasks/join_set", 2),
        ("set_2000", both, "set", 2000, "tasks/join_set_2000", 2),
        ("oneshot", both, "oneshot", 20_000, "sync/oneshot", 3),
        ("mutex_free", both, "mutex_free", 20_000, "sync/mutex_free", 1),
        ("mutex_held", both, "mutex_held", 16, "sync/mutex_held_across_yield", 1),
        ("mutex_held_1000", both, "mutex_held", 1000, "sync/mutex_held_across_yield_1000", 1),
        ("semaphore_free", both, "semaphore_free", 20_000, "sync/semaphore_free", 1),
        ("semaphore", both, "semaphore", 32, "sync/semaphore", 1),
        ("token_child", both, "token_child", 20_000, "sync/token_child", 1),
        ("token_cancel", &[OPS], "token_cancel", 1000, "sync/token_cancel", 1),
        ("token_run_until", &[CPP], "token_run_until", 8, "sync/token_run_until", 2),
    ];
    let mut rows = Vec::new();
    for (name, programs, workload, size, in_rust, handles) in table {
        rows.extend(programs.iter().map(|&program| {
            let group = if program == CPP { "cpp" } else { "c_abi" };
            Row::new(format!("{group}/{name}"), move |run| cost(program, workload, size, run))
                .adds_at_most(in_rust, 20.0 * f64::from(handles))
                .after(move || make(program))
        }));
    }
    rows
}

/// Our programs: tasks through `rt.h`, fibers, the rest of `rt.h`, and `rt.hpp`.
const TASKS: &str = "abi";
const FIBERS: &str = "fibers";
const OPS: &str = "ops";
const CPP: &str = "coroutines";

/// A row that runs `workload` in our `program`, and in the peer's that starts its name.
fn row(name: &str, program: &'static str, workload: &'static str, size: u64) -> Row {
    let peers = ["asio", "boost_fiber", "libuv", "tbb", "tokio_c"];
    let peer = peers.into_iter().find(|peer| name.starts_with(peer)).expect("a known peer");
    Row::new(name, move |run| cost(program, workload, size, run))
        .versus(move |run| cost(peer, workload, size, run))
        .after(move || Ok(is_installed(peer)? && make(peer)? && make(program)?))
}

fn cost(program: &str, workload: &str, size: u64, run: Run) -> f64 {
    let workers = if run.flavour.is_current() { 0 } else { run.flavour.threads() as u64 };
    let numbers = [workers, run.size(size), run.time.as_millis() as u64];
    let path = std::env::current_exe().unwrap().with_file_name(format!("native-{program}"));
    let mut command = Command::new(path);
    command.arg(workload).args(numbers.map(|number| number.to_string()));
    cost_of(&mut command).expect("the program runs")
}

/// Whether the peer's library is there. If not, this says which is missing.
fn is_installed(peer: &str) -> harness::Result<bool> {
    let header = match peer {
        "asio" => "asio.hpp",
        "boost_fiber" => "boost/fiber/all.hpp",
        "libuv" => "uv.h",
        "tbb" => "oneapi/tbb/task_group.h",
        _ => return Ok(true),
    };
    harness::is_installed(header)
}

fn make(program: &str) -> harness::Result<bool> {
    succeed(Command::new("make").args(["-s", program, "-C", &format!("{BENCH}/native")]))
        .map(|()| true)
}
