use crate::machine::{Machine, assert_has};

const GOOD: &str = "---\nname: it\n---\nThe user's.";

#[test]
fn a_broken_file_is_named_with_its_line_and_nothing_stands_in_for_it() {
    let files: [(&[u8], usize); 18] = [
        (b"---\n---\nname: it\ndescription: x\ntools: Read\n---\nBody", 2),
        (b"---\nname: it\n---\ntools: Read\n---\nBody", 3),
        (b"---\nname: it\ntools: [Read\n---\nBody", 3),
        (b"---\nname: it\ntools: Read\nBody", 1),
        (b"---\nname: it\ntools: Read\n\nBody text\n---\nMore", 5),
        (b"name: it\ntools: Read\n---\nBody", 1),
        (b"# Title\n---\nname: it\ntools: Read\n---\nBody", 1),
        (b"---\nname: it\ndescription: x\ntools Read\n---\n", 4),
        (b"---\nname: it\ndescription: x\n tools: Read\n---\n", 4),
        (b"---\nname: it\ndescription: x\n tools:Read\n---\n", 4),
        (b"---\nname: it\ndescription: \"open\ntools: Read\n---\n", 3),
        (b"---\nname: it\ntools: Read\ntools: Bash\n---\n", 4),
        (b"---\nname: it\ntols: Read\n---\n", 3),
        (b"---\nname: it\ndisallowedTools: Bsh\n---\n", 3),
        (b"---\nname: it\nreadonly: maybe\n---\n", 3),
        (b"---\nname: it\npermissionMode: pln\n---\n", 3),
        (b"---\nname: it\nmaxTurns: many\n---\n", 3),
        (b"---\nname: it\n---\nCaf\xe9", 4),
    ];
    for host in ["claude", "subcontract"] {
        for (content, line) in files {
            let machine = Machine::with(&[
                ("home/.claude/agents/it.md", GOOD),
                ("project/.claude/agents/other.md", "---\nname: other\n---\nFine."),
            ]);
            machine.write(&format!("project/.{host}/agents/file.md"), content);
            let roles = machine.roles();
            let place = format!("file.md:{line}: ");
            assert_eq!(roles.problems().len(), 1, "{}", content.escape_ascii());
            assert_has(&roles.problems()[0], &[&place]);
            assert_has(roles.find("it").unwrap_err(), &[&place]);
            assert!(roles.iter().all(|role| role.name != "it"));
            assert!(roles.find("other").is_ok());
        }
    }
}

#[test]
fn each_dialect_refuses_what_it_cannot_honour() {
    let files = [
        (".codex/agents/it.toml", "name = 'it'\nsandbox_mode = read-only", "it.toml:2"),
        (".codex/agents/it.toml", "developer_instructions = 'x'\nsandbox_mode = 'reads'", "it.toml:2"),
        (".codex/agents/it.toml", "name = 'it'", "developer_instructions"),
        (".gemini/agents/it.md", "---\nkind: remote\n---\n", "remote"),
        (".opencode/agents/it.md", "---\npermission: {bash: never}\n---\n", "it.md:2"),
        ("opencode.json", "{\"agent\": {\"it\": {\n\"permission\": 1}}}", "opencode.json:2"),
        (".claude/agents/it.md", "", "it.md:1"),
        (".claude/agents/it.md", &"x".repeat(2 << 20), "larger than the limit"),
    ];
    for (path, content, cause) in files {
        let machine =
            Machine::with(&[("home/.claude/agents/it.md", GOOD), (&format!("project/{path}"), content)]);
        assert_has(machine.roles().find("it").unwrap_err(), &[cause]);
    }
}

#[test]
fn a_broken_file_does_not_block_a_role_that_wins_over_it() {
    let roles =
        Machine::with(&[("home/.claude/agents/it.md", "---\n"), ("project/.claude/agents/it.md", GOOD)])
            .roles();
    assert!(roles.find("it").is_ok());
    assert_eq!(roles.problems().len(), 1);
}

#[test]
fn an_unreadable_list_of_roles_is_noted_on_the_roles_that_it_might_replace() {
    let roles =
        Machine::with(&[("home/.claude/agents/it.md", GOOD), ("project/opencode.json", "{\n\"agent\"")])
            .roles();
    assert_has(roles.find("it").unwrap().warnings.join("\n"), &["opencode.json:2"]);
    assert_has(roles.find("listed").unwrap_err(), &["opencode.json:2"]);
}

#[test]
fn notes_beside_roles_are_neither_roles_nor_problems() {
    let roles = Machine::with(&[
        ("project/.subcontract/agents/README.md", "# Roles"),
        ("project/.subcontract/agents/._it.md", "\0"),
        ("project/.claude/agents/guide.md", "# How we write roles"),
        ("project/.claude/agents/notes.md", "---\ntitle: Notes\n---\n"),
        ("project/.agents/skills/pdf/SKILL.md", "---\nname: pdf\n---\n"),
        ("project/.pi/agents/steps.chain.md", "---\nname: steps\n---\n"),
    ])
    .roles();
    assert_eq!((roles.iter().count(), roles.problems().len()), (6, 0));
}

#[test]
fn a_link_cannot_bring_a_private_file_into_a_prompt() {
    let private = "---\nname: it\n---\nPRIVATE";
    for target in ["home/notes/it.md", "project/.env", "project/.git/config"] {
        let machine = Machine::with(&[(target, private)]);
        machine.link("project/.claude/agents/it.md", target);
        machine.link("project/.gemini/agents", "home/notes");
        machine.link("project/.pi/agents/below", "home/notes");
        machine.link("project/.subcontract", "home");
        machine.write("home/agents/it.md", private);
        machine.write(
            "project/opencode.json",
            format!(r#"{{"agent": {{"o": {{"prompt": "{{file:../{target}}}"}}}}}}"#),
        );
        let roles = machine.roles();
        assert!(!format!("{roles:?}").contains("PRIVATE"), "{target}");
        assert_has(roles.find("it").unwrap_err(), &["is not read"]);
        assert_has(roles.find("o").unwrap_err(), &["is not read"]);
    }
}

#[test]
fn links_within_the_project_and_the_users_own_links_work() {
    let machine =
        Machine::with(&[("project/shared/it.md", GOOD), ("dotfiles/mine.md", "---\nname: mine\n---\n")]);
    machine.link("project/.claude/agents", "project/shared");
    machine.link("project/shared/loop", "project/shared");
    machine.link("home/.claude/agents/mine.md", "dotfiles/mine.md");
    let roles = machine.roles();
    assert_eq!(roles.problems(), [""; 0]);
    assert!(roles.find("it").is_ok() && roles.find("mine").is_ok());
}
