//! Generates `include/rt.h` with cbindgen, and fails if the committed copy differs.
//!
//! `RT_UPDATE_HEADER=1 cargo test -p rt-ffi --test header` rewrites it.

#![cfg(not(rt_loom))]

use std::path::Path;
use std::{env, fs};

use cbindgen::{Builder, Config, DocumentationStyle, Language, Style};

/// The files that declare something, in the header's order.
const SOURCES: &[&str] = &[
    "api/version",
    "api/status",
    "api/runtime",
    "joint",
    "api/task",
    "api/waker",
    "api/op",
    "api/cq",
    "api/time",
    "api/channel",
    "api/lock",
    "api/token",
    "api/set",
];

const NAMES: &[(&str, &str)] = &[
    ("Callback", "rt_callback"),
    ("Completion", "rt_completion"),
    ("Cq", "rt_cq"),
    ("DropFn", "rt_drop_fn"),
    ("Joint", "rt_task"),
    ("Mutex", "rt_mutex"),
    ("Op", "rt_op"),
    ("OpResult", "rt_result"),
    ("Options", "rt_options"),
    ("PlainFn", "rt_fn"),
    ("Receiver", "rt_receiver"),
    ("Runtime", "rt_runtime"),
    ("Semaphore", "rt_semaphore"),
    ("Sender", "rt_sender"),
    ("Set", "rt_set"),
    ("Status", "rt_status"),
    ("TaskContext", "rt_context"),
    ("TaskVtable", "rt_task_vtable"),
    ("TaskWaker", "rt_waker"),
    ("Token", "rt_token"),
];

/// The argument types, as the plain pointers that they wrap. cbindgen would give each a typedef.
const POINTERS: &[(&str, &str)] = &[
    (": Growing<Options>", ": *const Options"),
    (": Lasting<TaskVtable>", ": *const TaskVtable"),
    (": Counted<", ": NonNull<"),
    (": Lent<", ": NonNull<"),
    (": Owned<", ": NonNull<"),
    (": Out<Opaque>", ": *mut *mut c_void"),
    (": Out<", ": NonNull<"),
    (": Text", ": *const c_char"),
    (": Opaque,", ": *mut c_void,"),
    (": Opaque)", ": *mut c_void)"),
    ("*mut Opaque", "*mut *mut c_void"),
    ("-> Opaque", "-> *mut c_void"),
];

fn generate(root: &Path) -> String {
    let read = |name: &str| fs::read_to_string(root.join(name)).unwrap();
    let mut source = String::new();
    for name in SOURCES {
        let file = read(&format!("src/{name}.rs"));
        source.extend(file.lines().filter(|line| !line.starts_with("//!")).flat_map(|l| [l, "\n"]));
    }
    let source = POINTERS.iter().fold(source, |source, (from, to)| source.replace(from, to));
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rt_h.rs");
    fs::write(&path, source.replace("pub(crate) struct Joint", "pub struct Joint")).unwrap();

    let mut config = Config::default();
    config.language = Language::C;
    config.style = Style::Both;
    config.documentation_style = DocumentationStyle::Doxy;
    config.header = Some(read("preamble.h").trim_end().into());
    config.include_guard = Some("RT_H_INCLUDED".into());
    config.sys_includes = ["stdbool.h", "stddef.h", "stdint.h"].map(Into::into).into();
    (config.no_includes, config.cpp_compat, config.usize_is_size_t) = (true, true, true);
    config.tab_width = 4;
    config.export.rename = NAMES.iter().map(|&(rust, c)| (rust.into(), c.into())).collect();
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
