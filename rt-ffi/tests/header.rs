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
    "api/options",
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
    "api/watch",
    "api/tcp",
    "api/diagnostics",
    "api/trace",
];

const NAMES: &[(&str, &str)] = &[
    ("Address", "rt_address"),
    ("Callback", "rt_callback"),
    ("Completion", "rt_completion"),
    ("Cq", "rt_cq"),
    ("DropFn", "rt_drop_fn"),
    ("Joint", "rt_task"),
    ("Listener", "rt_listener"),
    ("Metrics", "rt_metrics"),
    ("Mutex", "rt_mutex"),
    ("Op", "rt_op"),
    ("OpResult", "rt_result"),
    ("Options", "rt_options"),
    ("PlainFn", "rt_fn"),
    ("Profile", "rt_profile"),
    ("Receiver", "rt_receiver"),
    ("ReportFn", "rt_report_fn"),
    ("Runtime", "rt_runtime"),
    ("Semaphore", "rt_semaphore"),
    ("Sender", "rt_sender"),
    ("Set", "rt_set"),
    ("Status", "rt_status"),
    ("TaskContext", "rt_context"),
    ("TaskInfo", "rt_task_info"),
    ("TaskVtable", "rt_task_vtable"),
    ("TaskWaker", "rt_waker"),
    ("Tcp", "rt_tcp"),
    ("Timeline", "rt_timeline"),
    ("Token", "rt_token"),
    ("Watch", "rt_watch"),
];

/// The argument types, as the plain pointers that they wrap. cbindgen would give each a typedef.
const POINTERS: &[(&str, &str)] = &[
    (": Growing<Options>", ": *const Options"),
    (": Lasting<TaskVtable>", ": *const TaskVtable"),
    (": Counted<", ": NonNull<"),
    (": Filled<", ": NonNull<"),
    (": Lent<", ": NonNull<"),
    (": Owned<", ": NonNull<"),
    (": Out<Opaque>", ": *mut *mut c_void"),
    (": Out<", ": NonNull<"),
    (": Room", ": *mut c_void"),
    (": Data", ": *const c_void"),
    (": OwnedText", ": *mut c_char"),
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
        let is_inner = |line: &str| line.starts_with("//!") || line.starts_with("#![");
        source.extend(file.lines().filter(|line| !is_inner(line)).flat_map(|l| [l, "\n"]));
    }
    let source = POINTERS.iter().fold(source, |source, (from, to)| source.replace(from, to));
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rt_h.rs");
    fs::write(&path, source.replace("pub(crate) struct Joint", "pub struct Joint")).unwrap();

    let mut config = Config {
        language: Language::C,
        style: Style::Both,
        documentation_style: DocumentationStyle::Doxy,
        header: Some(read("preamble.h").trim_end().into()),
        include_guard: Some("RT_H_INCLUDED".into()),
        no_includes: true,
        sys_includes: ["stdbool.h", "stddef.h", "stdint.h"].map(Into::into).into(),
        cpp_compat: true,
        usize_is_size_t: true,
        tab_width: 4,
        ..Config::default()
    };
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
