//! `--schema` and the `report` tool.

use subcontract_testkit::{Answer, Api, ScriptedModel, Value, json};

use crate::cli;

const COUNT: &str =
    r#"{"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}"#;

fn report(value: Value) -> Answer {
    Answer::call("report", value)
}

#[test]
fn errors_are_fed_back_until_the_output_meets_the_schema() {
    for api in Api::ALL {
        let answers = [Answer::text("Three."), report(json!({"count": "3"})), report(json!({"count": 3}))];
        let model = ScriptedModel::steps(answers);
        let cli = cli(&model).api(api);
        cli.project.write("schema.json", format!("\u{feff}{COUNT}\r\n"));
        let output = cli.run(["run", "Count", "--schema", "schema.json"]).success();
        assert_eq!(output.json(), json!({"count": 3}));
        assert!(
            model.request(1).last_text.contains("`report`") && model.request(2).last_text.contains("/count")
        );

        model.set_script(|_| report(json!({"count": 4})));
        let again = cli.run(["continue", &super::newest_id(&cli), "Again", "--json"]).success();
        again.json_has("/output/count", 4).json_has("/usage/requests", 4);
    }
}

#[test]
fn an_agent_that_never_meets_the_schema_fails() {
    for answer in [Answer::text(r#"{"count": 3}"#), report(json!({})), Answer::raw_call("report", "{")] {
        let model = ScriptedModel::steps([answer]);
        let cli = cli(&model);
        cli.project.write("schema.json", COUNT);
        let output = cli.run(["run", "Count", "--schema", "schema.json", "--json"]).exits(1);
        let id =
            output.json_has("/reason", "schema").json_has("/output", ()).json_has("/usage/requests", 4).id();
        model.set_script(|_| report(json!({"count": 3})));
        cli.run(["resume", &id, "--json"]).success().json_has("/output/count", 3);
    }
}

#[test]
fn a_schema_may_describe_any_value() {
    let model = ScriptedModel::steps([report(json!({"value": ["a", 1]})), report(json!({"value": ["a"]}))]);
    let cli = cli(&model);
    let schema =
        json!({"type": "array", "items": {"$ref": "#/$defs/word"}, "$defs": {"word": {"type": "string"}}});
    cli.project.write("schema.json", schema.to_string());
    cli.run(["run", "List", "--schema", "schema.json", "--json"]).success().json_has("/output", json!(["a"]));
}

#[test]
fn a_bad_schema_is_refused_before_any_request() {
    let model = ScriptedModel::steps([Answer::text("Never.")]);
    let cli = cli(&model);
    let remote = json!({"$ref": model.url()}).to_string();
    for (schema, words) in [
        ("{\n\"type\": }", "line 2"),
        ("", "not valid JSON"),
        ("```json\n{}\n```", "Markdown fence"),
        (r#"{"properties": {"a": {"type": "String"}}}"#, "at /properties/a/type"),
        ("[]", "not a valid JSON Schema"),
        (r#"{"type": "wordy"}"#, "not a valid JSON Schema"),
        (r#"{"pattern": "("}"#, "not a valid JSON Schema"),
        (r##"{"$ref": "#/$defs/gone"}"##, "not a valid JSON Schema"),
        (&remote, "not a valid JSON Schema"),
        (&" ".repeat(300_000), "larger than the limit"),
    ] {
        cli.project.write("schema.json", schema);
        cli.run(["run", "Go", "--schema", "schema.json"]).exits(2).stderr_has(words);
    }
    assert_eq!((model.request_count(), super::newest(&cli)), (0, Value::Null));
}
