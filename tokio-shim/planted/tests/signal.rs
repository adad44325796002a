//! One signal names each guilty line, and its cause, while every worker is stuck.

use std::io::{BufRead, BufReader, Lines, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, ChildStdout, Command, Stdio};

/// `src/main.rs:N`, for the line that has this comment.
fn line(mark: &str) -> String {
    let mut lines = include_str!("../src/main.rs").lines();
    let place = lines.position(|line| line.ends_with(&format!("// ({mark})"))).expect(mark);
    format!("src/main.rs:{}", place + 1)
}

/// It ends when this is dropped, with its stdin.
struct Service {
    child: Child,
    address: String,
    steps: Lines<BufReader<ChildStdout>>,
    errors: Lines<BufReader<ChildStderr>>,
    requests: Vec<TcpStream>,
}

impl Service {
    fn start(variable: &str, value: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_planted"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.env(variable, value).spawn().unwrap();
        let mut steps = BufReader::new(child.stdout.take().unwrap()).lines();
        let errors = BufReader::new(child.stderr.take().unwrap()).lines();
        Self { child, address: steps.next().unwrap().unwrap(), steps, errors, requests: Vec::new() }
    }

    /// Sends these requests, and waits until each is about to wait.
    fn request(&mut self, routes: &[&str]) {
        for route in routes {
            let mut request = TcpStream::connect(&self.address).unwrap();
            write!(request, "GET /{route} HTTP/1.1\r\nHost: shop\r\n\r\n").unwrap();
            self.requests.push(request);
        }
        assert_eq!(self.steps.by_ref().take(routes.len()).count(), routes.len());
    }

    /// What it prints, up to a line that has `last`.
    fn read_until(&mut self, last: &str) -> String {
        let mut text = String::new();
        while !text.contains(last) {
            text += &(self.errors.next().expect(&text).unwrap() + "\n");
        }
        text
    }
}

/// The lines of a report from one that has `first` to the next that is indented no further.
fn section<'a>(text: &'a str, first: &str) -> Vec<&'a str> {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '×']).len();
    let mut lines = text.lines().skip_while(|line| !line.contains(first));
    let first = lines.next().unwrap_or_else(|| panic!("no {first:?} in\n{text}"));
    let is_inside = |line: &&str| indent(line) > indent(first) && !line.contains(" × ");
    std::iter::once(first).chain(lines.take_while(is_inside)).collect()
}

/// Whether `line` has these words in this order, none of them as the start of a longer number.
fn says(line: &str, words: &[&str]) -> bool {
    let after = |rest: &'_ str, word: &str| {
        let mut ends = rest.match_indices(word).map(|(at, _)| at + word.len());
        ends.find(|&end| !word.contains(".rs:") || !rest[end..].starts_with(char::is_numeric))
    };
    words.iter().try_fold(line, |rest, word| Some(&rest[after(rest, word)?..])).is_some()
}

#[track_caller]
fn assert_says(text: &str, words: &[&str]) {
    assert!(says(text, words), "{words:?} is not in\n{text}");
}

/// The culprit is in a sleep, and the victim in the mutex.
fn assert_tells_culprit_from_victim(text: &str) {
    let lines = Vec::from_iter(text.lines());
    let called_from =
        |mark| lines.windows(2).find(|it| says(it[1], &[&line(mark)])).expect(text)[0];
    assert_says(called_from("culprit"), &["sleep", "std/src/thread"]);
    assert_says(called_from("victim"), &["lock", "mutex.rs"]);
}

#[test]
fn one_signal_names_each_guilty_line_and_its_cause() {
    let mut service = Service::start("RT_DUMP", "USR1");
    service.request(&["buy", "refund", "checkout"]);
    service.request(&["audit"; 40]);
    // Each holds a worker, which has so ended all earlier polls.
    service.request(&["reprice"; 2]);

    // The program goes on, and a dump changes nothing. On a busy machine the first may come before
    // the last two requests have reached their calls.
    let mut dumps = std::iter::repeat_with(|| {
        let id = service.child.id().to_string();
        assert!(Command::new("sh").args(["-c", "kill -USR1 $0", &id]).status().unwrap().success());
        service.read_until(&format!("at {}\n", line("main waits")))
    });
    let is_settled =
        |dump: &String| ["culprit", "victim"].iter().all(|it| says(dump, &[&line(it)]));
    let first = dumps.by_ref().take(5).find(is_settled).expect("no dump shows both stuck threads");
    println!("{first}");
    for dump in [first, dumps.next().unwrap()] {
        let deadlock = section(&dump, "deadlock:");
        assert_eq!(deadlock.len(), 3, "{dump}");
        assert_says(
            deadlock[1],
            &["waits at", &line("buy waits"), "took at", &line("refund takes")],
        );
        assert_says(
            deadlock[2],
            &["waits at", &line("refund waits"), "took at", &line("buy takes")],
        );

        let futurelock = section(&dump, "futurelock:");
        assert_eq!(futurelock.len(), 3, "{dump}");
        assert_says(futurelock[1], &["no longer polls", &line("futurelock asks")]);
        assert_says(futurelock[2], &[&line("futurelock waits")]);
        assert_eq!((dump.matches("deadlock").count(), dump.matches("futurelock").count()), (1, 1));

        let (waits, holds) = (line("audit waits"), line("audit holds"));
        let healthy = section(&dump, " 39 × ").join("\n");
        assert_says(
            &healthy,
            &["lock, for", "held by task", &waits, "timer at", &holds, "\n", &waits],
        );

        assert_tells_culprit_from_victim(&dump);
        assert!(!dump.contains("rt-task/") && !dump.contains("rt-sync/"), "{dump}");
    }
}

#[test]
fn stall_reports_tell_the_culprit_from_its_victim() {
    // Long enough for a thread on a busy machine to reach its call.
    let mut service = Service::start("RT_STALL", "1s");
    service.request(&["reprice"; 2]);
    let mut text = String::new();
    while !(text.contains(&line("culprit")) && text.contains(&line("victim"))) {
        text += &service.read_until("\n");
    }
    println!("{text}");
    assert_says(&text, &["rt: task ", " has held worker "]);
    assert_tells_culprit_from_victim(&text);
}
