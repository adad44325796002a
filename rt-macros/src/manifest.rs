//! Reads from a Cargo manifest the name under which it depends on a package.

use std::fs;
use std::path::Path;

use toml_parser::Source;
use toml_parser::parser::{Event, EventKind, parse_document};

/// The key of the dependency on `package`, for the package whose manifest is in `folder`.
pub(crate) fn dependency_key(folder: &Path, package: &str) -> Option<String> {
    let own = Manifest::read(folder)?;
    let inherits = own.fields().any(|(_, field, _)| field == "workspace");
    let workspace = inherits.then(|| own.workspace(folder)).flatten();
    own.key_of(package, workspace.as_ref().unwrap_or(&own)).map(String::from)
}

/// Each value outside an array, with its whole path of keys.
struct Manifest(Vec<(Vec<String>, String)>);

impl Manifest {
    fn read(folder: &Path) -> Option<Self> {
        Some(Self::parse(&fs::read_to_string(folder.join("Cargo.toml")).ok()?))
    }

    /// Cargo has accepted the text, so there are no errors to report.
    fn parse(text: &str) -> Self {
        let source = Source::new(text);
        let (mut values, mut path) = (Vec::new(), Vec::new());
        // How much of `path` names the table that keys are now in, and those around it.
        let (mut table, mut outer) = (0, Vec::new());
        let mut follow = |event: Event| {
            let (raw, mut text) = (source.get(event).expect("it is from there"), String::new());
            match event.kind() {
                EventKind::StdTableOpen | EventKind::ArrayTableOpen => path.clear(),
                EventKind::StdTableClose | EventKind::ArrayTableClose => table = path.len(),
                EventKind::InlineTableOpen | EventKind::ArrayOpen => {
                    outer.push(std::mem::replace(&mut table, path.len()));
                }
                EventKind::InlineTableClose | EventKind::ArrayClose => {
                    table = outer.pop().unwrap_or_default();
                    path.truncate(table);
                }
                EventKind::SimpleKey => {
                    raw.decode_key(&mut text, &mut ());
                    path.push(text);
                }
                EventKind::Scalar if path.len() > table => {
                    let _ = raw.decode_scalar(&mut text, &mut ());
                    values.push((path.clone(), text));
                    path.truncate(table);
                }
                _ => {}
            }
        };
        parse_document(&source.lex().into_vec(), &mut follow, &mut ());
        Self(values)
    }

    fn get(&self, wanted: &[&str]) -> Option<&str> {
        self.0.iter().find(|(path, _)| path == wanted).map(|(_, value)| &**value)
    }

    /// The manifest of the workspace that this one, in `folder`, belongs to.
    fn workspace(&self, folder: &Path) -> Option<Self> {
        if let Some(root) = self.get(&["package", "workspace"]) {
            return Self::read(&folder.join(root));
        }
        let is_root = |manifest: &Self| manifest.0.iter().any(|(path, _)| path[0] == "workspace");
        folder.ancestors().filter_map(Self::read).find(is_root)
    }

    /// The key, a field and its value, of each dependency of each kind and target.
    fn fields(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.0.iter().filter_map(|(path, value)| {
            let (table, rest) =
                path.get(if path[0] == "target" { 2 } else { 0 }..)?.split_first()?;
            let field = rest.get(1).map_or("version", |field| field);
            table.ends_with("dependencies").then_some((&**rest.first()?, field, &**value))
        })
    }

    fn key_of(&self, package: &str, workspace: &Self) -> Option<&str> {
        let found = self.fields().find(|&(key, field, value)| {
            let inherited = ["workspace", "dependencies", key, "package"];
            match field {
                "package" => value == package,
                "workspace" => workspace.get(&inherited).unwrap_or(key) == package,
                _ => key == package,
            }
        });
        found.map(|(key, ..)| key)
    }
}

#[cfg(test)]
mod tests {
    use super::Manifest;

    fn key(text: &str) -> Option<String> {
        let workspace =
            "[workspace.dependencies]\nshared = { package = 'it' }\nit = '1'\nelse = '1'";
        Manifest::parse(text).key_of("it", &Manifest::parse(workspace)).map(String::from)
    }

    #[test]
    fn a_dependency_is_found_however_it_is_written() {
        for (text, expected) in [
            ("[dependencies]\nit = '1'", "it"),
            ("[dependencies]\nit.workspace = true", "it"),
            ("[dependencies]\nelse.workspace = true\nshared = { workspace = true }", "shared"),
            ("[dependencies]\na = { features = ['x', 'y'] }\nb = { package = \"it\" }", "b"),
            ("[dependencies]\nb = {\n features = [], # }\n package = 'it',\n}", "b"),
            ("\u{feff}[ dev-dependencies . \"my-b\" ]\r\npackage='it'\r\n", "my-b"),
            (
                "[[bin]]\nname = 'x'\n[target.'cfg(a = \"b.c\")'.build-dependencies]\nb.package = 'it'",
                "b",
            ),
            ("bin = [{ name = 'x' }]\ndependencies = { b = { package = 'it' } }", "b"),
        ] {
            assert_eq!(key(text).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn a_mention_is_no_dependency() {
        for text in [
            "[dependencies]\n# b = { package = 'it' }\nb = '1'",
            "[package]\ndescription = '''\n[dependencies]\nit = '1'\n'''",
            "[patch.crates-io]\nit.path = '..'",
            "[workspace.dependencies]\nb = { package = 'it' }",
            "[package.metadata.dependencies]\nit = '1'",
        ] {
            assert_eq!(key(text), None, "{text}");
        }
    }
}
