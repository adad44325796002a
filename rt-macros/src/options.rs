//! The options of `#[main]` and `#[test]`.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, LitBool, LitInt, LitStr, Result, Token};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flavor {
    MultiThread,
    CurrentThread,
    Local,
}

impl Parse for Flavor {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let name: LitStr = input.parse()?;
        match name.value().as_str() {
            "multi_thread" => Ok(Self::MultiThread),
            "current_thread" => Ok(Self::CurrentThread),
            "local" => Ok(Self::Local),
            _ => Err(Error::new(
                name.span(),
                r#"unknown flavor: use "multi_thread", "current_thread" or "local""#,
            )),
        }
    }
}

/// The path in `crate = "path"`. Its tokens have the string's span.
struct CratePath(TokenStream);

impl Parse for CratePath {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let text: LitStr = input.parse()?;
        let path = text.parse_with(|path: ParseStream<'_>| {
            let root: Option<Token![::]> = path.parse()?;
            let mut segments = vec![Ident::parse_any(path)?];
            while path.parse::<Option<Token![::]>>()?.is_some() {
                segments.push(Ident::parse_any(path)?);
            }
            Ok(Self(quote!(#root #(#segments)::*)))
        });
        path.map_err(|_| Error::new(text.span(), r#"expected a path, such as "framework::rt""#))
    }
}

#[derive(Default)]
pub(crate) struct Options {
    flavor: Option<Flavor>,
    worker_threads: Option<LitInt>,
    start_paused: Option<LitBool>,
    name: Option<LitStr>,
    facade: Option<CratePath>,
}

impl Parse for Options {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            let key = Ident::parse_any(input)?;
            match key.to_string().as_str() {
                "flavor" => set(&mut options.flavor, &key, input)?,
                "worker_threads" => set(&mut options.worker_threads, &key, input)?,
                "start_paused" => set(&mut options.start_paused, &key, input)?,
                "name" => set(&mut options.name, &key, input)?,
                "crate" => set(&mut options.facade, &key, input)?,
                _ => {
                    let known = "`flavor`, `worker_threads`, `start_paused`, `name` or `crate`";
                    let message = format!("unknown option `{key}`: use {known}");
                    return Err(Error::new(key.span(), message));
                }
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }
}

/// Parses the `= value` that follows `key`.
fn set<T: Parse>(option: &mut Option<T>, key: &Ident, input: ParseStream<'_>) -> Result<()> {
    if option.is_some() {
        return Err(Error::new(key.span(), format!("`{key}` is given twice")));
    }
    if input.parse::<Option<Token![=]>>()?.is_none() || input.is_empty() {
        return Err(Error::new(key.span(), format!("`{key}` needs a value: `{key} = ...`")));
    }
    *option = Some(input.parse()?);
    Ok(())
}

impl Options {
    /// An expression that builds the runtime, as an `io::Result`.
    pub(crate) fn build(&self, default: Flavor) -> Result<TokenStream> {
        let rt = self.facade.as_ref().map_or_else(crate::facade::path, |path| path.0.clone());
        let flavor = self.flavor.unwrap_or(default);
        let mut builder = match flavor {
            Flavor::MultiThread => quote!(#rt::runtime::Builder::new_multi_thread()),
            _ => quote!(#rt::runtime::Builder::new_current_thread()),
        };
        if let Some(count) = &self.worker_threads {
            if flavor != Flavor::MultiThread {
                let message = r#"`worker_threads` needs `flavor = "multi_thread"`"#;
                return Err(Error::new(count.span(), message));
            }
            let Ok(count @ 1..) = count.base10_parse::<usize>() else {
                return Err(Error::new(count.span(), "`worker_threads` must be 1 or more"));
            };
            builder.extend(quote!(.worker_threads(#count)));
        }
        if let Some(paused) = self.start_paused.as_ref().filter(|paused| paused.value) {
            if flavor == Flavor::MultiThread {
                let message = r#"`start_paused` needs `flavor = "current_thread"` or `"local"`"#;
                return Err(Error::new(paused.span, message));
            }
            builder.extend(quote!(.start_paused(true)));
        }
        if let Some(name) = &self.name {
            if name.value().trim().is_empty() {
                return Err(Error::new(name.span(), "`name` must not be blank"));
            }
            builder.extend(quote!(.name(#name)));
        }
        Ok(match flavor {
            Flavor::Local => quote!(#builder.build_local(::core::default::Default::default())),
            _ => quote!(#builder.build()),
        })
    }
}
