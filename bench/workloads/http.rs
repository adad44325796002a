//! The axum example, as a process of its own on each runtime. It is built only for these rows.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use harness::{Flavour, Row, Run, is_installed, median};

use crate::lateness::BEHIND_BUSY_WORKER;
use crate::shim::{SIDE, build, program};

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
    let server = Server::start(run);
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
    let server = Server::start(run);
    let mut wrk = Command::new("wrk");
    wrk.args(["-t1", &format!("-c{}", run.size(64)), &format!("-d{}s", run.time.as_secs().max(1))]);
    let output = wrk.arg(format!("http://{}/", server.address)).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    let failures = report.contains("Socket errors") || report.contains("Non-2xx");
    assert!(output.status.success() && !failures, "{output:?}");
    let requests = report.lines().find_map(|line| line.trim().split_once(" requests in "));
    server.cpu_nanos() / requests.expect("wrk counts its requests").0.parse::<f64>().unwrap()
}

fn request(stream: &mut TcpStream, path: &str) {
    stream.write_all(format!("GET {path} HTTP/1.1\r\nhost: bench\r\n\r\n").as_bytes()).unwrap();
}

/// A whole response. Every body is one line.
fn response(stream: &mut TcpStream) -> String {
    let (mut text, mut buffer) = (String::new(), [0; 512]);
    while !text.split_once("\r\n\r\n").is_some_and(|(_, body)| body.ends_with('\n')) {
        let length = stream.read(&mut buffer).unwrap();
        assert!(length > 0, "the server hung up after {text:?}");
        text += str::from_utf8(&buffer[..length]).unwrap();
    }
    text
}

fn expect(stream: &mut TcpStream, body: &str) {
    let response = response(stream);
    assert!(response.ends_with(body), "{response}");
}

struct Server {
    process: Child,
    address: String,
}

impl Server {
    fn start(run: Run) -> Self {
        let mut command = Command::new(program("http"));
        command.env(format!("{}_WORKER_THREADS", SIDE.to_uppercase()), run.flavour.to_string());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut greeting = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut greeting).unwrap();
        let (address, _) = greeting.split_once(' ').expect("the server prints its address");
        Self { process, address: address.to_owned() }
    }

    fn cpu_nanos(&self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.process.id())).unwrap();
        // `utime` and `stime`, in hundredths of a second.
        let times = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        times.map(|ticks| ticks.parse::<f64>().unwrap() * 1e7).sum()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This closes the server's input, which stops it.
        let status = self.process.wait().unwrap();
        assert!(status.success() || thread::panicking(), "the server ended with {status}");
    }
}
