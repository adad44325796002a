//! The child for the tests of processes, so that they need no shell. Each argument is one step.
//!
//! | step | does |
//! | --- | --- |
//! | `cat` | copies its input to its output |
//! | `out=N`, `err=N` | writes so many `a`s to its output, or `b`s to its error |
//! | `yes` | writes until that fails |
//! | `exit=N` | ends with that status |
//! | `env=NAME`, `dir` | writes that variable or its directory, and a bar |
//! | anything else | writes the argument, and a bar |

use std::io::{self, Result, Write};

fn main() -> Result<()> {
    let mut out = io::stdout();
    for step in std::env::args().skip(1) {
        let (name, value) = step.split_once('=').unwrap_or((&step, ""));
        match (name, value.parse()) {
            ("cat", _) => {
                let mut chunk = [0; 8192];
                while let count @ 1.. = io::Read::read(&mut io::stdin(), &mut chunk)? {
                    out.write_all(&chunk[..count]).and(out.flush())?;
                }
            }
            ("out", Ok(count)) => out.write_all(&vec![b'a'; count])?,
            ("err", Ok(count)) => io::stderr().write_all(&vec![b'b'; count])?,
            ("yes", _) => loop {
                writeln!(out, "y")?;
            },
            ("exit", Ok(status)) => std::process::exit(status as i32),
            ("env", _) => write!(out, "{}|", std::env::var(value).unwrap_or_default())?,
            ("dir", _) => write!(out, "{}|", std::env::current_dir()?.display())?,
            _ => write!(out, "{step}|")?,
        }
        out.flush()?;
    }
    Ok(())
}
