//! Finds the path by which the user's crate knows the facade. An attribute has no `$crate`.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};

/// The path to use when the attribute has no `crate` option.
pub(crate) fn path() -> TokenStream {
    from_manifest().or_else(from_attribute).unwrap_or_else(|| quote!(tokio))
}

/// The facade as a direct dependency, under whatever name.
fn from_manifest() -> Option<TokenStream> {
    let name = match crate_name("rt-async").ok()? {
        FoundCrate::Name(name) if name != "rt_async" => format_ident!("r#{name}"),
        // Unless it is renamed, a dependency goes by its library's name and not its package's.
        _ => format_ident!("rt"),
    };
    Some(quote!(::#name))
}

/// The facade as another crate's re-export: `#[framework::rt::main]` gives `framework::rt`.
fn from_attribute() -> Option<TokenStream> {
    let text = Span::call_site().source_text()?;
    let attribute = text.trim_start_matches("#[").split(['(', ']']).next()?;
    let (path, _) = attribute.rsplit_once("::")?;
    // Any other module may re-export the attribute alone.
    let is_facade = matches!(path.rsplit("::").next(), Some("rt" | "tokio"));
    (is_facade && !path.contains('$')).then(|| path.parse().ok())?
}
