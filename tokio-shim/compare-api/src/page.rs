//! Finds the declarations on one item's rustdoc page.

use crate::promise::Promise;

/// Public names that may have no link, as a standard library that was built from source gives none.
const ALWAYS_PUBLIC: &str = "BorrowedFd BorrowedHandle BorrowedSocket Box Command Duration File \
    Instant Option OsString PathBuf Pin Poll Result Self String SystemTime Vec";

/// What the page of the item at `path` promises. `kind` is the first word of the page's name.
pub fn read(path: &str, kind: &str, html: &str) -> Vec<Promise> {
    if html.contains("<title>Redirection</title>") {
        return Vec::new();
    }
    if matches!(kind, "macro" | "attr") {
        return vec![Promise::exists(path, kind)];
    }
    // Blanket impls follow from the rest, and from whatever else is in the build.
    let html = html.split("<h2 id=\"blanket-implementations\"").next().unwrap_or(html);
    let (mut promises, mut block) = (Vec::new(), String::new());
    for (at, _) in html.match_indices('<') {
        let tag = &html[at..];
        if !["<section ", "<pre ", "<span id="].iter().any(|start| tag.starts_with(start)) {
            continue;
        }
        let (tag, rest) = tag.split_once('>').unwrap_or_default();
        let class = tag.split("class=\"").nth(1).unwrap_or_default().trim_end_matches('"');
        let until = |end| text(between(rest, "", end));
        let header = || text(between(rest, "class=\"code-header\">", "</h"));
        match class {
            "rust item-decl" => promises.push(Promise::item(path, &until("</pre>"))),
            "structfield section-header" => promises.push(Promise::exists(path, &until("</code>"))),
            "variant" => promises.push(Promise::exists(path, &header())),
            "impl" => {
                block = header();
                promises.extend(Promise::implementation(path, &block));
            }
            "method" | "associatedconstant" | "associatedtype" | "associatedtype trait-impl" => {
                promises.push(Promise::member(path, &block, &header()));
            }
            _ => {}
        }
    }
    // What a type with a destructor borrows must outlive it, and so must not be a temporary.
    let borrows = between(html, "<pre class=\"rust item-decl\">", "</pre>").contains("&lt;'");
    if kind == "struct" && !html.contains("<section id=\"impl-Drop-for-") {
        promises.extend(borrows.then(|| Promise::exists(path, "freedom from Drop")));
    }
    promises
}

/// From the first `start` to the next `end`.
fn between<'a>(html: &'a str, start: &str, end: &str) -> &'a str {
    let rest = html.split_once(start).unwrap_or_default().1;
    rest.split_once(end).unwrap_or_default().0
}

/// The Rust in a piece of HTML, on one line.
fn text(html: &str) -> String {
    // A type with no link has no public name, so its name is no promise.
    let html = regex!(r"-&gt; ([A-Z][a-z]\w+)([^\n]*?)(<div|$)").replace(
        html,
        |found: &regex_lite::Captures| match ALWAYS_PUBLIC.split(' ').any(|name| *name == found[1])
        {
            true => found[0].to_owned(),
            false => format!("-&gt; _{}", &found[3]),
        },
    );
    let text = regex!("<[^>]*>").replace_all(&html.replace("<div", " <div"), "").into_owned();
    let text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
    let text = text.replace("&#39;", "'").replace(['§', 'ⓘ'], "");
    let text = regex!(r"\bof_\w+::| \+ use<[^>]*>").replace_all(&text, "");
    // The facade re-exports these types as `runtime::Id` and `task::Builder`.
    let text = text.replace("RuntimeId", "Id").replace("TaskBuilder", "Builder");
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    text.replace("( ", "(").replace(", )", ")")
}
