//! One server, as a file defines it. It may hold secrets, so no message repeats its values.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::time::Duration;

use subcontract_core::{Environment, McpServer, McpTransport};

use super::secrets::Secrets;
use super::variables;
use crate::text::{joined, printable};

const TIMEOUT: Duration = Duration::from_secs(300);
/// `npx` and `uvx` download a server before they first start it.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(60);

/// The fields that `config.toml` and `.mcp.json` share.
#[derive(Clone, Default)]
pub(crate) struct Written {
    /// The program, then its arguments.
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub timeout: Option<Duration>,
    pub startup_timeout: Option<Duration>,
}

#[derive(Clone)]
pub(crate) struct Definition(Written);

impl Definition {
    pub fn new(written: Written) -> Result<Self, String> {
        let has_program = written.command.first().is_some_and(|program| !program.trim().is_empty());
        match (has_program, &written.url) {
            (true, Some(_)) | (false, None) => Err("a server needs either `command` or `url`".into()),
            (true, None) if !written.headers.is_empty() => {
                Err("`headers` go with `url`; a command takes `env`".into())
            }
            _ => Ok(Self(written)),
        }
    }

    pub fn variables(&self) -> BTreeSet<String> {
        let Written { command, env, url, headers, .. } = &self.0;
        let texts = command.iter().chain(env.values()).chain(url).chain(headers.values());
        texts.flat_map(|text| variables::names(text)).collect()
    }

    /// What trusting it means.
    pub fn effect(&self) -> String {
        let host = |url: &str| Some(url::Url::parse(url.trim()).ok()?.host_str()?.to_owned());
        let effect = match &self.0.url {
            Some(url) => format!("connects to {}", host(url).unwrap_or_else(|| "a server".into())),
            None => format!("runs `{}`", self.0.command[0].split_whitespace().next().unwrap_or_default()),
        };
        let variables = self.variables();
        printable(if variables.is_empty() {
            effect
        } else {
            format!("{effect}, and gives it {}", joined(variables))
        })
    }

    pub fn expand(self, name: &str, environment: &Environment, project: &Path) -> Result<McpServer, String> {
        let mut secrets = Secrets::default();
        for variable in self.variables() {
            secrets.consider(&variable, environment.variable(&variable).unwrap_or_default());
        }
        let expand = |text: &str| variables::expand(text, environment, project);
        let mut expand_all = |values: &BTreeMap<String, String>| {
            let one = |(name, value): (&String, &String)| {
                let value = expand(value)?;
                secrets.consider(name, &value);
                Ok((name.trim().to_owned(), value))
            };
            values.iter().map(one).collect::<Result<BTreeMap<_, _>, String>>()
        };
        let Written { command, env, url, headers, timeout, startup_timeout } = self.0;
        let transport = match url {
            Some(url) => {
                let headers = expand_all(&headers)?;
                let url = url::Url::parse(expand(&url)?.trim())
                    .ok()
                    .filter(|url| matches!(url.scheme(), "http" | "https"));
                let url = url.ok_or("its `url` is not written like https://example.com/mcp")?;
                secrets.consider_url(&url);
                McpTransport::Http { url: url.into(), headers }
            }
            None => {
                let variables = expand_all(&env)?;
                let program = expand(command[0].trim())?;
                if program.contains(char::is_whitespace) && !project.join(&program).exists() {
                    return Err("its `command` is a whole command line; put the arguments in `args`".into());
                }
                let arguments: Vec<_> =
                    command[1..].iter().map(|text| expand(text)).collect::<Result<_, _>>()?;
                secrets.consider_arguments(&arguments);
                McpTransport::Stdio { program, arguments, variables }
            }
        };
        Ok(McpServer {
            name: name.to_owned(),
            project: project.to_owned(),
            transport,
            timeout: timeout.unwrap_or(TIMEOUT),
            startup_timeout: startup_timeout.unwrap_or(STARTUP_TIMEOUT),
            secrets: secrets.longest_first(),
        })
    }
}

impl fmt::Debug for Definition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.effect())
    }
}
