//! The other programs that rows need: building them, and running them.
#![forbid(unsafe_code)]

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use crate::Result;

/// The folder `bench/`.
pub const BENCH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Whether a program or a header is there. If not, this says which package has it.
pub fn is_installed(name: &str) -> Result<bool> {
    Ok(Command::new(format!("{BENCH}/../scripts/need")).arg(name).status()?.success())
}

/// Runs a step of a build.
pub fn succeed(command: &mut Command) -> Result<()> {
    if command.status()?.success() { Ok(()) } else { Err(format!("{command:?} failed").into()) }
}

/// Runs a program that prints a cost.
pub fn cost_of(command: &mut Command) -> Result<f64> {
    let problem = match command.stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => {
            let text = String::from_utf8_lossy(&output.stdout);
            match text.trim().parse::<f64>() {
                Ok(cost) if cost.is_finite() && cost >= 0.0 => return Ok(cost),
                _ => format!("{text:?} is not a cost"),
            }
        }
        Ok(output) if output.status.signal() == Some(libc::SIGALRM) => "it hung".to_owned(),
        Ok(output) => output.status.to_string(),
        Err(error) => error.to_string(),
    };
    Err(format!("{command:?} failed: {problem}").into())
}
