//! The options of `#[main]` and `#[test]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, LitBool, LitInt, LitStr, Path, Result, Token};

/// Which of the two attributes is being expanded.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EntryPoint {
    Main,
    Test,
}

#[derive(Clone, Copy, PartialEq)]
enum FlavorOption {
    MultiThread,
    CurrentThread,
    Local,
}

#[derive(Default)]
pub(crate) struct EntryOptions {
    flavor: Option<FlavorOption>,
    worker_threads: Option<LitInt>,
    start_paused: Option<LitBool>,
    name: Option<LitStr>,
    seeds: Option<LitInt>,
    unhandled_panic: Option<LitStr>,
    facade: Option<Path>,
}

impl EntryOptions {
    pub(crate) fn parse(tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        let parser = syn::meta::parser(|meta| {
            let key = meta.path.to_token_stream().to_string();
            match &*key.to_lowercase() {
                "flavor" => set(&mut options.flavor, &meta, flavor),
                "worker_threads" => set(&mut options.worker_threads, &meta, count),
                "start_paused" => set(&mut options.start_paused, &meta, LitBool::parse),
                "name" => set(&mut options.name, &meta, <LitStr as Parse>::parse),
                "seeds" => set(&mut options.seeds, &meta, count),
                "unhandled_panic" => {
                    set(&mut options.unhandled_panic, &meta, <LitStr as Parse>::parse)
                }
                "crate" => set(&mut options.facade, &meta, path),
                _ => Err(meta.error(format!(
                    "unknown option `{key}`: use `flavor`, `worker_threads`, `start_paused`, \
                     `name`, `seeds`, `unhandled_panic` or `crate`"
                ))),
            }
        });
        parser.parse2(tokens)?;
        Ok(options)
    }

    /// The path of the facade's module `runtime`.
    pub(crate) fn runtime_module(&self) -> TokenStream {
        let facade = self.facade.as_ref().map_or_else(crate::facade::path, Path::to_token_stream);
        quote!(#facade::runtime)
    }

    /// How many seeds a test is to try.
    pub(crate) fn seeds(&self) -> Option<&LitInt> {
        self.seeds.as_ref()
    }

    /// An expression that builds the runtime, as an `io::Result`. With `seeds`, it reads `__seed`.
    pub(crate) fn build_runtime(&self, entry: EntryPoint) -> Result<TokenStream> {
        let flavor = self.flavor.unwrap_or(match entry {
            EntryPoint::Main => FlavorOption::MultiThread,
            EntryPoint::Test => FlavorOption::CurrentThread,
        });
        let multi_thread = flavor == FlavorOption::MultiThread;
        let one_thread = |key: &str, value: &dyn ToTokens| {
            let message = format!(r#"`{key}` needs `flavor = "current_thread"` or `"local"`"#);
            require(!multi_thread, value, &message)
        };

        let runtime = self.runtime_module();
        let mut builder = if multi_thread {
            quote!(#runtime::Builder::new_multi_thread())
        } else {
            quote!(#runtime::Builder::new_current_thread())
        };
        if let Some(count) = &self.worker_threads {
            require(multi_thread, count, r#"`worker_threads` needs `flavor = "multi_thread"`"#)?;
            builder.extend(quote!(.worker_threads(#count)));
        }
        if let Some(paused @ LitBool { value: true, .. }) = &self.start_paused {
            one_thread("start_paused", paused)?;
            builder.extend(quote!(.start_paused(true)));
        }
        if let Some(name) = &self.name {
            require(!name.value().trim().is_empty(), name, "`name` must not be blank")?;
            builder.extend(quote!(.name(#name)));
        }
        if let Some(behavior) = &self.unhandled_panic {
            one_thread("unhandled_panic", behavior)?;
            let variant = match &*behavior.value() {
                "ignore" => quote!(Ignore),
                "shutdown_runtime" => quote!(ShutdownRuntime),
                _ => {
                    let message = r#"unknown behavior: use "ignore" or "shutdown_runtime""#;
                    return Err(Error::new_spanned(behavior, message));
                }
            };
            builder.extend(quote!(.unhandled_panic(#runtime::UnhandledPanic::#variant)));
        }
        if let Some(count) = &self.seeds {
            require(entry == EntryPoint::Test, count, "`seeds` is only for tests")?;
            one_thread("seeds", count)?;
            builder.extend(hygienic!(.seed(__seed)));
        } else if entry == EntryPoint::Test && !multi_thread {
            builder.extend(quote!(.__seed_from_env()));
        }
        Ok(match flavor {
            FlavorOption::Local => {
                quote!(#builder.build_local(::core::default::Default::default()))
            }
            _ => quote!(#builder.build()),
        })
    }
}

/// Fails with `message`, pointing at `tokens`, unless the condition holds.
fn require(condition: bool, tokens: impl ToTokens, message: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::new_spanned(tokens, message)) }
}

/// Parses the `= value` after an option's key, and stores the value.
fn set<T>(
    option: &mut Option<T>,
    meta: &ParseNestedMeta,
    parse: fn(ParseStream) -> Result<T>,
) -> Result<()> {
    let (key, input) = (meta.path.to_token_stream(), meta.input);
    let at_end = || input.is_empty() || input.peek(Token![,]);
    let has_value = meta.value().is_ok() && !at_end();
    require(has_value, &key, &format!("`{key}` needs a value: `{key} = ...`"))?;
    require(option.is_none(), &key, &format!("`{key}` is given twice"))?;
    *option = Some(parse(input)?);
    if at_end() {
        Ok(())
    } else {
        Err(input.error("expected `,`: an option's value is one literal"))
    }
}

fn flavor(input: ParseStream) -> Result<FlavorOption> {
    let name: LitStr = input.parse()?;
    match &*name.value() {
        "multi_thread" => Ok(FlavorOption::MultiThread),
        "current_thread" => Ok(FlavorOption::CurrentThread),
        "local" => Ok(FlavorOption::Local),
        _ => {
            let message = r#"unknown flavor: use "multi_thread", "current_thread" or "local""#;
            Err(Error::new_spanned(name, message))
        }
    }
}

/// An integer from 1. It loses its suffix, so that it fits whichever type the builder takes.
fn count(input: ParseStream) -> Result<LitInt> {
    let count: LitInt = input.parse()?;
    let is_positive = matches!(count.base10_parse::<u64>(), Ok(1..));
    // syn takes `2f32` for an integer with a suffix.
    let is_integer = !count.suffix().starts_with('f');
    require(is_positive && is_integer, &count, "expected integer literal of 1 or more")?;
    Ok(LitInt::new(count.base10_digits(), count.span()))
}

/// The path in a string. Its tokens have the string's span.
fn path(input: ParseStream) -> Result<Path> {
    let text: LitStr = input.parse()?;
    let message = r#"expected a path, such as "framework::rt""#;
    text.parse_with(Path::parse_mod_style).map_err(|_| Error::new_spanned(text, message))
}
