#![doc = include_str!("../README.md")]

mod api;
mod block;
mod body;
mod boundary;
mod census;
mod completions;
mod invalid;
mod joint;
mod pointer;
mod recycling;
mod sanitizer;
mod sys;
mod then;
mod threads;
mod timer;
mod turns;
mod wait;
mod work;

#[cfg(all(test, rt_loom))]
mod models;
