//! Scripts that were written for another product.

use subcontract_testkit::{Value, json, skipped};

use super::lab::{Lab, answer_in_shape};

/// `.ci/setup/pi-workflows.sh` fetches the package.
#[test]
fn the_examples_of_pi_workflows_run() {
    let Some(package) = std::env::var_os("SUBCONTRACT_PI_WORKFLOWS") else {
        return skipped(
            "SUBCONTRACT_PI_WORKFLOWS does not name the unpacked @signalridge/pi-workflows 1.7.3",
        );
    };
    let folder = std::path::Path::new(&package).join("skills/workflow-authoring/examples");
    let examples = Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
    assert_eq!(examples.len(), 13);
    let lab = Lab::new("");
    lab.model.set_script(answer_in_shape);
    let args = json!({"savedWorkflowName": "multi-perspective", "jobs": [{"id": "j", "topic": "t"}], "work": [{"id": "w"}]});
    for example in examples {
        let command = ["workflow", "run", example.to_str().unwrap(), "--json", "--args", &args.to_string()];
        let planned = lab.cli.run([&command[..], &["--dry-run"]].concat()).success();
        lab.asked_nothing();
        let run = lab.cli.run(command).success().json_has("/warnings", json!([]));
        let output: Value = run.json()["output"].clone();
        assert!(output.is_object() && !lab.asked().is_empty() && planned.json()["agents"] != 0, "{run}");
        lab.cli.run(["resume", &run.id(), "--json"]).success().json_has("/output", output);
        lab.asked_nothing();
    }
}
