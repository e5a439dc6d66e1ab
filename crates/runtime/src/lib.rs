//! A durable runtime for LLM sub-agents, as a library.
