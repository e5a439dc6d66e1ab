use subcontract_testkit::{Answer, ScriptedModel, json};

use crate::cli;

#[test]
fn run_answers_from_a_file_that_it_read() {
    let model =
        ScriptedModel::steps([Answer::call("read", json!({"path": "README.md"})), Answer::text("Read.")]);
    let cli = cli(&model);
    let output = cli.run(["run", "Look"]).success();
    assert_eq!(output.stdout, "Read.\n");
    assert!(model.last_request().last_results()[0].text.contains("# Project"));
}
