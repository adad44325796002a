#![doc = include_str!("../README.md")]

mod api;
mod body;
mod boundary;
mod census;
mod joint;
mod pointer;
mod recycling;
mod sys;
mod wait;

#[cfg(all(test, rt_loom))]
mod models;
