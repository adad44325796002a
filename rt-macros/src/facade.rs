//! Finds the path by which the user's crate knows the facade. An attribute has no `$crate`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};

use crate::manifest::dependency_key;

const PACKAGE: &str = "rt-async";

/// The path to use when the attribute has no `crate` option.
pub(crate) fn path() -> TokenStream {
    // Any module may re-export the attribute alone, and many are called `rt`. None is called `tokio`.
    written_in("tokio")
        .or_else(from_manifest)
        .or_else(|| written_in("rt"))
        .unwrap_or_else(|| quote!(tokio))
}

/// The facade as a direct dependency, under whatever name.
fn from_manifest() -> Option<TokenStream> {
    let folder = std::env::var_os("CARGO_MANIFEST_DIR")?;
    let is_ours = std::env::var_os("CARGO_PKG_NAME").is_some_and(|name| name == PACKAGE);
    let key = if is_ours { PACKAGE.into() } else { dependency_key(folder.as_ref(), PACKAGE)? };
    // Unless it is renamed, a dependency goes by its library's name and not its package's.
    let name = if key == PACKAGE { "rt".into() } else { key.replace('-', "_") };
    let name = format_ident!("r#{name}");
    Some(quote!(::#name))
}

/// The module that the attribute was named through, if it is called `name`: `#[framework::rt::main]`
/// gives `framework::rt`.
fn written_in(name: &str) -> Option<TokenStream> {
    let text = Span::call_site().source_text()?;
    let attribute = text.trim_start_matches("#[").split(['(', ']']).next()?;
    let (path, _) = attribute.rsplit_once("::")?;
    (path.rsplit("::").next() == Some(name) && !path.contains('$')).then(|| path.parse().ok())?
}
