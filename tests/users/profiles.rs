//! Programs built with other profiles than our tests are.

use std::os::unix::process::ExitStatusExt;

use crate::workspace::{ROOT, Workspace, facade};

#[test]
fn rt_profile_works_in_a_release_build_that_never_names_it() {
    let workspace = Workspace::new();
    let options = format!("path = '{ROOT}', package = 'rt-async', features = ['rt']");
    let program = "fn main() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.block_on(runtime.spawn(async {})).unwrap();
    }";
    workspace.member("plain", 2024, &format!("tokio = {{ {options} }}"), "main.rs", program);
    let output = workspace.cargo(&["run", "--release", "--config", "env.RT_PROFILE = '1'"]);
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && stderr.contains("src/main.rs:3 "), "{stderr}");
}

#[test]
fn with_panic_abort_everything_works_until_something_panics() {
    const SIGABRT: i32 = 6;
    let workspace = Workspace::new();
    workspace.set_tables("panic = 'abort'");
    workspace.member("aborting", 2024, &facade(), "main.rs", include_str!("programs/aborting.rs"));
    assert_eq!(workspace.cargo_cleanly(&["run"]), "cancelled, and shut down\n");
    for place in ["task", "job", "destructor"] {
        let output = workspace.cargo(&["run", "--", place]);
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.signal(), &*output.stdout), (Some(SIGABRT), &[][..]), "{stderr}");
        assert!(stderr.contains(&format!("in the {place}")), "{stderr}");
    }
}
