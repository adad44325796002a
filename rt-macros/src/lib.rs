#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

/// `quote!` whose variables the user's code can neither see nor shadow.
macro_rules! hygienic {
    ($($tokens:tt)*) => { quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*) };
}

mod arms;
mod entry;
mod facade;
mod join;
mod options;
mod select;

use proc_macro::TokenStream;
use syn::parse::ParseStream;
use syn::{Error, LitStr, parse_macro_input};

use crate::join::JoinMacro;
use crate::options::EntryPoint;

/// Turns an `async fn` into a plain one that builds a runtime and runs its body there.
///
/// Each call builds a new runtime, and shuts it down before it returns. The body runs on the
/// calling thread, not on a worker. Any function may carry the attribute, and any but `main` may
/// take arguments.
///
/// | option | meaning |
/// | --- | --- |
/// | `flavor = "multi_thread"` | Work-stealing workers. The default. |
/// | `flavor = "current_thread"` | Every task runs on the calling thread. |
/// | `flavor = "local"` | The same, and `spawn_local` works. |
/// | `worker_threads = 4` | How many workers `multi_thread` has. The default is one per CPU. |
/// | `start_paused = true` | Starts with the clock paused. Not for `multi_thread`. |
/// | `name = "api"` | The runtime's name. |
/// | `unhandled_panic = "shutdown_runtime"` | Any task's panic fails the function, even if nothing joins the task. The default is `"ignore"`. Not for `multi_thread`. |
/// | `crate = "path::to::rt"` | Where the runtime's crate is, when the manifest does not tell. |
///
/// Timers and I/O open on first use, so there is nothing to enable.
///
/// # Panics
///
/// The function panics if it is called from async code, or if the OS refuses what the runtime
/// needs.
#[proc_macro_attribute]
pub fn main(options: TokenStream, function: TokenStream) -> TokenStream {
    entry::expand(EntryPoint::Main, options.into(), function.into()).into()
}

/// Turns an `async fn` into a test that has a runtime of its own.
///
/// It takes the options of [`main`](macro@main), but the default flavor is `current_thread`.
///
/// On `current_thread` and `local`, a seed can choose each next task and each `select!` branch. The
/// same seed gives the same run, as far as real timers, sockets and other threads allow.
///
/// | with | the test runs |
/// | --- | --- |
/// | `seeds = 1000` | under each seed from 1 to 1000, on a new runtime each time. At the first panic or `Err` it stops, and prints the seed. |
/// | `RT_SEED=17` in the environment | once, under that seed, whether or not it has `seeds`. |
///
/// A seeded test that is idle for 3 seconds, with no timer or blocking job pending, fails with a
/// dump of its tasks. With `unhandled_panic = "shutdown_runtime"` it also fails when a task panics,
/// and names the task's spawn site, the panic and the seed.
#[proc_macro_attribute]
pub fn test(options: TokenStream, function: TokenStream) -> TokenStream {
    entry::expand(EntryPoint::Test, options.into(), function.into()).into()
}

/// Generates the code of `rt::select!`.
#[doc(hidden)]
#[proc_macro]
pub fn select(input: TokenStream) -> TokenStream {
    select::expand(&parse_macro_input!(input)).into()
}

/// Generates the code of `rt::join!`.
#[doc(hidden)]
#[proc_macro]
pub fn join(input: TokenStream) -> TokenStream {
    JoinMacro { input: parse_macro_input!(input), fallible: false }.expand().into()
}

/// Generates the code of `rt::try_join!`.
#[doc(hidden)]
#[proc_macro]
pub fn try_join(input: TokenStream) -> TokenStream {
    JoinMacro { input: parse_macro_input!(input), fallible: true }.expand().into()
}

/// `reject!("message" tokens)` is a `compile_error!` that points at the tokens.
#[doc(hidden)]
#[proc_macro]
pub fn reject(input: TokenStream) -> TokenStream {
    let parser = |input: ParseStream| {
        let (message, tokens): (LitStr, proc_macro2::TokenStream) =
            (input.parse()?, input.parse()?);
        Ok(Error::new_spanned(tokens, message.value()))
    };
    parse_macro_input!(input with parser).into_compile_error().into()
}
