//! The code of `select!`.
//!
//! It is a `match` on an enum with a variant per branch. The block that computes the enum owns the
//! futures, so they are dropped, and their borrows over, before a handler runs. Handlers are plain
//! match arms of the user's function, where `break`, `return`, `?` and `.await` mean what they say.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote_spanned};

use crate::arms::{self, Input};

/// `(cfg) (pattern) (future) (precondition) (handler)`, where `cfg` may be empty.
struct Branch {
    index: usize,
    cfg: TokenStream,
    pattern: TokenStream,
    future: TokenStream,
    precondition: TokenStream,
    handler: TokenStream,
}

/// `$crate (biased) (else handler) branch*`
pub(crate) fn expand(Input { support, biased, pieces }: &Input) -> TokenStream {
    let (otherwise, pieces) = pieces.split_first().expect("the front gives an `else`");
    let branches = Vec::from_iter(pieces.as_chunks().0.iter().enumerate().map(Branch::new));
    if branches.is_empty() {
        return hygienic!((#otherwise));
    }
    let each = |piece: fn(&Branch) -> TokenStream| branches.iter().map(piece);
    let gates: Vec<_> = each(Branch::gate).collect();
    let variants: Vec<_> = branches.iter().map(Branch::variant).collect();
    let (count, indices) = (branches.len(), 0..branches.len());
    let always = branches.iter().any(|branch| branch.cfg.is_empty() && branch.is_always_on());

    // The pick comes before the look at the budget, so that the first turn need not look again.
    let pick = (!biased).then(|| hygienic!(let __first = #support::pick(&[#(#gates #indices),*]);));
    let turns = arms::in_turn(!biased, branches.iter().map(|branch| branch.turn(support)));
    let poll = hygienic! {
        #pick
        #support::poll_select(__cx, |__cx| {
            #turns
            if #always || __enabled != [false; #count] {
                ::core::task::Poll::Pending
            } else {
                ::core::task::Poll::Ready(__Selected::Else)
            }
        })
    };
    let wait = arms::wait(support, each(Branch::arm), &poll);

    let enabled = each(Branch::enabled);
    let values = each(|branch| arms::evaluate(branch.index, &branch.future));
    let patterns = branches.iter().map(|branch| &branch.pattern);
    let handlers = branches.iter().map(|branch| &branch.handler);
    hygienic!({
        enum __Selected<#(#gates #variants),*> {
            #(#gates #variants(#variants),)*
            Else,
        }
        match {
            let mut __enabled = [#(#enabled),*];
            #(#gates #values)*
            #wait
        } {
            #(#gates __Selected::#variants(#patterns) => (#handlers),)*
            __Selected::Else => (#otherwise),
            _ => ::core::unreachable!(),
        }
    })
}

impl Branch {
    fn new((index, pieces): (usize, &[TokenStream; 5])) -> Self {
        let [cfg, pattern, future, precondition, handler] = pieces.clone();
        Self { index, cfg, pattern, future, precondition, handler }
    }

    fn variant(&self) -> Ident {
        format_ident!("Branch{}", self.index)
    }

    /// The branch's `#[cfg]`, if it has one.
    fn gate(&self) -> TokenStream {
        let cfg = &self.cfg;
        if cfg.is_empty() { TokenStream::new() } else { hygienic!(#[cfg(#cfg)]) }
    }

    /// An element of a list. A branch that `#[cfg]` removes leaves a filler, so that indices hold.
    fn element(&self, present: TokenStream, absent: TokenStream) -> TokenStream {
        let cfg = &self.cfg;
        if cfg.is_empty() {
            return present;
        }
        hygienic!(#[cfg(#cfg)] (#present), #[cfg(not(#cfg))] #absent)
    }

    /// Nothing can disable `_ = future`, which so needs no test.
    fn is_always_on(&self) -> bool {
        self.precondition.is_empty() && matches!(&*self.pattern.to_string(), "_" | "()")
    }

    fn enabled(&self) -> TokenStream {
        let precondition = &self.precondition;
        // An `if` drops the temporaries of its condition before the next one is evaluated. Through
        // the `!`, a `&bool` will do.
        let enabled = if precondition.is_empty() {
            hygienic!(true)
        } else {
            quote_spanned!(arms::at(precondition)=> if !(#precondition) { false } else { true })
        };
        self.element(enabled, hygienic!(false))
    }

    fn arm(&self) -> TokenStream {
        self.element(arms::future(self.index, &self.future), hygienic!(()))
    }

    /// Polls the branch, and returns its output if that fits the pattern.
    fn turn(&self, support: &TokenStream) -> TokenStream {
        let Self { index, pattern, .. } = self;
        let (gate, variant, arm) =
            (self.gate(), self.variant(), arms::pinned(*index, &self.future));
        let poll =
            quote_spanned!(arms::at(&self.future)=> ::core::future::Future::poll(#arm, __cx));
        let poll = hygienic!(#support::with_at_least_one(|| #poll));
        let always = self.is_always_on();
        // The output shares a `match` with an arm that diverges. So where nothing decides its type,
        // as in `_ = pending()`, it falls back as a `!` does.
        //
        // A pattern moves its bindings only once its guard has passed. With a guard that always
        // fails, the user's own pattern tests the output and leaves it whole.
        hygienic! {
            #gate
            #[allow(unreachable_code, unreachable_patterns, unused_mut, unused_variables)]
            if #always || __enabled[#index] {
                '__turn: {
                    let mut __output = match #poll {
                        ::core::task::Poll::Ready(__output) => __output,
                        ::core::task::Poll::Pending => break '__turn,
                    };
                    let mut __fits = false;
                    match __output {
                        #pattern if { __fits = true; false } => ::core::unreachable!(),
                        _ => {}
                    }
                    if __fits {
                        return ::core::task::Poll::Ready(__Selected::#variant(__output));
                    }
                    __enabled[#index] = false;
                }
            }
        }
    }
}
