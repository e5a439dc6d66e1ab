//! Subcontract over MCP and HTTP, and its web page.

pub mod http;
pub mod mcp;
mod web;
