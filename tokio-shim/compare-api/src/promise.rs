//! A declaration, without what its users cannot tell: the names of its parameters and lifetimes,
//! the order of its bounds, and whether it says `async` or `impl Future`.

use std::collections::BTreeSet;

/// Traits that no program on stable Rust needs a type to have.
const UNOBSERVABLE: [&str; 4] = ["Drop", "Freeze", "TrivialClone", "UnsafeUnpin"];

/// Something that a program can use, if it meets the conditions.
#[derive(Debug, PartialEq)]
pub struct Promise {
    pub subject: String,
    conditions: BTreeSet<String>,
}

impl Promise {
    pub fn exists(path: &str, what: &str) -> Self {
        Self { subject: format!("{path}: {what}"), conditions: BTreeSet::new() }
    }

    /// A type, trait or function, without its body.
    pub fn item(path: &str, declaration: &str) -> Self {
        let head = regex!(r"^(.*?struct \w+(?:<[^(]*>)?)\(.*?\)").replace(declaration, "$1");
        Self::member(path, "", head.split(['{', ';']).next().unwrap_or_default())
    }

    /// The impl of a trait, unless it promises nothing.
    pub fn implementation(path: &str, header: &str) -> Option<Self> {
        let block = Declaration::parse(header);
        let (name, _) = block.head.strip_prefix("impl ")?.split_once(" for ")?;
        (!name.starts_with('!') && !UNOBSERVABLE.contains(&name)).then(|| block.promise(path))
    }

    /// A method, constant or type inside the impl that has the header `block`.
    pub fn member(path: &str, block: &str, header: &str) -> Self {
        // A constant's value may be spelled with private names.
        let header = &regex!(r"^(pub const \w+: .*) = .*").replace(header, "$1");
        let (mut whole, member) = (Declaration::parse(block), Declaration::parse(header));
        whole.head = if whole.head.contains(" for ") {
            format!("{} {{ {} }}", whole.head, member.head)
        } else {
            member.head
        };
        whole.parameters.extend(member.parameters);
        whole.conditions.extend(member.conditions);
        // Rustdoc omits a method's `where T: Sized`, but an argument by value implies it.
        let by_value = |name: &&String| {
            regex!(r"\((\w+)[,)]").captures(&whole.head).is_some_and(|first| first[1] == **name)
        };
        whole
            .conditions
            .extend(whole.parameters.iter().filter(by_value).map(|name| format!("{name}: Sized")));
        whole.promise(path)
    }

    /// What this asks of a program that `other` does not.
    pub fn conditions_beyond<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        self.conditions.difference(&other.conditions).map(String::as_str).collect()
    }
}

struct Declaration {
    head: String,
    parameters: Vec<String>,
    conditions: BTreeSet<String>,
}

impl Declaration {
    fn parse(text: &str) -> Self {
        // Lifetimes, but for `'static`.
        let text = regex!(r"'\w+(, | )?").replace_all(text, |found: &regex_lite::Captures| {
            if found[0].starts_with("'static") { found[0].to_owned() } else { String::new() }
        });
        let text = text.replace("<>", "");
        let (head, bounds) = text.split_once(" where ").unwrap_or((&text, ""));
        let mut conditions = BTreeSet::new();
        for clause in split(bounds, ',') {
            if clause.contains("PinnedFieldsOf") {
                // This is how pin-project-lite's impls look. They hide which fields are pinned.
                conditions.insert("its pinned fields: Unpin".to_owned());
            } else if let Some((bounded, bounds)) = clause.split_once(": ") {
                conditions.extend(split(bounds, '+').map(|bound| format!("{bounded}: {bound}")));
            }
        }

        let qualifiers = regex!(r"^(#\[.*?\] ?|pub |const |async |unsafe )*").find(head).unwrap();
        let (qualifiers, head) = head.trim_end().split_at(qualifiers.end());
        let mut head = regex!(r"(\(|, )[a-z_]\w*: ").replace_all(head, "$1").into_owned();
        if qualifiers.contains("async") {
            let (call, output) =
                head.split_once(") -> ").unwrap_or((&head[..head.len() - 1], "()"));
            head = format!("{call}) -> impl Future<Output = {output}>");
        }
        let is_runtime_only = head.starts_with("fn ") && !qualifiers.contains("const");
        let flags = [
            (is_runtime_only, "a caller that is not const"),
            (qualifiers.contains("unsafe"), "unsafe"),
            (qualifiers.contains("non_exhaustive"), "a wildcard pattern"),
        ];
        conditions
            .extend(flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag.to_string()));

        let generics =
            regex!(r"^(?:impl|(?:fn|struct|enum|trait|type) \w+)<([^>]*)>").captures(&head);
        let parameters = split(generics.map_or("", |found| found.get(1).unwrap().as_str()), ',');
        let parameters: Vec<_> = parameters
            .map(|name| {
                name.trim_start_matches("const ").split([':', ' ']).next().unwrap().to_owned()
            })
            .collect();
        for name in &parameters {
            if !conditions.remove(&format!("{name}: ?Sized")) {
                conditions.insert(format!("{name}: Sized"));
            }
        }
        let head = regex!("^impl<[^>]*>").replace(&head, "impl").into_owned();
        Self { head, parameters, conditions }
    }

    /// Names the type parameters `T0`, `T1` and so on.
    fn promise(&self, path: &str) -> Promise {
        let rename = |text: &String| {
            let renamed = regex!(r"\w+").replace_all(text, |word: &regex_lite::Captures| {
                let place = self.parameters.iter().position(|name| *name == word[0]);
                place.map_or_else(|| word[0].to_owned(), |place| format!("T{place}"))
            });
            renamed.into_owned()
        };
        let conditions = self.conditions.iter().map(rename).collect();
        Promise { conditions, ..Promise::exists(path, &rename(&self.head)) }
    }
}

/// The parts of `text` between the separators that are outside all brackets.
fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut depth, mut previous) = (0, ' ');
    let parts = text.split(move |character| {
        match character {
            '<' | '(' | '[' => depth += 1,
            '>' if previous == '-' => {}
            '>' | ')' | ']' => depth -= 1,
            _ => {}
        }
        previous = character;
        depth == 0 && character == separator
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differences(theirs: &str, ours: &str) -> Vec<String> {
        let promise = |text: &str| match text.starts_with("impl") {
            true => Promise::implementation("m", text),
            false => Some(Promise::item("m", text)),
        };
        let [theirs, ours] = [theirs, ours].map(|text| Vec::from_iter(promise(text)));
        crate::differences(&theirs, &ours).into_iter().collect()
    }

    #[test]
    fn spelling_and_a_wider_promise_are_no_difference() {
        for (theirs, ours) in [
            ("pub fn f<'a, T>(x: &'a T) -> G<'a, T>", "pub fn f<U>(y: &U) -> G<'_, U>"),
            ("pub async fn f(x: u8) -> u8", "pub fn f(x: u8) -> impl Future<Output = u8>"),
            ("pub fn f()", "pub const fn f()"),
            (
                "impl<T> Send for S<T> where T: Send + Sync,",
                "impl<T> Send for S<T> where T: Sync + ?Sized,",
            ),
            ("impl !Sync for S", "impl Sync for S"),
        ] {
            assert_eq!(differences(theirs, ours), [""; 0], "{ours}");
        }
    }

    #[test]
    fn a_narrower_promise_is_reported() {
        for (theirs, ours, report) in [
            ("impl Sync for S", "impl !Sync for S", "m: impl Sync for S  is missing"),
            ("pub fn f(x: u8)", "pub fn f(x: u16)", "m: fn f(u8)  is missing"),
            ("pub fn f()", "pub unsafe fn f()", "m: fn f()  also needs unsafe"),
            ("pub const fn f()", "pub fn f()", "m: fn f()  also needs a caller that is not const"),
            (
                "pub fn f<T>()",
                "pub fn f<T>() where T: 'static,",
                "m: fn f<T0>()  also needs T0: 'static",
            ),
            (
                "pub struct S<T> where T: ?Sized,{",
                "pub struct S<T>(T);",
                "m: struct S<T0>  also needs T0: Sized",
            ),
        ] {
            assert_eq!(differences(theirs, ours), [report]);
        }
    }
}
