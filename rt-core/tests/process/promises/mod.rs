//! The scheduler's promises that take a whole process to check. The facade's tests have the rest.

mod caches;
mod descriptors;
mod real_time;
