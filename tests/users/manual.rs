//! The manual's pages: their samples, for other tests to follow, and their links.

use std::fs;
use std::path::{Path, PathBuf};

use crate::workspace::ROOT;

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

/// The files in a folder and in its folders, or else the file itself.
fn files_under(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = vec![];
    for page in ["README.md", "docs"].iter().flat_map(|it| files_under(&Path::new(ROOT).join(it))) {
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

/// The paths and the names of models in the list of protocols that opens a crate's models.
fn named_in_protocols(models: &str) -> Vec<&str> {
    let (_, list) = models.split_once("//! # Protocols\n").expect("a list of protocols");
    let items = list.split("\n\n").next().unwrap().split("//! - ").skip(1);
    let items = items.map(|item| item.split_once("Code:").expect("a protocol names its code").1);
    items.flat_map(|item| item.split('`').skip(1).step_by(2)).collect()
}

#[test]
fn the_lists_of_protocols_name_real_code_and_every_model() {
    let (mut lists, mut wrong) = (0, vec![]);
    for source in fs::read_dir(ROOT).unwrap().map(|entry| entry.unwrap().path().join("src")) {
        let read = |file: &str| fs::read_to_string(source.join(file));
        let Ok(root) = read("models.rs").or_else(|_| read("models/mod.rs")) else { continue };
        let names = named_in_protocols(&root);
        lists += 1;

        let mut models = vec![];
        for path in files_under(&source) {
            let file = path.strip_prefix(&source).unwrap().to_str().unwrap();
            let text = fs::read_to_string(&path).unwrap();
            let inline = text.split_once("#[cfg(all(test, rt_loom))]").map_or("", |it| it.1);
            let modelled = if file.contains("models") { &text } else { inline };
            for test in modelled.split("#[test]").skip(1) {
                let name = test.split_once("fn ").unwrap().1.split('(').next().unwrap();
                models.push((file.to_owned(), name.to_owned()));
            }
        }
        let covers = |name: &str, (file, model): &(String, String)| {
            name == file || model.starts_with(name.trim_end_matches('…'))
        };
        for name in &names {
            if !source.join(name).exists() && !models.iter().any(|model| covers(name, model)) {
                wrong.push(format!("{} has no {name}", source.display()));
            }
        }
        for model in models.iter().filter(|model| !names.iter().any(|name| covers(name, model))) {
            wrong.push(format!("the list of protocols in {} lacks {}", source.display(), model.1));
        }
    }
    assert!(lists > 0 && wrong.is_empty(), "{lists} lists: {wrong:#?}");
}
