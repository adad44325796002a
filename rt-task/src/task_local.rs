//! Values that belong to a task.
