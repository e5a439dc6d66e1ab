//! Other coding agents as Subcontract's executors and callers.
