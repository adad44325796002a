//! Builds other people's crates against this one: with each kind of manifest, with each feature
//! alone, and with mistakes in their macros.

mod features;
mod manifests;
mod manual;
mod mistakes;
mod release;
mod workspace;
