use subcontract_testkit::{Answer, ScriptedModel, json};

use crate::cli;

#[test]
fn a_spawned_parent_integrates_its_childs_work() {
    let model = ScriptedModel::new(|request| match request.prompt.ends_with("Write it") {
        true => request.by_step([
            Answer::call("write", json!({"path": "a.txt", "content": "one\n"})),
            Answer::text("Written."),
        ]),
        false => request.by_step([
            Answer::call("task", json!({"prompt": "Write it", "name": "writer"})),
            Answer::call("integrate", json!({"id": "writer"})),
            Answer::text("Done."),
        ]),
    });
    let cli = cli(&model);
    let id = cli.run(["spawn", "--json", "Delegate"]).success().id();
    cli.run(["wait", "--json", &id])
        .success()
        .json_has("/0/changes", json!(["a.txt"]))
        .json_has("/0/usage/requests", 5);
}
