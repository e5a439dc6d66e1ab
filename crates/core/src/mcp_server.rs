use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

/// How to reach an MCP server, with its variables expanded. It holds secrets, so it is never stored or shown.
#[derive(Clone, PartialEq)]
pub struct McpServer {
    pub name: String,
    pub project: PathBuf,
    pub transport: McpTransport,
    /// For one call.
    pub timeout: Duration,
    /// For starting it and listing its tools.
    pub startup_timeout: Duration,
    /// To be taken out of whatever it says, in this order.
    pub secrets: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub enum McpTransport {
    Stdio { program: String, arguments: Vec<String>, variables: BTreeMap<String, String> },
    Http { url: String, headers: BTreeMap<String, String> },
}

impl McpServer {
    pub fn without_secrets(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]"))
    }
}

impl fmt::Debug for McpServer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("McpServer").field("name", &self.name).finish_non_exhaustive()
    }
}
