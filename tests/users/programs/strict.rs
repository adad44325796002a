//! Every macro, in a crate that forbids what it can and takes the names that a macro might use.

#![forbid(unsafe_code, unused_results, unused_qualifications, unused_extern_crates, missing_docs)]
#![deny(warnings, rust_2018_idioms, rust_2024_compatibility)]
#![no_implicit_prelude]

#[allow(dead_code, non_camel_case_types, unused_macros)]
#[macro_use]
mod hostile {
    pub struct Ok;
    pub struct Err;
    pub struct Some;
    pub struct None;
    pub struct Box;
    pub struct Pin;
    pub struct Poll;
    pub struct Future;
    pub struct Result;
    pub struct Option;
    pub struct Default;
    pub struct bool;
    pub struct usize;
    pub struct cx;
    pub struct output;
    pub struct body;
    pub mod core {}
    pub mod std {}

    macro_rules! panic { () => {}; }
    macro_rules! unreachable { () => {}; }
    macro_rules! thread_local { () => {}; }
}

#[allow(unused_imports)]
use self::hostile::*;

::FACADE::task_local! {
    static SIX: u8;
}

async fn forever() -> ! {
    loop {
        ::FACADE::task::yield_now().await;
    }
}

async fn beside_forever() {
    let _ = ::FACADE::join!(forever(), async {});
}

async fn sum() -> u8 {
    let (one, two) = ::FACADE::join!(async { 1 }, async { 2 });
    let three = ::FACADE::try_join!(async { "3".parse::<u8>() }).unwrap().0;
    let four = async { 4 };
    ::FACADE::pin!(four);
    let four = ::FACADE::select! {
        mut n = &mut four, if one == 1 => { n *= 1; n }
        _ = forever() => 0,
        () = (beside_forever()), if (two == 2) => { 0 }
        #[cfg(any())]
        _ = absent() => 0,
    };
    let five = ::FACADE::select! { biased; 0 = async { 1 } => 0, else => 5 };
    one + two + three + four + five + SIX.scope(6, async { SIX.get() }).await
}

#[::FACADE::main(OPTIONS)]
async fn main() {
    ::std::println!("sum: {}", ::FACADE::spawn(sum()).await.unwrap());
}

#[::FACADE::test(flavor = "local", seeds = 3, OPTIONS)]
async fn adds_up() {
    ::std::assert_eq!(sum().await, 21);
}
