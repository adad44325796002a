//! A mistake in a macro gives an error at the user's own tokens, and none anywhere else.

use std::collections::BTreeMap;

use crate::workspace::{Workspace, facade};

/// Where an error is, as a line and a column, and what it says.
type Errors = BTreeMap<(usize, usize), String>;

/// A comment `// ^ text` expects an error that says `text` in the line above, at the caret.
fn expected(source: &str) -> Errors {
    let carets = source.lines().enumerate().filter_map(|(line_above, line)| {
        let (indent, text) = line.strip_prefix("//")?.split_once("^ ")?;
        Some(((line_above, indent.len() + 3), text.to_owned()))
    });
    carets.collect()
}

fn check(name: &str, source: &str) {
    let workspace = Workspace::new();
    workspace.member(name, 2024, &facade(), "lib.rs", source);
    let output = workspace.cargo(&["check", "--message-format=short"]);
    let report = String::from_utf8(output.stderr).unwrap();

    let expected = expected(source);
    let mut unseen = expected.clone();
    for line in report.lines().filter(|line| !line.starts_with("error: could not compile")) {
        let expectation = line.split_once("/src/lib.rs:").and_then(|(_, place)| {
            let mut numbers = place.split(':').map(str::parse);
            let place = (numbers.next()?.ok()?, numbers.next()?.ok()?);
            unseen.remove(&place);
            expected.get(&place)
        });
        assert!(expectation.is_some_and(|text| line.contains(text)), "{line}\n\nin\n{report}");
    }
    assert!(unseen.is_empty(), "missing {unseen:?} in\n{report}");
}

#[test]
fn in_the_attributes() {
    check("attributes", include_str!("programs/wrong_attributes.rs"));
}

#[test]
fn in_the_body_of_an_entry_point() {
    check("body", include_str!("programs/wrong_body.rs"));
}

#[test]
fn in_syntax() {
    check("syntax", include_str!("programs/wrong_syntax.rs"));
}

#[test]
fn in_types() {
    check("types", include_str!("programs/wrong_types.rs"));
}
