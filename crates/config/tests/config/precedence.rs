use subcontract_config::Roles;

use crate::machine::{Machine, assert_has, tools};

#[test]
fn built_in_roles_answer_to_any_case_and_an_unknown_name_lists_them() {
    let roles = Machine::new().roles();
    assert_eq!(roles.find("General-Purpose").unwrap().tools, None);
    for name in ["Explore", " PLAN "] {
        let role = roles.find(name).unwrap();
        assert_eq!((role.read_only, role.tools.clone()), (true, Some(tools("read grep glob bash"))));
    }
    assert_has(
        roles.find("reviewer").unwrap_err(),
        &["`reviewer`", "check, explore, general, implement, plan, research"],
    );
}

#[test]
fn each_place_wins_over_those_before_it() {
    let machine = Machine::new();
    let folders = [
        "home/.pi/agent/agents",
        "home/.copilot/agents",
        "home/.gemini/agents",
        "home/.config/opencode/agents",
        "home/.claude/agents",
        "home/config/agents",
        "project/.agents",
        "project/.github/agents",
        "project/.claude/agents/deep",
        "project/.subcontract/agents",
        "project/app/.claude/agents",
        "scripts/agents",
    ];
    for folder in folders {
        machine.write(&format!("{folder}/general.md"), format!("---\nname: General\n---\n{folder}"));
        let (start, extra) = (machine.project.join("app/src"), [machine.root.join("scripts/agents")]);
        let roles = Roles::load(&machine.environment, &machine.project, &start, &extra);
        assert_eq!(roles.find("general").unwrap().prompt, folder);
        assert_eq!(roles.iter().count(), 6);
        assert_eq!(roles.find("kit:general").is_ok(), folder == "scripts/agents");
    }
}

#[test]
fn a_file_cannot_make_explore_a_writer() {
    let file = "---\nname: explore\ntools: Read, Edit\n---\nOurs.";
    let roles = Machine::with(&[("project/.claude/agents/explore.md", file)]).roles();
    let role = roles.find("explore").unwrap();
    assert_eq!((role.prompt.as_str(), role.read_only, role.warnings.len()), ("Ours.", true, 1));
}

#[test]
fn two_files_of_one_name_in_a_folder_are_reported() {
    let roles = Machine::with(&[
        ("project/.claude/agents/a.md", "---\nname: it\n---\nFirst."),
        ("project/.claude/agents/b.md", "---\nname: IT\n---\nSecond."),
    ])
    .roles();
    let role = roles.find("it").unwrap();
    assert_eq!(role.prompt, "First.");
    assert_has(role.warnings.join("\n"), &["b.md"]);
}
