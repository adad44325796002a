//! Calls that parse, and do not type-check.

use std::future::ready;

pub async fn f0() {
    rt::select! { _ = ready(1) => {}, _ = 5_u8 => {} };
//                                        ^ is not a future
}

pub async fn f1() {
    rt::select! { _ = ready(1), if 5_u8 => {} };
//                                 ^ mismatched types
}

pub async fn f2() {
    rt::select! { Some(_) = ready(1_u8) => {} };
//                ^ mismatched types
}

pub async fn f3() {
    rt::select! { _ = ready(1) => 1_u8, _ = ready(2) => "two" };
//                                                      ^ incompatible types
}

pub async fn f4() {
    rt::select! { _ = ready(1) => unknown };
//                                ^ cannot find value
}

pub async fn f5() {
    rt::join!(ready(1), 5_u8);
//                      ^ is not a future
}

pub async fn f6() {
    let _ = rt::try_join!(ready(Ok::<u8, u8>(1)), ready(2_u8));
//                                                ^ Result
}

pub async fn f7() {
    let _ = rt::try_join!(ready(Ok::<u8, u8>(1)), ready(Ok::<u8, i8>(2)));
//                                                ^ u8
}

pub fn not_async() {
    rt::select! { _ = ready(1) => {} }
//  ^ only allowed inside `async`
}

#[rt::main]
pub async fn tail() -> u8 {
    "text"
//  ^ mismatched types
}

#[rt::main]
pub async fn early() {
    return 5_u8;
//         ^ mismatched types
}

#[rt::main(crate = "absent")]
//                 ^ absent
pub async fn no_such_crate() {}
