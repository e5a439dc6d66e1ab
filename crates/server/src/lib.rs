//! Subcontract over MCP and HTTP, and its web page.
