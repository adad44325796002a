#![doc = include_str!("../README.md")]

// The *host* is the C or C++ program that calls this library. An *op* is a future that it holds.
//
// The modules are layers, listed from the bottom up. Each uses only those before it.

// Calls into the operating system.
mod sys;

// Allocation of handles and futures.
mod memory;

// Statuses, errors, the pointers that C passes, and the wrappers around each exported function.
mod boundary;

// A runtime, the registry of live ones, and which thread may run one.
mod runtime;

// The host's functions and data as Rust values, and the fiber that its code is running on.
mod host;

// Timers, and waiting for a future on a fiber or a thread.
mod wait;

// The parts of ops: their futures, queues, joins, callbacks and completion queues.
mod op;

// Creating and running fibers: their stacks, and the task that switches to one.
mod fiber;

// The functions that `rt.h` declares.
mod api;

#[cfg(all(test, rt_loom))]
mod models;
