//! `subcontract demo`.

use std::fs;

use subcontract_testkit::json;

use crate::bare;

#[test]
fn the_demo_repeats_no_finished_request_and_touches_nothing_of_the_users() {
    let cli = bare().unprivileged();
    fs::remove_file(cli.home.join(".gitconfig")).unwrap();
    let demo = cli.command(["demo", "--json"]).without_variable("SUBCONTRACT_HOME").run().success();
    let counts = Vec::from_iter(demo.json()["requests"].as_array().unwrap().iter().map(|agent| {
        ["answered_before_kill", "in_flight_at_kill", "after_resume"]
            .map(|name| agent[name].as_u64().unwrap())
    }));
    assert_eq!(counts, [[3, 0, 0], [2, 1, 1], [1, 1, 2], [0, 0, 3]]);
    demo.json_has("/finished_repeated", 0)
        .json_has("/status_after_kill", "interrupted")
        .json_has("/check_passed_before", false)
        .json_has("/check_passed_after", true)
        .json_has("/integrated", json!(["CHANGELOG.md", "add.sh", "greet.sh", "shout.sh"]));
    for folder in ["home", "state", "tmp"] {
        assert_eq!(cli.scratch.join(folder).read_dir().unwrap().count(), 0, "{folder}");
    }
    assert_eq!(cli.project.git(["status", "--porcelain"]), "");
}

#[test]
fn the_demo_works_without_a_sandbox_and_fits_eighty_columns() {
    let demo = bare().command(["demo"]).variable("SUBCONTRACT_SANDBOX", "none").run().success();
    assert!(demo.stdout.lines().all(|line| line.chars().count() <= 80), "{demo}");
    demo.stdout_has("SCRIPTED").stdout_has("no sandbox").stdout_has("repeated: 0").stdout_has("now passes");
}
