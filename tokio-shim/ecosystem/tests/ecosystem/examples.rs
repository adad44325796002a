//! This package's programs.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::thread;

use reqwest::blocking::Client;

use crate::PATIENCE;

fn client() -> Client {
    Client::builder().no_proxy().timeout(PATIENCE).build().unwrap()
}

/// Starts a service. Also returns a function that gets a path from it.
fn start(program: &str, workers: usize) -> (Child, impl Fn(&Client, &str) -> String + Sync) {
    let mut program = Command::new(program);
    program.env("RT_WORKER_THREADS", workers.to_string());
    let mut server = program.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let greeting = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let address = greeting.split(' ').next().unwrap().to_owned();
    let get = move |client: &Client, path: &str| {
        client.get(format!("http://{address}{path}")).send().unwrap().text().unwrap()
    };
    (server, get)
}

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
        let (mut server, get) = start(env!("CARGO_BIN_EXE_blocked_worker"), workers);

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

#[test]
fn the_cheap_route_is_served_many_times_during_each_query() {
    let hash = |value: u64| value.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let median = |block: u64| {
        let mut hashes =
            Vec::from_iter((block << 10..(block + 1) << 10).map(|n| hash(hash(n) ^ 7)));
        *hashes.select_nth_unstable(512).1
    };
    let expected = format!("{}\n", (0..2048).map(median).fold(0, u64::wrapping_add));
    for workers in [1, 2] {
        let (mut server, get) = start(env!("CARGO_BIN_EXE_queries"), workers);
        let regular = client();
        thread::scope(|scope| {
            let queries = [(); 2].map(|()| scope.spawn(|| get(&client(), "/query/7")));
            let mut served = 0;
            while !queries.iter().all(|query| query.is_finished()) && served < 40 {
                assert_eq!(get(&regular, "/"), "hello\n");
                served += 1;
            }
            // That is more than one for each scan.
            assert_eq!(served, 40);
            queries.into_iter().for_each(|query| assert_eq!(query.join().unwrap(), expected));
        });
        assert!(server.wait().unwrap().success());
    }
}
