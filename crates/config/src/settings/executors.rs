//! `[executors]`, and the presets for well-known coding agents.

use std::path::{Component, Path};

use serde::Deserialize;
use subcontract_core::{Environment, Executor, ExecutorKind, Result, Terminal};

use super::values::{Name, Parsed, Span, VariableName};
use super::{Settings, unknown};

struct Preset {
    name: &'static str,
    /// The program that people know it by.
    program: &'static str,
    /// What speaks ACP for it.
    package: &'static str,
    command: &'static str,
    env: &'static str,
    state: &'static str,
    login: &'static str,
}

const PRESETS: [Preset; 4] = [
    Preset {
        name: "claude-code",
        program: "claude",
        package: "@agentclientprotocol/claude-agent-acp",
        command: "claude-agent-acp",
        env: "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL ANTHROPIC_MODEL CLAUDE_CODE_OAUTH_TOKEN \
              CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        state: ".claude",
        login: ".claude/.credentials.json .claude/settings.json .claude.json",
    },
    Preset {
        name: "codex",
        program: "codex",
        package: "@agentclientprotocol/codex-acp",
        command: "codex-acp",
        env: "OPENAI_API_KEY OPENAI_BASE_URL CODEX_API_KEY",
        state: ".codex",
        login: ".codex/auth.json .codex/config.toml",
    },
    Preset {
        name: "gemini",
        program: "gemini",
        package: "@google/gemini-cli",
        command: "gemini --acp",
        env: "GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_GEMINI_BASE_URL GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION",
        state: ".gemini",
        login: ".gemini/oauth_creds.json .gemini/google_accounts.json .gemini/settings.json",
    },
    Preset {
        name: "opencode",
        program: "opencode",
        package: "opencode-ai",
        command: "opencode acp",
        env: "ANTHROPIC_API_KEY OPENAI_API_KEY OPENROUTER_API_KEY",
        state: ".config/opencode .local/share/opencode .local/state/opencode .cache/opencode",
        login: ".local/share/opencode/auth.json .config/opencode/opencode.json .config/opencode/opencode.jsonc",
    },
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct ExecutorSection {
    kind: Option<Parsed<ExecutorKind>>,
    command: Option<Vec<String>>,
    #[serde(default)]
    env: Vec<Parsed<VariableName>>,
    #[serde(default)]
    state: Vec<String>,
    #[serde(default)]
    login: Vec<String>,
    model: Option<String>,
    prefix: Option<Vec<String>>,
    enter_delay: Option<Span>,
    prompt: Option<String>,
    finish: Option<String>,
    stillness: Option<Span>,
    timeout: Option<Span>,
}

impl ExecutorSection {
    /// The lists add to those of `known`.
    pub fn over(self, name: &str, known: Option<Executor>) -> Result<Executor, &'static str> {
        let Self {
            kind,
            command,
            env,
            state,
            login,
            model,
            prefix,
            enter_delay,
            prompt,
            finish,
            stillness,
            timeout,
        } = self;
        let mut executor = known.unwrap_or_else(|| Executor::new(name, ExecutorKind::Acp));
        executor.kind = kind.map_or(executor.kind, |kind| kind.0);
        executor.command = command.unwrap_or(executor.command);
        executor.env.extend(env.into_iter().map(|Parsed(variable)| variable.0));
        executor.state.extend(state.iter().map(|path| below_home(path)).collect::<Result<Vec<_>, _>>()?);
        executor.login.extend(login.iter().map(|path| below_home(path)).collect::<Result<Vec<_>, _>>()?);
        executor.model = model.or(executor.model);
        let terminal = executor.terminal;
        executor.terminal = Terminal {
            prefix: prefix.unwrap_or(terminal.prefix),
            enter_delay: enter_delay.map_or(terminal.enter_delay, |span| span.0),
            prompt: prompt.or(terminal.prompt),
            finish: finish.or(terminal.finish),
            stillness: stillness.map(|span| span.0).or(terminal.stillness),
            timeout: timeout.map_or(terminal.timeout, |span| span.0),
        };
        if name == Executor::OWN || name.is_empty() || name.contains('/') {
            return Err("an executor's name is one word without `/`, and not `subcontract`");
        }
        if executor.command.first().is_none_or(|program| program.trim().is_empty()) {
            return Err("an executor needs `command`, such as [\"my-agent\", \"--acp\"]");
        }
        if executor.kind == ExecutorKind::Acp && executor.terminal != Terminal::default() {
            return Err(
                "prefix, enter_delay, prompt, finish, stillness and timeout need kind = \"terminal\"",
            );
        }
        Ok(executor)
    }
}

fn below_home(path: &str) -> Result<String, &'static str> {
    let path = path.trim().trim_start_matches("~/").trim_end_matches('/');
    let is_below =
        !path.is_empty() && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    is_below
        .then(|| path.to_owned())
        .ok_or("`state` and `login` take paths below your home folder, such as \".my-agent\"")
}

fn preset(name: &str) -> Option<&'static Preset> {
    PRESETS.iter().find(|preset| name == preset.name || name == preset.program)
}

/// The command that installs a preset's program.
pub fn executor_installation(name: &str) -> Option<String> {
    preset(name).map(|preset| format!("npm install -g {}", preset.package))
}

/// A way to work without a key for each coding agent that is installed.
pub(super) fn offers(environment: &Environment) -> String {
    let offer = |preset: &Preset| {
        let speaks_acp = preset
            .command
            .split(' ')
            .next()
            .is_some_and(|program| environment.find_program(program).is_some());
        let install =
            if speaks_acp { String::new() } else { format!("\n    npm install -g {}", preset.package) };
        let run = format!("subcontract run --executor {} PROMPT", preset.name);
        format!("use the {} that you have, with its login:{install}\n    {run}\n  ", preset.program)
    };
    PRESETS.iter().filter(|preset| environment.find_program(preset.program).is_some()).map(offer).collect()
}

impl Settings {
    /// `None` is our own loop.
    pub fn executor(&self, name: &str) -> Result<Option<Executor>> {
        let Name(name) = Name::new(name);
        if name == Executor::OWN {
            return Ok(None);
        }
        let mut known =
            Vec::from_iter(PRESETS.iter().map(|preset| preset.name).chain([Executor::OWN]).map(String::from));
        known.extend(self.executors.keys().filter(|name| preset(name).is_none()).cloned());
        self.find_executor(&name).map(Some).ok_or_else(|| unknown("executor", &name, known.iter()))
    }

    /// Those that the user has set up, which an agent may choose for its children.
    pub fn configured_executors(&self) -> impl Iterator<Item = &String> {
        self.executors
            .keys()
            .chain(self.default_executor.iter().filter(|name| !self.executors.contains_key(*name)))
    }

    pub(super) fn find_executor(&self, name: &str) -> Option<Executor> {
        let words = |text: &str| text.split_whitespace().map(String::from).collect();
        let preset = preset(name);
        let configured =
            self.executors.get(name).or(preset.and_then(|preset| self.executors.get(preset.name)));
        configured.cloned().or(preset.map(|preset| Executor {
            command: words(preset.command),
            env: words(preset.env),
            state: words(preset.state),
            login: words(preset.login),
            ..Executor::new(preset.name, ExecutorKind::Acp)
        }))
    }
}
