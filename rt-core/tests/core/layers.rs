//! Rules about the source tree.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

/// The Rust files in `folder`, at any depth.
fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|it| it == "rs")).collect()
}

/// A file's text, without its comments and without the module of tests at its end.
fn code(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    Vec::from_iter(lines.map(|line| line.split("//").next().unwrap())).join("\n")
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

/// The first segment of each path that starts with `crate::`, those in `crate::{..}` included.
fn names_from_the_root(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for rest in code.split("crate::").skip(1) {
        names.push(first_word(rest));
        let mut depth = 0;
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (0, _) => break,
                (1, '{' | ',') => names.push(first_word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

/// The `src` folder of each crate of the runtime, and the facade's.
fn crate_roots() -> Vec<PathBuf> {
    let workspace = Path::new(CRATE).parent().unwrap();
    let crates = fs::read_dir(workspace).unwrap().map(|entry| entry.unwrap());
    let ours = crates.filter(|entry| entry.file_name().to_string_lossy().starts_with("rt-"));
    let folders = ours.map(|entry| entry.path()).chain([workspace.into()]).map(|it| it.join("src"));
    folders.filter(|it| it.is_dir()).collect()
}

/// Each top-level module under `root`, paired with every other name that it takes from `crate::`.
fn uses(root: &Path) -> BTreeSet<(String, String)> {
    let mut uses = BTreeSet::new();
    for path in sources(root) {
        let file = path.strip_prefix(root).unwrap();
        let parts = Vec::from_iter(file.iter().map(|part| first_word(part.to_str().unwrap())));
        if !parts.iter().any(|part| ["lib", "tests", "models"].contains(part)) {
            let code = code(&path).replace("$crate::", "");
            let names = names_from_the_root(&code).into_iter().filter(|name| *name != parts[0]);
            uses.extend(names.map(|name| (parts[0].into(), name.into())));
        }
    }
    uses
}

#[test]
fn no_crate_has_a_cycle_among_its_modules() {
    let all = Vec::from_iter(crate_roots().into_iter().map(|root| (uses(&root), root)));
    assert!(all.iter().map(|(uses, _)| uses.len()).sum::<usize>() > 100);
    for (mut left, root) in all {
        // A module that uses none of those that are left is in no cycle.
        while let Some(leaf) = left.iter().find(|it| left.iter().all(|other| other.0 != it.1)) {
            left.remove(&leaf.clone());
        }
        assert!(left.is_empty(), "{}: {left:#?}", root.display());
    }
}

#[test]
fn each_module_uses_only_those_of_earlier_layers() {
    let root = Path::new(CRATE).join("src");
    let lib = fs::read_to_string(root.join("lib.rs")).unwrap();
    let mut layers = HashMap::new();
    for (layer, group) in lib.split("\n\n").enumerate() {
        let modules = group.lines().map(|line| line.trim_start_matches("pub "));
        layers.extend(modules.filter_map(|it| Some((first_word(it.strip_prefix("mod ")?), layer))));
    }
    let mut wrong = uses(&root);
    assert!(wrong.len() > 30);
    wrong.retain(|(user, used)| layers.get(&**used).is_none_or(|&used| used >= layers[&**user]));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// That call interrupts every core that runs one of the process's threads.
#[test]
fn no_crate_calls_membarrier() {
    let files = Vec::from_iter(crate_roots().iter().flat_map(|it| sources(it)));
    assert!(files.len() > 50);
    for file in files {
        assert!(!code(&file).to_lowercase().contains("membarrier"), "{}", file.display());
    }
}
