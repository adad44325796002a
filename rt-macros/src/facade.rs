//! Finds the path by which the user's crate knows the facade, the package `rt-async`. An attribute
//! has no `$crate`.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::parse::Parser;
use syn::{Attribute, Meta, Path};

/// The path to use when the attribute has no `crate` option.
pub(crate) fn path() -> TokenStream {
    let module = attribute_module();
    let name = module.as_ref().and_then(|path| path.segments.last()).map(|it| it.ident.to_string());
    let module = module.map(Path::into_token_stream);
    // Any module may re-export the attribute alone, and many are called `rt`. So the attribute's own
    // path comes before the manifest only in these cases.
    let path = match name.as_deref() {
        // No other module has these names. `from_manifest` would mistake the second for `rt`.
        Some("tokio" | "rt_async") => module,
        Some("rt") => from_manifest().or(module),
        // proc-macro-crate does not read `[build-dependencies]`.
        Some(_) if in_build_script() => module,
        _ => from_manifest(),
    };
    path.unwrap_or_else(|| quote!(tokio))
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

/// The module that the attribute was named through: `framework::rt` for `#[framework::rt::main]`.
fn attribute_module() -> Option<Path> {
    let text = Span::call_site().source_text()?;
    let meta = match Attribute::parse_outer.parse_str(&text) {
        Ok(mut attributes) => attributes.pop()?.meta,
        // Inside a `cfg_attr`, an attribute has no `#[]` of its own.
        Err(_) => syn::parse_str(&text).ok()?,
    };
    let (Meta::Path(mut path) | Meta::List(syn::MetaList { mut path, .. })) = meta else {
        return None;
    };
    path.segments.pop();
    path.segments.pop_punct();
    Some(path)
}

fn in_build_script() -> bool {
    std::env::var("CARGO_CRATE_NAME").is_ok_and(|name| name.starts_with("build_script_"))
}
