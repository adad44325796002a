//! Programs that reach rt through `[patch]`. Each side has a workspace in `shim/`, which is built
//! when a row first needs it.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use harness::{BENCH, Flavour, Row, succeed};

harness::subject!(|| {
    let row = |name: &'static str| {
        Row::new(name, move |run| run.alone(&program("libraries"), name).unwrap())
            .after(|| build("libraries"))
    };
    let libraries = [
        "shim/framed_lines",
        "shim/poll_sender",
        "shim/stream_map",
        "shim/delay_queue",
        "shim/cancel_tasks",
    ];
    let paused = ["paused/sleep", "paused/sleep_among_1000", "paused/advance", "paused/whole_test"]
        .map(|name| row(name).only(Flavour::is_current));
    libraries.map(row).into_iter().chain(paused).collect()
});

/// This side's name, as folders and programs have it.
pub const SIDE: &str = if cfg!(feature = "rt") { "rt" } else { "tokio" };

/// Where [`build`] puts this side's program.
pub fn program(name: &str) -> PathBuf {
    format!("{BENCH}/target/release/{name}-on-{SIDE}").into()
}

/// Builds a program for both sides. The feature of its name gives it its dependencies.
pub fn build(name: &str) -> harness::Result<bool> {
    for side in ["tokio", "rt"] {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.args(["build", "--release", "--quiet", "--features", name]);
        cargo.args(["--target-dir", &format!("{BENCH}/target")]);
        succeed(cargo.current_dir(format!("{BENCH}/shim/on-{side}")))?;
    }
    Ok(true)
}
