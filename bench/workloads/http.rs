//! The axum example, as a process of its own on each runtime. It is built only for these rows.

use std::net::TcpStream;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use harness::{Flavour, Row, Run, is_installed, median};

use crate::axum_server::{Server, expect, request, response};
use crate::lateness::BEHIND_BUSY_WORKER;
use crate::shim::{build, program};

harness::subject!(|| {
    vec![
        Row::new("http/behind_blocked_worker", behind_blocked_worker)
            .extra()
            .at_most(BEHIND_BUSY_WORKER)
            .only(Flavour::has_siblings)
            .after(|| build("http")),
        Row::new("http/cpu_per_request", cpu_per_request)
            .only(Flavour::has_workers)
            .after(|| Ok(is_installed("wrk")? && build("http")?)),
    ]
});

/// The latency of a request on an open connection, while a handler blocks for 50 ms.
fn behind_blocked_worker(run: Run) -> f64 {
    let server = Server::start(run, Command::new(program("http")));
    let [mut blocker, mut caller] = [(); 2].map(|()| TcpStream::connect(&server.address).unwrap());
    median((0..5).map(|_| {
        request(&mut caller, "/");
        expect(&mut caller, "hello\n");
        // Lets every worker go to sleep.
        thread::sleep(Duration::from_millis(5));
        request(&mut blocker, "/block/50");
        thread::sleep(Duration::from_micros(run.size(500)));
        let start = Instant::now();
        request(&mut caller, "/blocked");
        let blocked = response(&mut caller);
        let latency = start.elapsed();
        assert!(blocked.ends_with("\n1\n") || blocked.ends_with("\n0\n"), "{blocked}");
        expect(&mut blocker, "timed out\n");
        latency.as_nanos() as f64
    }))
}

/// The server's CPU time for each request, under wrk.
fn cpu_per_request(run: Run) -> f64 {
    let server = Server::start(run, Command::new(program("http")));
    let mut wrk = Command::new("wrk");
    wrk.args(["-t1", &format!("-c{}", run.size(64)), &format!("-d{}s", run.time.as_secs().max(1))]);
    let output = wrk.arg(format!("http://{}/", server.address)).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    let failures = report.contains("Socket errors") || report.contains("Non-2xx");
    assert!(output.status.success() && !failures, "{output:?}");
    let requests = report.lines().find_map(|line| line.trim().split_once(" requests in "));
    server.cpu_nanos() / requests.expect("wrk counts its requests").0.parse::<f64>().unwrap()
}
