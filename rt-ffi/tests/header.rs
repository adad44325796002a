//! Generates `include/rt.h` with cbindgen, and fails if the committed copy differs.
//!
//! `RT_UPDATE_HEADER=1 cargo test -p rt-ffi --test header` rewrites it.

#![cfg(not(rt_loom))]

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use cbindgen::{Builder, Config, DocumentationStyle, Language, Style};

/// The files and folders that declare something, in the header's order.
const SOURCES: &[&str] = &[
    "api/version.rs",
    "boundary/status.rs",
    "api/status.rs",
    "api/options.rs",
    "runtime/mod.rs",
    "api/runtime.rs",
    "api/reference.rs",
    "host/body.rs",
    "host/context.rs",
    "host/outcome.rs",
    "host/value.rs",
    "op/join.rs",
    "api/task.rs",
    "api/fiber.rs",
    "api/waker.rs",
    "api/op.rs",
    "api/cq.rs",
    "api/time.rs",
    "api/channel.rs",
    "api/broadcast.rs",
    "api/lock.rs",
    "api/token.rs",
    "api/set.rs",
    "api/io",
    "api/diagnostics.rs",
    "api/trace.rs",
];

/// The argument types, as the plain pointers that they wrap. cbindgen would give each a typedef.
const POINTERS: &[(&str, &str)] = &[
    (": VersionedIn<Options>", ": *const Options"),
    (": VersionedIn<SpawnOptions>", ": *const SpawnOptions"),
    (": VersionedIn<ProcessOptions>", ": *const ProcessOptions"),
    (": In<Address>", ": *const Address"),
    (": In<Slice>", ": *const Slice"),
    (": In<c_int>", ": *const c_int"),
    (": Strings", ": *const *const c_char"),
    (": StaticRef<TaskVtable>", ": *const TaskVtable"),
    (": Counted<", ": NonNull<"),
    (": VersionedOut<", ": NonNull<"),
    (": InOut<", ": NonNull<"),
    (": Owned<", ": NonNull<"),
    (": Out<Opaque>", ": *mut *mut c_void"),
    (": Out<", ": NonNull<"),
    (": OutBytes", ": *mut c_void"),
    (": InBytes", ": *const c_void"),
    (": OwnedText", ": *mut c_char"),
    (": Text", ": *const c_char"),
    (": Opaque,", ": *mut c_void,"),
    (": Opaque)", ": *mut c_void)"),
    ("*mut Opaque", "*mut *mut c_void"),
    ("-> Opaque", "-> *mut c_void"),
];

/// The text of a file, or of a folder's files in the order of their names.
fn read(path: &Path) -> String {
    let Ok(entries) = fs::read_dir(path) else { return fs::read_to_string(path).unwrap() };
    let files: BTreeSet<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.iter().map(|file| read(file)).collect()
}

/// Each type's name in Rust, and in C, which is its `#[doc(alias)]`.
fn names(source: &str) -> impl Iterator<Item = (String, String)> {
    source.split("#[doc(alias = \"").skip(1).map(|item| {
        let (c, item) = item.split_once('"').unwrap();
        let words = item.split(|c: char| !c.is_alphanumeric());
        let rust = words.skip_while(|word| !["struct", "type"].contains(word)).nth(1).unwrap();
        (rust.into(), c.into())
    })
}

fn generate(root: &Path) -> String {
    let source: String = SOURCES.iter().map(|name| read(&root.join("src").join(name))).collect();
    let is_left_out = |line: &str| {
        line.starts_with("//!")
            || line.starts_with("#![")
            || line.contains("mod ") && line.ends_with(';')
    };
    let source: String =
        source.lines().filter(|line| !is_left_out(line)).flat_map(|line| [line, "\n"]).collect();
    let source = POINTERS.iter().fold(source, |source, (from, to)| source.replace(from, to));
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rt_h.rs");
    fs::write(&path, &source).unwrap();

    let mut config = Config {
        language: Language::C,
        style: Style::Both,
        documentation_style: DocumentationStyle::Doxy,
        header: Some(read(&root.join("preamble.h")).trim_end().into()),
        include_guard: Some("RT_H_INCLUDED".into()),
        no_includes: true,
        sys_includes: ["stdbool.h", "stddef.h", "stdint.h"].map(Into::into).into(),
        cpp_compat: true,
        usize_is_size_t: true,
        tab_width: 4,
        ..Config::default()
    };
    config.defines.insert("windows".into(), "_WIN32".into());
    config.export.rename = names(&source).collect();
    let mut header = Vec::new();
    Builder::new().with_config(config).with_src(path).generate().unwrap().write(&mut header);
    String::from_utf8(header).unwrap().lines().map(|line| tidy(line) + "\n").collect()
}

/// Puts a negative constant in parentheses, and writes comments and handles as C does.
fn tidy(line: &str) -> String {
    match line.split_once(" -") {
        Some((name, digits)) if line.starts_with("#define") => format!("{name} (-{digits})"),
        _ if line.starts_with("typedef struct") => line.into(),
        _ => line.replace("struct rt_", "rt_").replace('`', ""),
    }
}

#[test]
fn the_committed_header_is_fresh() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (path, fresh) = (root.join("../include/rt.h"), generate(root));
    if env::var_os("RT_UPDATE_HEADER").is_some() {
        fs::write(&path, &fresh).unwrap();
    }
    assert!(
        fs::read_to_string(&path).unwrap() == fresh,
        "include/rt.h is stale: run `RT_UPDATE_HEADER=1 cargo test -p rt-ffi --test header`"
    );
}
