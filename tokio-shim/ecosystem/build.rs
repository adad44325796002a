//! Makes a copy of the graceful-stop example whose token and tracker are tokio-util's.

use std::path::Path;
use std::{env, fs};

fn main() {
    let example = "../../examples/graceful_stop.rs";
    println!("cargo::rerun-if-changed={example}");
    let mut source = fs::read_to_string(example).unwrap().replace("//!", "//");
    for item in ["sync::CancellationToken", "task::TaskTracker"] {
        let import = format!("use tokio::{item};");
        assert!(source.contains(&import), "{example} no longer says `{import}`");
        source = source.replace(&import, &format!("use tokio_util::{item};"));
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join("graceful_stop.rs"), source)
        .unwrap();
}
