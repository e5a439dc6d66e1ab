use subcontract_testkit::{Answer, ScriptedModel, json};

use crate::cli;

#[test]
fn the_formal_roles_of_our_own_loop_write_where_they_may() {
    let write = |path| ("write", json!({"path": path, "content": "x"}));
    let model = ScriptedModel::steps([
        Answer::calls([write("tasks/a/notes.md"), write("b.rs")]),
        Answer::text("Done."),
    ]);
    let cli = cli(&model);
    for (terms, changes) in [
        (&["research", "--context", "task_dir=tasks/a"][..], json!(["tasks/a/notes.md"])),
        (&["cowork-research", "--scope", "tasks/"], json!(["tasks/a/notes.md"])),
        (&["research"], json!([])),
        (&["implement"], json!(["b.rs", "tasks/a/notes.md"])),
        (&["check"], json!([])),
    ] {
        cli.run([&["run", "--json", "Go", "--role"], terms].concat()).json_has("/changes", changes);
        assert!(model.last_request().offers("bash") && !model.last_request().offers("task"));
    }
    cli.run(["run", "Go", "--role", "research", "--context", "task_dir=../a"])
        .exits(2)
        .stderr_has("task folder");
}

#[test]
fn a_researching_child_inherits_the_task_folder() {
    let model = ScriptedModel::new(|request| match request.offers("task") {
        true => request.by_step([
            Answer::call("task", json!({"prompt": "Look", "role": "research"})),
            Answer::text("Ok."),
        ]),
        false => Answer::text("Seven."),
    });
    cli(&model).run(["run", "Go", "--context", "task_dir=tasks/a"]).success();
    assert!(model.request(1).mentions("You may change only these paths: /tasks/a/"));
}
