use subcontract_testkit::{Answer, ScriptedModel, json};

use crate::cli;

#[test]
fn a_run_returns_what_its_calls_reported() {
    let model = ScriptedModel::new(|request| {
        request.by_step([
            Answer::call("write", json!({"path": request.prompt, "content": "x"})),
            Answer::text(request.prompt.to_uppercase()),
        ])
    });
    let cli = cli(&model);
    let script = "export const meta = { name: 'two', description: 'Two calls' }\n\
                  return await parallel(['a', 'b'].map((name) => () => agent(name)))";
    cli.scratch.write("two.js", script);
    let run = cli.run(["workflow", "run", "--json", "../two.js"]).success();
    run.json_has("/output", json!(["A", "B"])).json_has("/changes", json!(["a", "b"]));
}
