//! The macros find the runtime however a crate depends on it.

use crate::workspace::{ROOT, Workspace, facade};

#[test]
fn every_macro_works_by_every_route() {
    let workspace = Workspace::new();
    let source = format!("path = '{ROOT}', features = ['full']");
    let unrenamed = facade();
    let renamed = |name| format!("{name} = {{ package = 'rt-async', {source} }}");
    workspace.member(
        "framework",
        2024,
        &unrenamed,
        "lib.rs",
        "pub use rt::{self, self as engine};",
    );
    let framework = "framework.path = '../framework'";
    let shim = format!("tokio = {{ path = '{ROOT}/tokio-shim', features = ['full'] }}");
    let shim_and_more = format!("{shim}\n[dev-dependencies]\n{unrenamed}");
    let inherited = "inherited = { workspace = true, features = ['full'] }";
    let per_target = format!("[target.'cfg(all())'.dependencies]\n{}", renamed("tokio"));

    // A name, an edition, the dependency, the facade's path, and the attributes' options.
    let routes = [
        ("unrenamed", 2024, &*unrenamed, "rt", ""),
        ("renamed", 2021, &renamed("tokio"), "tokio", ""),
        ("hyphenated", 2018, &renamed("my-runtime"), "my_runtime", ""),
        ("underscored", 2024, &renamed("rt_async"), "rt_async", ""),
        ("inheriting", 2024, inherited, "inherited", ""),
        ("per-target", 2024, &per_target, "tokio", ""),
        ("shimmed", 2021, &shim, "tokio", ""),
        ("tested-directly", 2021, &shim_and_more, "tokio", ""),
        ("re-exported", 2024, framework, "framework::rt", ""),
        ("aliased", 2024, framework, "framework::engine", "crate = \"::framework::engine\""),
    ];
    for (name, edition, dependency, path, options) in routes {
        let program = include_str!("programs/strict.rs");
        let program = program.replace("FACADE", path).replace("OPTIONS", options);
        workspace.member(name, edition, dependency, "main.rs", &program);
    }
    for (name, ..) in routes {
        assert_eq!(workspace.cargo_cleanly(&["run", "--package", name]), "sum: 21\n", "{name}");
    }
    let report = workspace.cargo_cleanly(&["test", "--bins"]);
    assert_eq!(report.matches("ok. 1 passed").count(), routes.len(), "{report}");
}

#[test]
fn the_attributes_work_in_a_build_script_and_in_cfg_attr() {
    let workspace = Workspace::new();
    let source = format!("package = 'rt-async', path = '{ROOT}', features = ['full']");
    workspace.member("re-exporter", 2024, &facade(), "lib.rs", "pub use rt;");
    let dependencies = format!(
        "re-exporter.path = '../re-exporter'\n[build-dependencies]\nengine = {{ {source} }}"
    );
    let program = r#"#[cfg_attr(all(), re_exporter::rt::main(flavor = "local"))]
        async fn main() { print!(env!("FROM_SCRIPT")) }"#;
    workspace.member("scripted", 2024, &dependencies, "main.rs", program);
    let script =
        r#"#[engine::main] async fn main() { println!("cargo::rustc-env=FROM_SCRIPT=ran") }"#;
    workspace.write("members/scripted/build.rs", script);
    assert_eq!(workspace.cargo_cleanly(&["run", "--package", "scripted"]), "ran");
}
