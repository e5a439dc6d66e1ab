//! Names that mean the same to the user and to an agent.

use subcontract_testkit::json;

use super::desk::{Desk, bash, write};

#[test]
fn a_path_through_the_users_link_to_the_project_leads_to_the_workspace() {
    let desk = Desk::new();
    let link = desk.cli.scratch.path.join("link");
    std::os::unix::fs::symlink(&desk.project().path, &link).unwrap();
    let link = link.to_str().unwrap();
    desk.run(&[], [write(&format!("{link}/new/a"), "a")]).success().json_has("/changes", json!(["new/a"]));
    if desk.tier == "mounts" {
        let cli = desk.will([bash(format!("mkdir -p {link}/new; touch {link}/new/b"))]);
        let run = cli.command(desk.arguments("run", &[])).in_folder(link).variable("PWD", link).run();
        run.success().json_has("/changes", json!(["new/b"]));
    }
    assert_eq!(desk.status(), "");
}

#[test]
fn ignore_rules_disregard_case_in_any_of_gits_words_for_true() {
    let desk = Desk::new();
    desk.user("git config core.ignoreCase Yes; echo '*.log' > .gitignore; touch OLD.LOG");
    desk.agent("! test -e OLD.LOG");
}
