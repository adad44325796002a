//! What `cargo package` builds is whole, and each crate in it works without the checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::manual::{FIRST_OUTPUT, first_program, sample};
use crate::workspace::{ROOT, Workspace, kept, run};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The crates below the facade.
fn crates() -> Vec<String> {
    let names = Path::new(ROOT).read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    names.map(|name| name.into_string().unwrap()).filter(|name| name.starts_with("rt-")).collect()
}

/// Unpacks one package into the workspace, and gives the line that puts it in the registry's place.
fn unpack(workspace: &Workspace, name: &str) -> String {
    let archive = kept().join(format!("target/package/{name}-{VERSION}.crate"));
    let folder = workspace.path().join("packages").join(name);
    fs::create_dir_all(&folder).unwrap();
    // Cargo dates every file alike, and would take changed ones as built already.
    let options = ["--extract", "--touch", "--strip-components=1", "--file"];
    run(Command::new("tar").args(options).arg(archive).current_dir(&folder));

    let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
    for key in ["categories", "description", "keywords", "license", "readme", "rust-version"] {
        assert!(manifest.contains(&format!("\n{key} = ")), "{name} has no {key}");
    }
    for file in ["LICENSE-APACHE", "LICENSE-MIT"] {
        let [theirs, ours] = [&folder, Path::new(ROOT)].map(|at| fs::read(at.join(file)).ok());
        assert!(theirs == ours, "{name} has no {file}");
    }
    format!("{name}.path = 'packages/{name}'\n")
}

/// Runs the samples of a crate's README, beside only the crates that the first of them names.
fn run_alone(workspace: &Workspace, name: &str) {
    let sample = sample(&format!("{name}/README.md"), "rust", "");
    let named =
        crates().into_iter().filter(|it| it == name || sample.contains(&it.replace('-', "_")));
    let mut dependencies: String = named.map(|it| format!("{it} = '{VERSION}'\n")).collect();
    dependencies +=
        "futures = { version = '0.3', default-features = false, features = ['executor'] }";
    let member = format!("only-{name}");
    let source = format!("#![doc = include_str!(\"../../../packages/{name}/README.md\")]");
    workspace.member(&member, 2024, &dependencies, "lib.rs", &source);
    let report = workspace.cargo_cleanly(&["test", "--offline", "--doc", "--package", &member]);
    assert!(report.contains("test result: ok") && !report.contains("ok. 0 passed"), "{report}");
}

#[test]
fn the_packages_run_together_and_alone() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["package", "--workspace", "--allow-dirty", "--no-verify", "--target-dir"]);
    run(cargo.arg(kept().join("target")).current_dir(ROOT));

    let workspace = Workspace::new();
    let all = crates().into_iter().chain(["rt-async".into()]);
    let patches: String = all.map(|name| unpack(&workspace, &name)).collect();
    workspace.set_tables(&format!("[patch.crates-io]\n{patches}"));

    let facade = format!("rt-async = {{ version = '{VERSION}', features = ['full'] }}");
    workspace.member("by-package", 2024, &facade, "main.rs", &first_program("rt"));
    // No Rust program can use the C library, but Cargo builds only what something depends on.
    workspace.member("for-c", 2024, &format!("rt-ffi = '{VERSION}'"), "lib.rs", "");
    assert_eq!(
        workspace.cargo_cleanly(&["run", "--offline", "--package", "by-package"]),
        FIRST_OUTPUT
    );
    workspace.cargo_cleanly(&["build", "--offline", "--package", "rt-ffi"]);
    for name in crates().iter().filter(|name| *name != "rt-ffi") {
        run_alone(&workspace, name);
    }
}
