use subcontract_config::Role;
use subcontract_core::Effort;

use crate::machine::{Machine, assert_has, role, role_of, tools};

fn patterns(names: &str) -> subcontract_core::ToolPatterns {
    subcontract_config::outside_patterns(&[names.into()])
}

#[test]
fn our_own_file_gives_every_field() {
    let header = "description: Reviews.\nmodel: small\nprofile: careful\ntools: read, bash, mcp__db__query\n\
                  deny_tools: bash\nmax_steps: 12\nreadonly: yes\neffort: High\ntemperature: 0.2\ntop_p: 0.9\n\
                  skills: [a, b]";
    let expected = Role {
        name: "it".into(),
        description: "Reviews.".into(),
        prompt: "Prompt.".into(),
        tools: Some(tools("read")),
        denied: tools("bash"),
        read_only: true,
        model: Some("small".into()),
        profile: Some("careful".into()),
        effort: Some(Effort::High),
        temperature: Some(0.2),
        top_p: Some(0.9),
        max_steps: Some(12),
        skills: vec!["a".into(), "b".into()],
        other_tools: patterns("mcp__db__query"),
        ..Role::default()
    };
    assert_eq!(role_of("subcontract", header), expected);
    assert!(role_of("subcontract", "read_only: true").read_only);
}

#[test]
fn a_description_that_is_not_strict_yaml_loads_whole() {
    let descriptions = [
        "Use when: x. Context: \"y\"",
        "\"Fast\" reviews: on demand",
        "[beta] Checks things",
        "`code` and @mentions: both",
        "Use for:",
        "Reviews.\n\n<example>\nContext: A change.\nuser: \"Look\"\nassistant: \"Yes\"\n</example>\n\
         <example>\nuser: \"Again\"\n</example>",
    ];
    for description in descriptions {
        let role = role_of("claude", &format!("description: {description}\ntools: Read"));
        assert_eq!((role.description.as_str(), role.tools), (description, Some(tools("read"))));
    }
}

#[test]
fn every_way_to_write_a_tool_list_gives_the_same_tools() {
    let headers = [
        "tools: Read, Grep",
        "tools: [Read, Grep]",
        "tools:\n  - Read\n  - Grep\ncolor: red",
        "tools:\n- Read # looks\n\n- Grep",
        "tools: [\n  'Read',\n  'Grep',\n]",
        "Tools : read grep  # comment",
        "tools:Read,Grep,",
        "\"tools\": \"Read, Grep\"",
        "allowed-tools: Read, Grep",
        "shared: &looking [Read, Grep]\ntools: *looking",
        "description: |\n  tools: Bash\ntools: Read,\n  Grep",
    ];
    for header in headers {
        assert_eq!(role_of("claude", header).tools, Some(tools("read grep")), "{header}");
    }
    assert_eq!(role_of("claude", "tools: *").tools, None);
    assert_eq!(role_of("claude", "tools:").tools, Some(tools("")));
    assert_eq!(role_of("claude", "tools: []").tools, Some(tools("")));
}

#[test]
fn a_file_as_windows_saves_it_keeps_its_restrictions() {
    let clean = "---\nname: it\ntools: Read\n---\nCafé\nnow.\n";
    let saved = format!("\u{feff}\r\n{}", clean.replace('\n', "\r\n").replace("---", "--- "));
    let wide: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = role(".claude/agents/x.md", clean);
    assert_eq!(expected.tools, Some(tools("read")));
    assert_eq!(role(".claude/agents/x.md", saved), expected);
    assert_eq!(role(".claude/agents/X.MD", wide), expected);
}

#[test]
fn a_restriction_that_cannot_be_enforced_takes_the_tool_away() {
    let role = role_of("claude", "tools: Read, Bash (git diff:*), Agent(a, b), Grep(*), WebSearch");
    assert_eq!(role.tools, Some(tools("read grep")));
    assert_has(role.warnings.join("\n"), &["Bash (git diff:*)", "Agent(a, b)", "WebSearch"]);
    assert_eq!(role_of("claude", "disallowedTools: Bash(rm:*), Write, mcp__db").denied, tools("bash write"));
    let hook =
        "hooks:\n  PreToolUse:\n    - matcher: Bash|Edit\n      hooks: [{type: command, command: ./guard}]";
    assert_eq!(role_of("claude", hook).denied, tools("bash edit"));
}

#[test]
fn claude_code_fields_map() {
    let role = role_of("claude", "permissionMode: plan\nmaxTurns: 7\ntools: Task, LS, MultiEdit");
    assert_eq!((role.read_only, role.max_steps), (true, Some(7)));
    assert_eq!(role.tools, Some(tools("glob edit task")));
    assert!(!role_of("claude", "permissionMode: bypassPermissions").read_only);
}

#[test]
fn installed_plugins_give_prefixed_roles_where_they_are_enabled() {
    let machine = Machine::new();
    let at = |path: &str| machine.root.join(path);
    let installed = serde_json::json!({"version": 2, "plugins": {
        "kit@market": [
            {"scope": "project", "projectPath": "/elsewhere", "installPath": at("old")},
            {"scope": "user", "installPath": at("kit")},
        ],
        "off@market": {"installPath": at("old")},
    }});
    machine.write("home/.claude/plugins/installed_plugins.json", installed.to_string());
    machine.write("project/.claude/settings.json", r#"{"enabledPlugins": {"off@market": false}}"#);
    machine.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit", "agents": ["./more/extra.md"]}"#);
    for path in ["kit/agents/top.md", "kit/agents/deep/low.md", "kit/more/extra.md", "old/agents/stale.md"] {
        machine.write(path, "---\ndescription: Helps.\n---\nHelp.");
    }
    let roles = machine.roles();
    let names: Vec<_> = roles.iter().map(|role| &role.name).filter(|name| name.contains(':')).collect();
    assert_eq!(names, ["kit:deep:low", "kit:extra", "kit:top"]);
    assert_eq!(roles.find("Kit:low").unwrap().name, "kit:deep:low");
}

#[test]
fn codex_fields_map() {
    let file = "name = 'it'\ndescription = 'Looks.'\nmodel = 'gpt-5.4'\nmodel_reasoning_effort = 'ultra'\n\
                sandbox_mode = 'read-only'\ndeveloper_instructions = '''\nLook.\n'''\n\
                features.multi_agent = false\n[tools]\nweb_search = true\n[[skills.config]]\npath = 'x'";
    let role = role(".codex/agents/other.toml", file);
    assert_eq!((role.prompt.as_str(), role.read_only, role.effort), ("Look.", true, Some(Effort::Max)));
    assert_eq!((role.tools, role.denied), (None, tools("task")));
}

#[test]
fn opencode_rules_keep_their_order_and_never_widen() {
    let denied = [
        ("tools: {write: false, edit: true, bash: false}", "write bash"),
        ("permission: {edit: deny, webfetch: ask}", "edit write fetch"),
        ("permission:\n  bash:\n    '*': allow\n    'git push': deny", "bash"),
        ("permission:\n  bash:\n    '*': deny\n    'git diff': allow", "bash"),
        ("permission:\n  bash:\n    'git push': deny\n    '*': allow", ""),
        ("permission:\n  read:\n    '*.env': deny\n    '*.env.*': deny", ""),
        (
            "permissions:\n  - {action: shell, resource: '*', effect: deny}\n  - {action: subagent, effect: deny}",
            "bash task",
        ),
    ];
    for (header, expected) in denied {
        let role = role_of("opencode", header);
        assert_eq!((role.tools, role.denied), (None, tools(expected)), "{header}");
    }
    assert_eq!(role_of("opencode", "permission: {'*': deny, read: allow}").tools, Some(tools("read")));
    assert_eq!(role_of("opencode", "permission: deny").tools, Some(tools("")));
    let role = role_of("opencode", "model: {providerID: openai, model: gpt-5, variant: high}\nsteps: 4");
    assert_eq!(
        (role.model.as_deref(), role.effort, role.max_steps),
        (Some("openai/gpt-5"), Some(Effort::High), Some(4))
    );
}

#[test]
fn opencode_json_defines_and_narrows_roles() {
    let configuration = r#"{ // the team's
        "agent": {
            "writer": {"prompt": "{file:./writer.txt} {env:KEY}", "permission": {"bash": "deny"}},
            "team/lead": {"tools": {"bash": false}},
            "general": {"disable": true},
            "plan": {"model": "openai/gpt-5"},
            "gone": {"prompt": "Off.", "disable": true},
        },
    }"#;
    let roles = Machine::with(&[
        ("project/opencode.jsonc", configuration),
        ("project/writer.txt", "Write.\n"),
        ("project/.opencode/agent/team/lead.md", "---\npermission: {edit: deny}\n---\nLead."),
    ])
    .set("KEY", "hidden")
    .roles();
    let found = |name| roles.find(name).map(|role| (role.prompt.as_str(), role.denied.clone())).unwrap();
    assert_eq!(found("writer"), ("Write. {env:KEY}", tools("bash")));
    assert_eq!(found("team/lead"), ("Lead.", tools("edit write bash")));
    assert!(["general", "plan"].iter().all(|name| roles.find(name).unwrap().source == "built-in"));
    assert!(roles.find("gone").is_err());
}

#[test]
fn gemini_fields_map() {
    let role =
        role_of("gemini", "kind: local\ntools: [read_file, grep_search, replace, mcp_db_*]\nmax_turns: 9");
    assert_eq!((role.tools, role.max_steps), (Some(tools("read grep edit")), Some(9)));
    assert_eq!(role.other_tools, patterns("mcp_db_*"));
}

#[test]
fn a_copilot_role_is_named_by_its_file() {
    let file = "---\nname: Shown Name\ntools: ['edit', 'execute/runTests', 'db/read', 'agent']\nagents: []\n---\nGo.";
    let role = role(".github/agents/it.agent.md", file);
    assert_eq!((role.tools, role.other_tools), (Some(tools("edit write")), patterns("mcp__db__read")));
}

#[test]
fn pi_fields_map() {
    let role = role_of("pi", "tools: read, find, ls, bash\nexcludeTools: bash\nthinking: off\nmax_turns: 0");
    assert_eq!(
        (role.tools, role.effort, role.max_steps),
        (Some(tools("read glob")), Some(Effort::Off), None)
    );
    assert_eq!(role_of("pi", "tools: none").tools, Some(tools("")));
    assert_eq!(role_of("pi", "allowNestedSubagents: false").denied, tools("task"));
    assert_eq!(role_of("pi", "model: ollama/qwen3:8b").model.unwrap(), "ollama/qwen3:8b");
    assert_eq!(role_of("pi", "model: openai/gpt-5:low").effort, Some(Effort::Low));
}
