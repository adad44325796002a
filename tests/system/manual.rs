//! No Rust sample in the manual goes untested.

use std::fs;
use std::path::Path;

#[test]
fn every_page_with_a_rust_sample_is_a_doctest() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut paths = vec![root.join("README.md"), root.join("docs")];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if fs::read_to_string(&path).is_ok_and(|page| page.contains("```rust")) {
            let page = path.strip_prefix(root).unwrap().to_str().unwrap().replace('\\', "/");
            let line = format!("#[doc = include_str!(\"../{page}\")]");
            let listed = include_str!("../../src/manual.rs").contains(&line);
            assert!(listed, "add `{line} mod name {{}}` to src/manual.rs");
        }
    }
}
