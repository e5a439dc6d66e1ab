//! TERMS and LIMITS as flags, and the files and prompts that they name.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;
use subcontract_config::{read_json, read_text};
use subcontract_core::{Approvals, Context, Effort, Error, Flow, Limits, Money, Result};
pub use subcontract_runtime::parse_duration as duration;
use subcontract_runtime::{Brief, MAX_CONTEXT_BYTES, MAX_PROMPT_BYTES, MAX_SCHEMA_BYTES, Terms};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Terms")]
pub struct TermFlags {
    /// See `subcontract roles` [default: general]
    #[arg(long, value_name = "NAME")]
    role: Option<String>,
    /// PROVIDER/ID, or small, medium or large
    #[arg(long)]
    model: Option<String>,
    /// off, minimal, low, medium, high, xhigh or max
    #[arg(long)]
    effort: Option<Effort>,
    /// Replace the role's tools
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tools: Option<Vec<String>>,
    /// Deny these to the agent and all its descendants
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    deny_tools: Vec<String>,
    /// Replace the role's tools by a set from the configuration
    #[arg(long, value_name = "NAME")]
    toolset: Option<String>,
    /// Keep nothing that the agent or a descendant writes
    #[arg(long)]
    read_only: bool,
    /// A path that it may change, from the project's root, in gitignore syntax (repeatable)
    #[arg(long, value_name = "GLOB")]
    scope: Vec<String>,
    /// Change your files directly, and not a workspace
    #[arg(long)]
    in_place: bool,
    /// Allow `fetch`, and the network in commands
    #[arg(long)]
    network: bool,
    /// Let it read this path too (repeatable)
    #[arg(long, value_name = "PATH")]
    allow_read: Vec<PathBuf>,
    /// Let it write this path too (repeatable)
    #[arg(long, value_name = "PATH")]
    allow_write: Vec<PathBuf>,
    /// Run commands unconfined
    #[arg(long)]
    no_sandbox: bool,
    /// One agent at a time holds this resource
    #[arg(long, value_name = "NAME")]
    lock: Option<String>,
    /// A command that must pass before it is done
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Merge its changes into your files once it is done
    #[arg(long)]
    integrate: bool,
    /// JSON Schema of its output
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Text or JSON that it and its descendants are told (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = context_value)]
    context: Vec<(String, Value)>,
    /// A file that it and its descendants are given (repeatable)
    #[arg(long, value_name = "FILE")]
    context_file: Vec<PathBuf>,
    /// A label that its descendants inherit (repeatable)
    #[arg(long)]
    tag: Vec<String>,
    /// Work in enforced phases: nine-phase
    #[arg(long)]
    flow: Option<Flow>,
    /// Take a seat in this council
    #[arg(long, value_name = "NAME")]
    council: Option<String>,
    /// Another coding agent that does the work, or subcontract for our own loop
    #[arg(long, value_name = "NAME")]
    executor: Option<String>,
    /// The same key, prompt and terms give the same agent or run, resumed if it is unfinished
    #[arg(long)]
    key: Option<String>,
    /// For programs: NAME/RUN/NODE/ATTEMPT
    #[arg(long)]
    owner: Option<String>,
    /// ask or deny [default: ask; deny in the foreground with no terminal]
    #[arg(long, value_name = "MODE")]
    approvals: Option<Approvals>,
    #[command(flatten)]
    limits: LimitFlags,
}

#[derive(clap::Args, Clone, Copy, Default)]
#[command(next_help_heading = "Limits")]
pub struct LimitFlags {
    /// Steps of one assignment [default: 200]
    #[arg(long, value_name = "N", value_parser = whole::<u32>)]
    max_steps: Option<u32>,
    /// Of the whole tree; when given, it refuses an unpriced model [default: 20]
    #[arg(long, value_name = "USD", value_parser = money)]
    max_cost: Option<Money>,
    /// Input and output of the whole tree [default: 100,000,000]
    #[arg(long, value_name = "N", value_parser = whole::<u64>)]
    max_tokens: Option<u64>,
    /// Model requests of the whole tree
    #[arg(long, value_name = "N", value_parser = whole::<u64>)]
    max_requests: Option<u64>,
    /// Time at work, such as 30m
    #[arg(long, value_name = "TIME", value_parser = duration)]
    max_time: Option<Duration>,
    /// Descendants of the root [default: 20; 1,000 in a run]
    #[arg(long, value_name = "N", value_parser = whole::<u32>)]
    max_agents: Option<u32>,
    /// Levels below the root [default: 2]
    #[arg(long, value_name = "N", value_parser = whole::<u32>)]
    max_depth: Option<u32>,
    /// Agents of the tree that work at once [default: 16]
    #[arg(long, value_name = "N", value_parser = whole::<u32>)]
    concurrency: Option<u32>,
}

/// TERMS and a PROMPT.
#[derive(clap::Args)]
pub struct BriefFlags {
    /// What to do; `-` reads it from stdin
    prompt: String,
    #[command(flatten)]
    terms: TermFlags,
}

impl From<LimitFlags> for Limits {
    fn from(flags: LimitFlags) -> Self {
        Self {
            max_steps: flags.max_steps,
            max_cost: flags.max_cost,
            max_tokens: flags.max_tokens,
            max_requests: flags.max_requests,
            max_time: flags.max_time,
            max_agents: flags.max_agents,
            max_depth: flags.max_depth,
            concurrency: flags.concurrency,
        }
    }
}

impl TermFlags {
    /// With no prompt yet.
    pub fn brief(self) -> Result<Brief> {
        let context_file =
            |path: &PathBuf| Ok((path.display().to_string(), read_text(path, MAX_CONTEXT_BYTES as u64)?));
        let terms = Terms {
            role: self.role,
            model: self.model,
            effort: self.effort,
            tools: self.tools,
            deny_tools: self.deny_tools,
            toolset: self.toolset,
            read_only: self.read_only,
            scope: self.scope,
            outer_scope: Vec::new(),
            is_served: false,
            outer_tools: None,
            in_place: self.in_place,
            network: self.network,
            allow_read: self.allow_read,
            allow_write: self.allow_write,
            no_sandbox: self.no_sandbox,
            lock: self.lock,
            check: self.check,
            integrate: self.integrate,
            schema: self.schema.map(|path| read_json(&path, MAX_SCHEMA_BYTES as u64)).transpose()?,
            context: self.context.into_iter().collect(),
            context_files: self.context_file.iter().map(context_file).collect::<Result<_>>()?,
            tags: self.tag,
            flow: self.flow,
            council: self.council,
            executor: self.executor,
            approvals: self.approvals,
        };
        Ok(Brief { terms, limits: self.limits.into(), key: self.key, owner: self.owner, ..Brief::default() })
    }
}

impl BriefFlags {
    pub fn brief(self) -> Result<Brief> {
        let brief = self.terms.brief()?;
        Ok(Brief { prompt: text_or_stdin(self.prompt)?, ..brief })
    }
}

/// What stdin holds past the longest prompt, in UTF-16, is not read, and the runtime then refuses it.
pub fn text_or_stdin(text: String) -> Result<String> {
    if text != "-" {
        return Ok(text);
    }
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(2 * MAX_PROMPT_BYTES as u64 + 4)
        .read_to_end(&mut bytes)
        .or_usage(|| "cannot read stdin")?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn whole<T: std::str::FromStr>(text: &str) -> Result<T> {
    let digits = text.trim().replace(['_', ','], "");
    digits.parse().map_err(|_| Error::usage("give a whole number that is not negative, and not huge"))
}

fn money(text: &str) -> Result<Money> {
    let usd = text.trim().trim_start_matches('$').parse::<f64>().ok().filter(|usd| (0.0..=1e9).contains(usd));
    usd.map(Money::from_usd).ok_or_else(|| Error::usage("give US dollars, such as 2.50"))
}

fn context_value(text: &str) -> Result<(String, Value)> {
    let pair = text.split_once('=').filter(|(key, _)| !key.trim().is_empty());
    let (key, value) = pair.ok_or_else(|| Error::usage("give KEY=VALUE"))?;
    let json = serde_json::from_str(value).ok().filter(|json: &Value| json.is_object() || json.is_array());
    Ok((key.trim().to_owned(), json.unwrap_or_else(|| value.into())))
}
