#![doc = include_str!("../README.md")]

mod api;
mod block;
mod body;
mod boundary;
mod census;
mod completions;
mod fiber;
mod invalid;
mod joint;
mod line;
mod order;
mod pointer;
mod recycling;
mod refusal;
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
