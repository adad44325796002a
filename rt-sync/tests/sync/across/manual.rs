//! What the API documentation must say.

use std::fs;
use std::path::Path;

/// Notes, for each public method in `folder` that gives a future, whether its documentation speaks of
/// cancel safety.
fn scan(folder: &Path, found: &mut Vec<(String, bool)>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            scan(&path, found);
            continue;
        }
        let (mut says_so, mut item) = (false, String::new());
        for line in fs::read_to_string(path).unwrap().lines().map(str::trim) {
            if line.starts_with("///") {
                says_so |= line.to_lowercase().contains("cancel-safe");
                continue;
            }
            item += line;
            if !line.ends_with(['{', '}', ';']) {
                continue;
            }
            let gives = |it| item.contains("pub fn") && item.contains(it);
            if item.contains("pub async fn")
                || ["Future<'", "impl Future", "Notified", "FutureOwned"].map(gives).contains(&true)
            {
                found.push((item.clone(), says_so));
            }
            (says_so, item) = (false, String::new());
        }
    }
}

#[test]
fn each_async_method_says_whether_it_is_cancel_safe() {
    let mut found = Vec::new();
    scan(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &mut found);
    assert!(found.len() > 30);
    found.retain(|(_, says_so)| !says_so);
    assert_eq!(found, []);
}
