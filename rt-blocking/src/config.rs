//! A pool's settings, which the builder writes and the pool reads.

use std::time::Duration;

/// A hook that runs a piece of the pool's code, which it is given as its argument.
pub(crate) type Wrapper = dyn Fn(&mut dyn FnMut()) + Send + Sync;

/// Each field is described at the builder's method that sets it.
pub(crate) struct PoolConfig {
    pub(crate) max_threads: usize,
    pub(crate) spare_threads: usize,
    pub(crate) keep_alive: Duration,
    pub(crate) stack_size: Option<usize>,
    pub(crate) thread_name: Box<dyn Fn() -> String + Send + Sync>,
    pub(crate) around_thread: Box<Wrapper>,
    pub(crate) around_spawn: Box<Wrapper>,
    pub(crate) around_jobs: Box<Wrapper>,
    pub(crate) on_idle: Box<dyn Fn() + Send + Sync>,
}

impl Default for PoolConfig {
    fn default() -> Self {
        Self {
            max_threads: 512,
            spare_threads: 0,
            keep_alive: Duration::from_secs(10),
            stack_size: None,
            thread_name: Box::new(|| "rt-blocking".to_owned()),
            around_thread: Box::new(|run| run()),
            around_spawn: Box::new(|spawn| spawn()),
            around_jobs: Box::new(|jobs| jobs()),
            on_idle: Box::new(|| {}),
        }
    }
}
