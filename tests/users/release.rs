//! The linker keeps what a program never names.

use crate::workspace::{FACADE, Workspace};

#[test]
fn rt_profile_works_in_a_release_build_that_never_names_it() {
    let workspace = Workspace::new("release");
    let options = format!("path = '{FACADE}', package = 'rt-async', features = ['rt']");
    let program = "fn main() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.block_on(runtime.spawn(async {})).unwrap();
    }";
    workspace.member("plain", 2024, &format!("tokio = {{ {options} }}"), "main.rs", program);
    let output = workspace.cargo(&["run", "--release", "--config", "env.RT_PROFILE = '1'"]);
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && stderr.contains("src/main.rs:3 "), "{stderr}");
}
