//! An axum example as a process of its own, and requests to it. It uses loopback only.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::{fs, thread};

use harness::Run;

use crate::shim::SIDE;

pub fn request(stream: &mut TcpStream, path: &str) {
    stream.write_all(format!("GET {path} HTTP/1.1\r\nhost: bench\r\n\r\n").as_bytes()).unwrap();
}

/// A whole response. Every body is one line.
pub fn response(stream: &mut TcpStream) -> String {
    let (mut text, mut buffer) = (String::new(), [0; 512]);
    while !text.split_once("\r\n\r\n").is_some_and(|(_, body)| body.ends_with('\n')) {
        let length = stream.read(&mut buffer).unwrap();
        assert!(length > 0, "the server hung up after {text:?}");
        text += str::from_utf8(&buffer[..length]).unwrap();
    }
    text
}

pub fn expect(stream: &mut TcpStream, body: &str) {
    let response = response(stream);
    assert!(response.ends_with(body), "{response}");
}

pub struct Server {
    process: Child,
    pub address: String,
}

impl Server {
    pub fn start(run: Run, mut command: Command) -> Self {
        command.env(format!("{}_WORKER_THREADS", SIDE.to_uppercase()), run.flavour.to_string());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut greeting = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut greeting).unwrap();
        let (address, _) = greeting.split_once(' ').expect("the server prints its address");
        Self { process, address: address.to_owned() }
    }

    pub fn cpu_nanos(&self) -> f64 {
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
