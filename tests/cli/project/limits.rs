//! Input at and past the limits that docs/limits.md states.

use subcontract_testkit::{Answer, ScriptedModel, Value, json};

use crate::cli;

fn nested(levels: usize) -> Value {
    (1..levels).fold(json!({}), |inner, _| json!({"items": inner}))
}

#[test]
fn json_is_stored_up_to_a_hundred_levels_and_refused_past_that() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    cli.project.write("echo.js", "return args");
    for (levels, exit) in [(101, 2), (126, 2), (100, 0)] {
        let json = nested(levels).to_string();
        cli.run(["workflow", "run", "echo.js", "--args", &json]).exits(exit);
        cli.run(["run", "Go", "--context", &format!("a={json}")]).exits(exit);
    }
    cli.project.write("schema.json", nested(101).to_string());
    cli.run(["run", "Go", "--schema", "schema.json"]).exits(2).stderr_has("100 levels");
    assert_eq!(cli.run(["list", "--json"]).json().as_array().unwrap().len(), 2);
}

#[test]
fn a_result_that_is_too_deep_to_store_goes_back_to_the_model() {
    let model = ScriptedModel::steps([101, 100].map(|levels| Answer::call("report", nested(levels))));
    let cli = cli(&model);
    cli.project.write("schema.json", r#"{"type": "object"}"#);
    cli.run(["run", "Go", "--json", "--schema", "schema.json"]).success().json_has("/output", nested(100));
    assert!(model.last_request().mentions("100 levels"));
}

#[test]
fn terms_past_their_limits_are_refused_briefly_and_before_any_request() {
    let model = ScriptedModel::steps([Answer::text("Never.")]);
    let cli = cli(&model);
    let twice = |layer: usize| json!({"allOf": vec![json!({"$ref": format!("#/$defs/{}", layer + 1)}); 2]});
    let layers = Value::from_iter((0..40).map(|layer| (layer.to_string(), twice(layer))));
    cli.project.write("schema.json", json!({"$ref": "#/$defs/0", "$defs": layers}).to_string());
    let long = "x".repeat(100_001);
    let cases: [(&[&str], &str); 8] = [
        (&["--schema", "schema.json"], "expand to more than"),
        (&["--check", &long], "100000 bytes"),
        (&["--scope", &long], "64 KiB"),
        (&["--scope=a"; 1001], "1000 globs"),
        (&["--model", &long], "512 bytes"),
        (&["--deny-tools", &long], "16 KiB"),
        (&["--allow-read=."; 1001], "1000 paths"),
        (&["--executor", &long], "unknown executor"),
    ];
    for (flags, words) in cases {
        let refused =
            cli.run([&["run", "Go"], flags].concat()).exits(2).stderr_has(words).stderr_has("hint: ");
        assert!(refused.stderr.len() < 20_000);
    }
    cli.run([&["pause"], &["a"; 10_001][..]].concat()).exits(2).stderr_has("10000 ids");
    assert_eq!(model.request_count(), 0);
}
