//! A half-written body, as an editor sees it. The function is still expanded, so its caller is right.

#[rt::main]
pub async fn unfinished(text: &str) -> usize {
    text.;
//       ^ unexpected token
    text.len()
}

pub fn caller() -> usize {
    unfinished("")
}
