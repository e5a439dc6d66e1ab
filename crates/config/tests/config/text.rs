use subcontract_config::{instructions, parse_tools, read_text};

use crate::machine::{Machine, assert_has, tools};

#[test]
fn text_is_read_up_to_its_limit_and_no_further() {
    let machine = Machine::new();
    let path = machine.write("file", b"\xfe\xff\0a\0\r\0\n");
    assert_eq!(read_text(&path, 8).unwrap(), "a\n");
    assert_has(read_text(&path, 7).unwrap_err(), &["file", "7 bytes"]);
    assert_has(read_text("/dev/zero".as_ref(), 100).unwrap_err(), &["100 bytes"]);
    assert_has(read_text(&machine.write("file", b"a\nb\0"), 8).unwrap_err(), &["file:2", "UTF-8"]);
    assert_has(read_text(&machine.root.join("absent"), 8).unwrap_err(), &["cannot read", "absent"]);
}

#[test]
fn tool_names_of_any_host_are_read_and_others_refused() {
    let parse = |names: &[&str]| parse_tools(&names.iter().map(|name| name.to_string()).collect::<Vec<_>>());
    let names = [" READ", "run_shell_command, WebFetch", "TodoWrite", "Agent"];
    assert_eq!(parse(&names).unwrap(), tools("read bash fetch task"));
    for name in ["reed", "Bash(git *)"] {
        assert_has(parse(&[name]).unwrap_err(), &[name, "read, grep"]);
    }
}

#[test]
fn instructions_run_from_the_root_down_to_the_start_folder() {
    let machine = Machine::new();
    let read = || instructions(&machine.project, &machine.project.join("a/b")).unwrap();
    machine.write("AGENTS.md", "Above the project.");
    machine.write("project/other/AGENTS.md", "Beside the way.");
    assert_eq!(read(), None);
    machine.write("project/AGENTS.md", "\u{feff}Root.\r\n");
    machine.write("project/CLAUDE.md", "Second choice.");
    machine.write("project/a/b/AGENTS.md", "\n");
    machine.write("project/a/b/CLAUDE.md", "Near.");
    assert_eq!(read().unwrap(), "From AGENTS.md:\n\nRoot.\n\nFrom a/b/CLAUDE.md:\n\nNear.");

    machine.write("project/AGENTS.md", "é".repeat(100_000));
    let cut = read().unwrap();
    assert!(cut.len() < 33_000);
    assert_has(cut, &["cut here", "Near."]);
}

#[test]
fn instructions_follow_a_link_only_to_a_plain_file_of_the_project() {
    let targets = [
        ("home/notes.md", false),
        ("project/.env", false),
        ("project/.git/config", false),
        ("project/docs/a.md", true),
    ];
    for (target, is_read) in targets {
        let machine = Machine::with(&[(target, "CONTENT")]);
        machine.link("project/AGENTS.md", target);
        let text = instructions(&machine.project, &machine.project).unwrap().unwrap();
        assert_eq!((text.contains("CONTENT"), text.contains("left out")), (is_read, !is_read), "{target}");
    }
}
