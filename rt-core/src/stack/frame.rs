//! One frame of a stack, and whose code it is.

#![forbid(unsafe_code)]

use std::fmt;
use std::panic::Location;
use std::path::Path;

/// The runtime's crates, as their folders are named.
const RUNTIME: [&str; 9] = [
    "rt-async",
    "rt-blocking",
    "rt-core",
    "rt-ffi",
    "rt-io",
    "rt-sync",
    "rt-task",
    "rt-time",
    "rt-trace",
];
/// Crates that, like the runtime, only carry a poll from the user's code to a wait.
const PLUMBING: [&str; 10] = [
    "backtrace",
    "corosensei",
    "futures-channel",
    "futures-core",
    "futures-task",
    "futures-util",
    "pin-project-lite",
    "tokio-stream",
    "tokio-util",
    "tracing",
];
const STD: [&str; 3] = ["alloc", "core", "std"];
/// The facade's macros, whose folder is the root of a checkout and may have any name.
const MACROS: [&str; 3] = ["src/macros/join.rs", "src/macros/select.rs", "src/macros/wait.rs"];
/// The outermost function on a stack of corosensei's.
const FIBER_ENTRY: &str = "stack_init_trampoline";
/// Where a poll begins, by file and by symbol.
const ROOTS: [&str; 4] = [
    "rt-task/src/task/cell.rs",
    "rt_task::task::cell::",
    "rt-core/src/worker/block_on.rs",
    "rt_core::worker::block_on::",
];

/// A call in a [`Stack`](super::Stack).
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub struct Frame {
    /// The function, or `?` if the program has no symbols.
    pub function: String,
    /// Its file, if there is debug info. A path under the current directory is relative to that, and a
    /// dependency's starts at its crate.
    pub file: Option<String>,
    /// The line of the call or the `.await`, likewise.
    pub line: Option<u32>,
    /// It tells two `.await`s on one line apart.
    pub(super) column: Option<u32>,
    pub(crate) origin: Origin,
}

/// Whose code a frame is.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Origin {
    /// The program's own, or not known to be anybody else's.
    Program,
    /// That of a dependency, which Cargo fetched.
    Library(String),
    Std,
    /// The runtime's, or that of a crate like it.
    Plumbing,
    /// The runtime's call of a task's `poll`.
    Root,
}

impl Frame {
    /// It goes by the file if there is one, since line tables give a function's name without its crate.
    pub(super) fn new(function: Option<String>, file: Option<&str>, line: Option<u32>) -> Self {
        let function = function.map_or_else(|| "?".into(), without_signature);
        let (origin, file) = match file.map(|file| classify_file(&file.replace('\\', "/"))) {
            Some((origin, file)) => (origin, Some(file)),
            None => (classify_symbol(&function), None),
        };
        let line = line.filter(|&line| line != 0);
        Self { function: tidy(&function), file, line, column: None, origin }
    }

    pub(super) fn is_users(&self) -> bool {
        matches!(self.origin, Origin::Program | Origin::Library(_))
    }

    /// `file:line`, or else the function.
    pub(crate) fn place(&self) -> String {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{file}:{line}"),
            _ => self.function.clone(),
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.function)?;
        self.file.iter().try_for_each(|file| write!(f, " at {file}"))?;
        self.line.iter().try_for_each(|line| write!(f, ":{line}"))
    }
}

/// `file:line`, where a dependency's file starts at its crate.
pub(crate) fn place_of_site(site: &Location<'_>) -> String {
    let (origin, shown) = classify_file(&site.file().replace('\\', "/"));
    match origin {
        // To a C program the library's lines mean nothing.
        _ if shown.starts_with("rt-ffi") => "rt.h".into(),
        Origin::Library(_) => format!("{shown}:{}", site.line()),
        _ => format!("{}:{}", site.file(), site.line()),
    }
}

/// Also gives the path as it is shown.
fn classify_file(path: &str) -> (Origin, String) {
    let after = |marker: &str| path.rsplit_once(marker).map(|(_, rest)| rest);
    if path.contains("/rustc/") || path.contains("/rustlib/src/") || path.contains("/rust/deps/") {
        return (Origin::Std, after("/library/").unwrap_or(path).into());
    }
    if let Some(header) = after("/include/c++/") {
        return (Origin::Std, header.into());
    } else if let Some(header) = after("include/rt/").filter(|it| it.ends_with(".hpp")) {
        return (Origin::Plumbing, format!("rt/{header}"));
    }
    let start = path.rfind("/src/").map_or(0, |src| path[..src].rfind('/').map_or(0, |at| at + 1));
    let folder = path[start..].split('/').next().unwrap_or_default();
    // A fetched crate's folder ends in its version.
    let is_version = |at: &usize| {
        let mut parts = folder[at + 1..].split('.');
        parts.next().is_some_and(|major| major.parse::<u32>().is_ok()) && parts.next().is_some()
    };
    let version = folder.match_indices('-').map(|(at, _)| at).find(is_version);
    let name = &folder[..version.unwrap_or(folder.len())];
    let within = format!("{name}{}", &path[start + folder.len()..]);
    let origin = if ROOTS.contains(&&*within) {
        Origin::Root
    } else if RUNTIME.contains(&name)
        || PLUMBING.contains(&name)
        || MACROS.iter().any(|it| path.ends_with(it))
    {
        Origin::Plumbing
    } else if path.contains("/registry/src/") || path.contains("/git/checkouts/") {
        Origin::Library(name.into())
    } else {
        let here = std::env::current_dir().ok().filter(|here| here.parent().is_some());
        let relative = here.and_then(|here| Path::new(path).strip_prefix(here).ok());
        return (Origin::Program, relative.map_or(path.into(), |it| it.display().to_string()));
    };
    (origin, path[start..].into())
}

fn classify_symbol(symbol: &str) -> Origin {
    // In `<Type as Trait>::method` the type tells whose it is, unless it is only a parameter.
    let path = symbol.trim_start_matches(['<', '&']).trim_start_matches("mut ");
    let implemented = path.split_once(" as ").filter(|(of, _)| !of.contains("::"));
    let path = implemented.map_or(path, |(_, implemented)| implemented);
    let name = path.split_once("::").map_or("", |(name, _)| name).replace('_', "-");
    if ROOTS.iter().any(|root| path.starts_with(root)) {
        Origin::Root
    } else if STD.contains(&&*name) || symbol == "__rust_try" {
        Origin::Std
    } else if [&RUNTIME[..], &PLUMBING, &["rt"]].concat().contains(&&*name) || symbol == FIBER_ENTRY
    {
        Origin::Plumbing
    } else if name.is_empty() && symbol.starts_with("rt_") {
        // A function of the C library says how its caller waits.
        Origin::Library("rt".into())
    } else {
        Origin::Program
    }
}

/// A name of C++ without its return type, template arguments, parameters and suffixes. Others have none.
fn without_signature(function: String) -> String {
    if !function.trim_end_matches(" const").ends_with([')', ']']) {
        return function;
    }
    // rt.hpp names work that has no function of its own in this way.
    let work = function.strip_prefix("void rt::detail::task_of<");
    let (mut name, mut depth) = (String::new(), 0_usize);
    for c in work.and_then(|it| it.strip_suffix(">()")).unwrap_or(&function).chars() {
        depth += usize::from("(<[".contains(c));
        name.extend((depth == 0).then_some(c));
        depth = depth.saturating_sub(usize::from(")>]".contains(c)));
    }
    let name = name.replace(" const", "");
    let name = name.split_whitespace().next_back().unwrap_or("?").trim_start_matches("::");
    match name.trim_end_matches("::operator") {
        "operator" => "{lambda}".into(),
        name => name.into(),
    }
}

/// A name without what only the compiler cares for: its generic arguments, and the closure that the
/// body of an `async fn` is.
fn tidy(function: &str) -> String {
    let (mut name, mut depth) = (String::new(), 0_usize);
    let mut previous = ' ';
    for c in function.chars() {
        let opens = c == '<' && (depth > 0 || previous.is_alphanumeric() || previous == '}');
        let closes = c == '>' && depth > 0 && previous != '-';
        name.extend((depth == 0 && !opens).then_some(c));
        (depth, previous) = (depth + usize::from(opens) - usize::from(closes), c);
    }
    name.trim_end_matches("::{{closure}}").into()
}

/// The frames to show of an await stack.
pub(super) fn of_future(all: impl Iterator<Item = Frame>, future_type: Option<&str>) -> Vec<Frame> {
    let all = all.take_while(|frame| frame.origin != Origin::Root);
    let mut frames = Vec::from_iter(all.filter(Frame::is_users));
    // The closure of a `select!` or a `join!` is at the very column of its `.await`. An `async` block
    // on that line is not, and is kept, since it may hold guards.
    frames.dedup_by(|outer, inner| {
        let is_repeat = outer.line.is_some()
            && (&outer.file, outer.line, outer.column) == (&inner.file, inner.line, inner.column);
        let is_macro = is_repeat && outer.function != inner.function;
        if is_macro {
            std::mem::swap(outer, inner);
        }
        is_macro
    });
    if frames.is_empty() {
        // All of it may have been inlined into the runtime's call.
        let outermost = future_type.map(|name| Frame::new(Some(name.into()), None, None));
        frames.extend(outermost.filter(Frame::is_users));
    }
    frames
}

/// The frames to show of a thread that is in a poll.
pub(super) fn of_thread(all: impl Iterator<Item = Frame>) -> Vec<Frame> {
    let all = Vec::from_iter(all.take_while(|frame| frame.origin != Origin::Root));
    // What `std` calls in the C library only says how it waits.
    let is_rust = |frame: &Frame| match &frame.file {
        Some(file) => file.ends_with(".rs"),
        None => frame.function.contains("::"),
    };
    let in_std = all.iter().position(is_rust).filter(|&at| all[at].origin == Origin::Std);
    let all = &all[in_std.unwrap_or(0)..];
    let first = all.iter().position(Frame::is_users).unwrap_or(all.len());
    let called = all[..first].last().into_iter();
    called.chain(all[first..].iter().filter(|frame| frame.is_users())).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_tells_whose_a_frame_is() {
        let registry = "/home/me/.cargo/registry/src/index-1949";
        let library = |name: &str| Origin::Library(name.into());
        for (path, origin, shown) in [
            ("/rustc/5980/library/core/src/pin.rs", Origin::Std, "core/src/pin.rs"),
            ("/opt/rt/rt-sync/src/permits.rs", Origin::Plumbing, "rt-sync/src/permits.rs"),
            ("/opt/rt/src/macros/wait.rs", Origin::Plumbing, "rt/src/macros/wait.rs"),
            (
                &format!("{registry}/rt-task-0.1.0/src/task/cell.rs"),
                Origin::Root,
                "rt-task-0.1.0/src/task/cell.rs",
            ),
            (
                &format!("{registry}/md-5-0.11.0-rc.1/src/lib.rs"),
                library("md-5"),
                "md-5-0.11.0-rc.1/src/lib.rs",
            ),
            ("/opt/shop/library/src/main.rs", Origin::Program, "/opt/shop/library/src/main.rs"),
            ("server.c", Origin::Program, "server.c"),
        ] {
            assert_eq!(classify_file(path), (origin, shown.into()));
        }
    }

    #[test]
    fn with_no_file_a_symbol_does() {
        for (symbol, origin) in [
            ("shop::checkout::{{closure}}", Origin::Program),
            ("<shop::Slow<F> as core::future::future::Future>::poll", Origin::Program),
            ("<&mut F as core::future::future::Future>::poll", Origin::Std),
            ("<rt_time::sleep::Sleep as core::future::future::Future>::poll", Origin::Plumbing),
            ("rt_task::task::cell::Cell<F,S>::poll", Origin::Root),
            ("serve_client", Origin::Program),
        ] {
            assert_eq!(classify_symbol(symbol), origin, "{symbol}");
        }
    }

    #[test]
    fn a_name_of_cpp_loses_its_signature() {
        for (symbol, name) in [
            ("shop::pay(_ZN4shop3payEi.Frame*) [clone .actor]", "shop::pay"),
            ("rt::task<int> (anonymous namespace)::pay<long>(long const&)", "pay"),
            ("main::{lambda(int)#1}::operator()(int) const", "main::{lambda#1}"),
            ("void rt::detail::task_of<shop::order<int>>()", "shop::order"),
            ("<(A, B) as shop::Pay>::pay", "<(A, B) as shop::Pay>::pay"),
        ] {
            assert_eq!(without_signature(symbol.into()), name);
        }
    }

    #[test]
    fn a_name_loses_its_generic_arguments_and_closures() {
        assert_eq!(tidy("shop::pay::{{closure}}::{{closure}}"), "shop::pay");
        assert_eq!(tidy("<a::B<C<fn() -> D>> as e::F<G>>::poll"), "<a::B as e::F>::poll");
        assert_eq!(tidy("{async_fn#0}<u8>"), "{async_fn#0}");
    }
}
