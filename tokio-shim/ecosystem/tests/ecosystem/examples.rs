//! This package's two programs.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::thread;

use reqwest::blocking::Client;

use crate::PATIENCE;

#[test]
fn the_graceful_stop_works_with_tokio_utils_token_and_tracker() {
    for workers in ["1", "2", "8"] {
        let mut program = Command::new(env!("CARGO_BIN_EXE_graceful_stop"));
        let output = program.env("RT_WORKER_THREADS", workers).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let text = String::from_utf8(output.stdout).unwrap();
        let mut lines: Vec<_> = text.lines().collect();
        lines[1..4].sort_unstable();
        let expected = [
            "main: stopping 3 workers",
            "worker 1: cleaned up",
            "worker 2: cleaned up",
            "worker 3: cleaned up",
            "main: 0 workers left",
        ];
        assert_eq!(lines, expected);
    }
}

#[test]
fn the_service_answers_while_every_worker_but_one_is_blocked() {
    for workers in [2, 4] {
        let mut program = Command::new(env!("CARGO_BIN_EXE_blocked_worker"));
        program.env("RT_WORKER_THREADS", workers.to_string());
        let mut server = program.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let greeting =
            BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let address = greeting.split(' ').next().unwrap();
        let client = || Client::builder().no_proxy().timeout(PATIENCE).build().unwrap();
        let get = |client: &Client, path: &str| {
            client.get(format!("http://{address}{path}")).send().unwrap().text().unwrap()
        };

        // Its connection is older than the blocks, and so may belong to a blocked worker.
        let regular = client();
        for _ in 0..5 {
            assert_eq!(get(&regular, "/"), "hello\n");
            thread::scope(|scope| {
                let block = || get(&client(), &format!("/block/{}", PATIENCE.as_millis()));
                let blocks: Vec<_> = (1..workers).map(|_| scope.spawn(block)).collect();
                while get(&regular, "/blocked") != format!("{}\n", blocks.len()) {
                    assert!(!blocks.iter().any(|block| block.is_finished()));
                }
                assert_eq!(get(&client(), "/"), "hello\n");
                get(&regular, "/release");
                blocks
                    .into_iter()
                    .for_each(|block| assert_eq!(block.join().unwrap(), "released\n"));
            });
        }
        // This closes its input first.
        assert!(server.wait().unwrap().success());
    }
}
