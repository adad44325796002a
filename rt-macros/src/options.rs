//! The options of `#[main]` and `#[test]`.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, LitBool, LitInt, LitStr, Result, Token};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Entry {
    Main,
    Test,
}

#[derive(Clone, Copy, PartialEq)]
enum Flavor {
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
    seeds: Option<LitInt>,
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
                "seeds" => set(&mut options.seeds, &key, input)?,
                "crate" => set(&mut options.facade, &key, input)?,
                _ => {
                    let known =
                        "`flavor`, `worker_threads`, `start_paused`, `name`, `seeds` or `crate`";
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
    /// The path of the runtime's `Builder`.
    pub(crate) fn builder(&self) -> TokenStream {
        let rt = self.facade.as_ref().map_or_else(crate::facade::path, |path| path.0.clone());
        quote!(#rt::runtime::Builder)
    }

    fn flavor(&self, entry: Entry) -> Flavor {
        self.flavor.unwrap_or(match entry {
            Entry::Main => Flavor::MultiThread,
            Entry::Test => Flavor::CurrentThread,
        })
    }

    /// How many seeds a test is to try.
    pub(crate) fn seeds(&self, entry: Entry) -> Result<Option<u64>> {
        let Some(count) = &self.seeds else { return Ok(None) };
        let message = match (entry, self.flavor(entry), count.base10_parse()) {
            (Entry::Main, ..) => "`seeds` is only for tests",
            (_, Flavor::MultiThread, _) => {
                r#"`seeds` needs `flavor = "current_thread"` or `"local"`"#
            }
            (.., Ok(count @ 1..)) => return Ok(Some(count)),
            _ => "`seeds` must be 1 or more",
        };
        Err(Error::new(count.span(), message))
    }

    /// An expression that builds the runtime, as an `io::Result`. With `seeds`, it reads `__seed`.
    pub(crate) fn build(&self, entry: Entry) -> Result<TokenStream> {
        let (path, flavor) = (self.builder(), self.flavor(entry));
        let mut builder = match flavor {
            Flavor::MultiThread => quote!(#path::new_multi_thread()),
            _ => quote!(#path::new_current_thread()),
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
        if self.seeds.is_some() {
            builder.extend(hygienic!(.seed(__seed)));
        } else if entry == Entry::Test && flavor != Flavor::MultiThread {
            builder.extend(quote!(.__seed_from_env()));
        }
        Ok(match flavor {
            Flavor::Local => quote!(#builder.build_local(::core::default::Default::default())),
            _ => quote!(#builder.build()),
        })
    }
}
