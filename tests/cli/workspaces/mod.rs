use subcontract_testkit::{Answer, ScriptedModel, json};

use crate::cli;

#[test]
fn a_writers_changes_reach_the_checkout_only_through_integrate() {
    let model = ScriptedModel::steps([
        Answer::call("write", json!({"path": "a.txt", "content": "one\n"})),
        Answer::call("bash", json!({"command": "cp a.txt b.txt"})),
        Answer::text("Done."),
    ]);
    let cli = cli(&model);
    let id =
        cli.run(["run", "--json", "Write"]).success().json_has("/changes", json!(["a.txt", "b.txt"])).id();
    assert!(!cli.project.has("a.txt"));
    cli.run(["diff", &id]).success().stdout_has("+one");
    cli.run(["integrate", &id, "--check", "test -f b.txt"]).success();
    assert_eq!(cli.project.read("b.txt"), "one\n");
}
