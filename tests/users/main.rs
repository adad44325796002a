//! Builds other people's crates against this one, in folders outside the checkout.

mod features;
mod manifests;
mod manual;
mod mistakes;
mod packages;
mod profiles;
mod routes;
mod seeds;
mod workspace;
