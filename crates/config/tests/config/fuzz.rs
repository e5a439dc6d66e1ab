//! Whatever a file or a flag holds, it is read or refused, and a refusal is fit for a terminal.

use std::path::Path;

use subcontract_config::{ModelWish, outside_patterns, parse_tools, skills, trust};
use subcontract_core::Scope;
use subcontract_testkit::{mutations, text_mutations};

use crate::machine::{Machine, PROJECT_CONFIG, USER_CONFIG};

const MARKDOWN: [&str; 5] = [
    "---\nname: it\ndescription: Reviews.\nmodel: small\ntools: read, bash, mcp__db__query\ndeny_tools: bash\n\
     max_steps: 12\nreadonly: yes\neffort: High\ntemperature: 0.2\ntop_p: 0.9\nskills: [a, b]\n---\nPrompt.",
    "---\nname: it\ndescription: Use when: x.\n<example>\nuser: \"Look\"\n</example>\ntools:\n  - Bash(git *)\n  \
     - Agent(a, b) # two\npermissionMode: plan\nhooks:\n  PreToolUse:\n    - matcher: Edit|Write\n---\nPrompt.",
    "---\ndescription: |\n  Two\n  lines\nmode: subagent\nsteps: 3\ntools:\n  write: false\npermission:\n  \
     edit: deny\n  bash:\n    \"git *\": allow\n    \"*\": ask\n  db_*: deny\n---\nPrompt.",
    "---\nname: 'it'\nshared: &looking [read/readFile, 'github/*']\ntools: *looking\nmodel: [GPT-5 (copilot), b]\n\
     agents: []\n...\nPrompt.",
    "---\n{name: it, kind: local, max_turns: 5, tools: [read_file, mcp_db_*], thinking: low}\n---\nPrompt.",
];

#[track_caller]
fn assert_printable(message: impl ToString) {
    let message = message.to_string();
    assert!(!message.contains(|letter: char| letter.is_control() && letter != '\n'), "{message:?}");
}

/// Each place holds the same bytes, so one input meets several dialects.
fn read_roles(places: &[&str], examples: &[&str], usual: u64) {
    let (machine, mut read) = (Machine::new(), 0);
    for input in mutations(examples, usual) {
        places.iter().for_each(|place| drop(machine.write(&format!("project/{place}"), &input)));
        let roles = machine.roles();
        roles.problems().iter().for_each(assert_printable);
        for role in roles.iter().filter(|role| role.source != "built-in") {
            assert!(role.tools.iter().flatten().all(|tool| !role.denied.contains(tool)), "{role:?}");
            let (_, left_out) = skills(&machine.environment, &machine.project, &machine.project, role);
            role.warnings.iter().chain(&left_out).chain([&role.name]).for_each(assert_printable);
            read += 1;
        }
    }
    assert!(read > 0, "no input was a role");
}

#[test]
fn role_files_in_markdown() {
    let places = [
        ".subcontract/agents/own.md",
        ".claude/agents/claude.md",
        ".opencode/agents/opencode.md",
        ".github/agents/copilot.agent.md",
        ".gemini/agents/gemini.md",
        ".pi/agents/pi.md",
        ".agents/shared.md",
        ".claude/skills/a/SKILL.md",
    ];
    read_roles(&places, &MARKDOWN, 100);
}

#[test]
fn role_files_in_toml() {
    let example = "name = \"it\"\ndescription = 'Looks'\nmodel = \"gpt-5\"\nmodel_reasoning_effort = \"high\"\n\
                   sandbox_mode = \"read-only\"\ndeveloper_instructions = \"\"\"\nLook.\n\"\"\"\n\
                   [mcp_servers.db]\nargs = [\"a\"]\n";
    read_roles(&[".codex/agents/it.toml"], &[example], 300);
}

#[test]
fn roles_in_json() {
    let examples = [
        r#"{"agent": {"it": {"description": "Looks", "prompt": "Go {file:./p.md} {env:A}", "model": "a/b", "temperature": 0.1, "steps": 4, "tools": {"write": false}, "permission": {"bash": {"git *": "ask"}}}}}"#,
        r#"{"agents": {"it": {"system": "Go", "permissions": [{"action": "edit", "resource": "*.md", "effect": "deny"}]}}}"#,
        "{ // ours\n  \"agent\": {\"it\": {\"disable\": false, /* é */ \"prompt\": \"Go\",},},\n}",
    ];
    read_roles(&["opencode.json"], &examples, 300);
}

fn read_settings(place: &str, examples: &[&str]) {
    let (machine, mut read) = (Machine::new().set("KEY", "dummy"), 0);
    let (environment, project) = (&machine.environment, &machine.project);
    for input in mutations(examples, 300) {
        machine.write(place, input);
        let settings = match trust(environment, project).and_then(|_| machine.settings()) {
            Ok(settings) => settings,
            Err(error) => {
                assert_printable(error);
                continue;
            }
        };
        settings.warnings.iter().for_each(assert_printable);
        settings.model(environment, &ModelWish::default()).err().into_iter().for_each(assert_printable);
        settings.mcp.variables();
        let servers = settings.mcp.names().map(|name| settings.mcp.server(name, environment, project));
        servers.filter_map(Result::err).for_each(assert_printable);
        read += 1;
    }
    assert!(read > 0, "no input was read");
}

#[test]
fn configurations() {
    let examples = [
        "model = 'local/qwen'\n[providers.local]\napi = 'chat'\nbase_url = 'http://127.0.0.1:9/v1'\nkey_env = 'KEY'\n\
         idle_timeout = '120s'\n[models.'local/qwen']\ncontext = 32768\nmax_output = 4096\n\
         price = { input = 3.0, output = 15.0 }\n[tiers]\nsmall = 'local/qwen'\n",
        "[profiles.careful]\neffort = 'high'\ntemperature = 0.5\n[roles.plan]\nprofile = 'careful'\n[toolsets]\n\
         look = ['read', 'mcp__web__search']\n[limits]\nmax_cost = 5\nmax_time = '30m'\nroots = 3\n",
        "[mcp]\nallow = ['mcp__web']\n[mcp.servers.web]\nurl = 'http://127.0.0.1:9/${PART:-mcp}'\n\
         headers = { Authorization = 'Bearer ${KEY}' }\n[workspace]\ninclude = ['dist/']\nhost_ports = [5432]\n",
    ];
    [USER_CONFIG, PROJECT_CONFIG].into_iter().for_each(|place| read_settings(place, &examples));
}

#[test]
fn mcp_definitions() {
    let examples = [
        r#"{"mcpServers": {"db": {"command": "${CLAUDE_PROJECT_DIR}/db", "args": ["${env:KEY}", 1], "env": {"A": "${B:-c}"}, "timeout": 5000}}}"#,
        r#"{"servers": {"web": {"type": "http", "url": "http://127.0.0.1:9/mcp", "headers": {"Authorization": "Bearer ${KEY}"}}}}"#,
    ];
    read_settings("project/.mcp.json", &examples);
}

#[test]
fn lists_of_tools() {
    let examples =
        ["Read, Bash(git *); mcp__db__* Agent (a, b)", "mcp:web/search github/* a.b mcp_db_query custom__x*"];
    for list in text_mutations(&examples, 2000) {
        let lists = [list];
        parse_tools(&lists).err().into_iter().for_each(assert_printable);
        for pattern in outside_patterns(&lists) {
            let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
            assert!(pattern.to_string().trim_end_matches('*').chars().all(is_plain), "{pattern}");
        }
    }
}

#[test]
fn scope_globs() {
    let examples = ["src/**/*.rs\n!src/secret.rs", "./docs/\n/a/{b,c}/[d-f]?\\*", "src/\n!.\n."];
    let outer = Scope::default().narrowed(&["src/".into()]).unwrap();
    let mut accepted = 0;
    for text in text_mutations(&examples, 500) {
        let globs = Vec::from_iter(text.lines().take(20).map(String::from));
        let Ok(scope) = outer.clone().narrowed(&globs) else { continue };
        assert!(!scope.allows(Path::new("docs/a.rs")) && !scope.allows(Path::new("/src/a.rs")));
        for path in globs.iter().take(4).map(|glob| Path::new(subcontract_core::text::head(glob, 4096))) {
            assert!(outer.allows(path) || !scope.allows(path), "{path:?}");
        }
        accepted += 1;
    }
    assert!(accepted > 0);
}
