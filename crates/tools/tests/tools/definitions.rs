use serde_json::{Map, Value, json};
use subcontract_core::Tool;
use subcontract_tools::bash::Bash;
use subcontract_tools::{arguments, definition};

use crate::project::{Project, fails};

#[test]
fn all_definitions_together_stay_small() {
    let all: Vec<_> = Tool::ALL.iter().map(|tool| definition(*tool)).collect();
    let bytes = serde_json::to_string(&all).unwrap().len();
    assert!(bytes <= 4000, "{bytes}");
}

#[test]
fn the_file_tools_take_the_arguments_that_they_declare() {
    let project = Project::with(&[]);
    for tool in [Tool::Read, Tool::Grep, Tool::Glob, Tool::Edit, Tool::Write] {
        let schema = definition(tool).parameters;
        let example = |(name, property): (&String, &Value)| match property["type"].as_str().unwrap() {
            "string" => (name.clone(), json!("a")),
            "integer" => (name.clone(), json!(1)),
            _ => (name.clone(), json!(true)),
        };
        let all: Map<_, _> = schema["properties"].as_object().unwrap().iter().map(example).collect();
        for left_out in all.keys() {
            let mut rest = all.clone();
            rest.remove(left_out);
            let is_refused = project.call(tool, rest.into()).text.starts_with("Bad arguments");
            assert_eq!(is_refused, schema["required"].as_array().unwrap().contains(&json!(left_out)));
        }
    }
}

#[test]
fn bad_arguments_name_the_one_to_fix() {
    let project = Project::with(&[]);
    assert!(arguments::<Bash>(r#"{"command": "ls", "description": "List"}"#).is_ok());
    fails(arguments::<Bash>(r#"{"command": "rm *", "workdir": "build"}"#).unwrap_err(), "workdir");
    let read = |arguments| project.call(Tool::Read, arguments);
    fails(read(json!({})), "missing field `path`");
    fails(read(json!({"path": "a", "limit": "x".repeat(100_000)})), "limit: invalid type");
    fails(read(json!({"path": "a", "lines": 3})), "expected one of");
    fails(project.read("a".repeat(5000)), "4096");
    fails(project.read("a\0"), "NUL");
}
