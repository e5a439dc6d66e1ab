//! Subcontract over MCP and HTTP, and its web page.

pub mod http;
mod web;
