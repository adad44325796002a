//! Runs the echo server, and talks to it over loopback.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Command, Stdio};

struct Server {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
    address: String,
}

impl Server {
    fn start(max_connections: &str, idle_milliseconds: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_echo_server"));
        command.args(["127.0.0.1:0", max_connections, idle_milliseconds]).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut output = BufReader::new(process.stdout.take().unwrap()).lines();
        let address = output.next().unwrap().unwrap().replace("listening on ", "");
        Self { process, output, address }
    }

    /// A connection on which `text` has been sent, and its name in the server's output.
    fn call(&self, text: &str) -> (TcpStream, String) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        let name = stream.local_addr().unwrap().to_string();
        (stream, name)
    }

    #[track_caller]
    fn says(&mut self, line: &str) {
        assert_eq!(self.output.next().unwrap().unwrap(), line);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[track_caller]
fn hears(stream: &TcpStream, text: &str) {
    let mut heard = String::new();
    stream.take(text.len() as u64).read_to_string(&mut heard).unwrap();
    assert_eq!(heard, text);
}

#[test]
fn a_connection_over_the_limit_waits_and_ctrl_c_closes_those_that_are_open() {
    let mut server = Server::start("1", "600000");
    let ((mut first, one), (mut second, two)) = (server.call("one"), server.call("two"));
    hears(&first, "one");
    first.write_all(b"again").unwrap();
    hears(&first, "again");
    drop(first);
    hears(&second, "two");
    server.says(&format!("{one}: open"));
    server.says(&format!("{one}: closed, the peer left"));
    server.says(&format!("{two}: open"));

    // On Windows, Ctrl-C goes to a whole console, and so would reach this test too.
    if cfg!(windows) {
        return;
    }
    let interrupt = format!("kill -INT {}", server.process.id());
    assert!(Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
    server.says("stopping");
    server.says(&format!("{two}: closed, the server is stopping"));
    server.says("stopped");
    assert_eq!(second.read(&mut [0]).unwrap(), 0);
    assert!(server.process.wait().unwrap().success());
}

#[test]
fn an_idle_connection_is_closed() {
    let mut server = Server::start("1", "20");
    let (mut silent, name) = server.call("");
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
    server.says(&format!("{name}: open"));
    server.says(&format!("{name}: closed, timed out"));
}
