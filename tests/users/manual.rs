//! The manual's pages: their samples, for other tests to follow, and their links.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::workspace::{ROOT, run};

/// The first block of `language` on `page` that holds `text`.
#[track_caller]
pub fn sample(page: &str, language: &str, text: &str) -> String {
    let page = fs::read_to_string(Path::new(ROOT).join(page)).unwrap();
    let blocks = page.split("```").skip(1).step_by(2);
    let mut blocks = blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    blocks.find(|block| block.contains(text)).expect("the page has no such sample").to_owned()
}

/// What the README's Rust program prints.
pub const FIRST_OUTPUT: &str = "got 1\ngot 2\ngot 3\n";

/// The README's Rust program, with the facade under the name `facade`.
pub fn first_program(facade: &str) -> String {
    sample("README.md", "rust", "main").replace("rt::", &format!("{facade}::"))
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(page).unwrap().to_lowercase();
    text.lines().filter(|line| line.starts_with('#')).any(|line| {
        let heading = line.trim_start_matches(['#', ' ']).replace(' ', "-");
        heading.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "") == anchor
    })
}

#[test]
fn every_link_leads_somewhere() {
    let (mut paths, mut broken) =
        (["README.md", "docs"].map(|p| Path::new(ROOT).join(p)).to_vec(), vec![]);
    while let Some(page) = paths.pop() {
        if page.is_dir() {
            paths.extend(page.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let prose: String = fs::read_to_string(&page).unwrap().split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || has_heading(&target, anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_table_of_protocols_names_real_code_and_models() {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let (_, table) = page.split_once("| code | models |\n").unwrap();
    for row in table.lines().skip(1) {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let source = Path::new(ROOT).join(cells[1]).join("src");
        for name in cells[3..].iter().flat_map(|cell| cell.split('`').skip(1).step_by(2)) {
            if !source.join(name).exists() {
                let model = format!("fn {}", name.trim_end_matches('…'));
                run(Command::new("grep").args(["-r", &model]).arg(&source));
            }
        }
    }
}
