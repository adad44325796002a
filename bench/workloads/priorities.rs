//! Computing and serving at once. rt runs the example's queries at a low priority on its one runtime.
//! Tokio runs them on its one runtime, or on a second.

use std::net::TcpStream;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Instant;

use harness::{Flavour, Row, Run};
#[cfg(not(feature = "rt"))]
use tokio::task::coop::consume_budget as give_way;
#[cfg(feature = "rt")]
use tokio::task::coop::yield_if_due as give_way;

use crate::axum_server::{Server, expect, request, response};
use crate::caller::p99;
use crate::runtime::repeat;
use crate::shim::{build, program};

harness::subject!(|| {
    let row = |name: &str, runtimes, figure: fn(Figures) -> f64, goal| {
        Row::new(format!("priority/{name}"), move |run| figure(under_load(run, runtimes)))
            .at_least(goal)
            .only(Flavour::has_workers)
            .after(|| build("http"))
    };
    vec![
        row("p99_beside_one_runtime", "1", |it| it.p99, 10.0),
        row("p99_beside_two_runtimes", "2", |it| it.p99, 1.0),
        row("query_beside_one_runtime", "1", |it| it.query, 0.95),
        row("query_beside_two_runtimes", "2", |it| it.query, 0.95),
        Row::new("priority/yield_if_due", repeat(1_000_000, rounds)).at_most(5.0),
    ]
});

/// In nanoseconds.
struct Figures {
    /// Of the cheap route.
    p99: f64,
    /// The time from one query's answer to the next.
    query: f64,
}

/// A paced client of the cheap route, beside two clients for each worker that always have a query open.
fn under_load(mut run: Run, runtimes: &str) -> Figures {
    // A query takes tens of milliseconds.
    run.time *= 5;
    let mut command = Command::new(program("queries"));
    command.env("RUNTIMES", runtimes);
    let server = Server::start(run, command);
    let (connect, done) = (|| TcpStream::connect(&server.address).unwrap(), AtomicBool::new(false));
    let make_queries = || {
        let (mut stream, mut answers) = (connect(), Vec::new());
        while !done.load(Relaxed) {
            request(&mut stream, "/query/7");
            answers.push(response(&mut stream).lines().last().unwrap().parse::<u64>().unwrap());
        }
        answers
    };
    thread::scope(|scope| {
        let (start, mut cheap) = (Instant::now(), connect());
        let clients =
            Vec::from_iter((0..2 * run.flavour.threads()).map(|_| scope.spawn(make_queries)));
        let p99 = p99(run, || {
            request(&mut cheap, "/");
            expect(&mut cheap, "hello\n");
        });
        done.store(true, Relaxed);
        let answers = Vec::from_iter(clients.into_iter().flat_map(|client| client.join().unwrap()));
        assert!(answers.iter().all(|answer| *answer == answers[0]));
        Figures { p99, query: start.elapsed().as_nanos() as f64 / answers.len() as f64 }
    })
}

/// What it costs a loop to offer to give way in each round.
async fn rounds(count: u64) -> u64 {
    for round in 0..count {
        std::hint::black_box(round);
        give_way().await;
    }
    count
}
