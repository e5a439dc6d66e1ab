//! Whatever a script's `meta` or a call's schema holds, it is read or refused.

use serde_json::{Value, json};
use subcontract_script::{Run, Script, dry_run};
use subcontract_testkit::{mutations, seeds, text_mutations};

use crate::world::run_of;

#[test]
fn any_meta_is_read_or_refused_with_its_place() {
    let examples = [
        "export const meta = {name: 'a' + \"b\", description: `c\nd`, phases: [{title: 'T', model: null},], n: -1_0.5e+3};",
        "#!/bin/x\n// one\n/* two */ export const meta = {\r\n 'name': '\\x41\\u00e9\\u{1F600}\\ud83d\\ude00\\\n', needsTools: [] }\nreturn 1",
    ];
    for source in text_mutations(&examples, 3000) {
        match Script::parse("flow.js", None, &source) {
            Ok(script) => assert!(!script.meta().name.trim().is_empty()),
            Err(error) => assert!(error.message.starts_with("flow.js:"), "{error}"),
        }
    }
}

#[tokio::test]
async fn a_string_in_meta_is_what_the_interpreter_takes_it_for() {
    let pieces = Vec::from_iter(
        r"a é 😀 $ { } // /* \n \t \v \\ \' \q \x41 \u00e9 \u{1F600} \ud83d\ude00".split(' ').chain([
            " ",
            "\\\n",
            "\\\r\n",
            "\\\r",
            "\\\u{2028}",
            "\u{2028}",
            "\n",
            "\r",
            "\r\n",
        ]),
    );
    let mut compared = 0;
    for seed in seeds(150) {
        let mut random = fastrand::Rng::with_seed(seed);
        let quote = random.choice(['\'', '"', '`']).unwrap();
        let text = String::from_iter((0..6).map(|_| *random.choice(&pieces).unwrap()));
        let source =
            format!("export const meta = {{description: {quote}{text}{quote}}}; return meta.description");
        let Ok(script) = Script::parse("flow.js", None, &source) else { continue };
        // What is no JavaScript fails when it is run.
        if let Some(output) = dry_run(run_of(&source)).await.unwrap().ending.output {
            assert_eq!(output, script.meta().description, "seed {seed}: {source:?}");
            compared += 1;
        }
    }
    assert!(compared > 0);
}

async fn placeholder_size(schema: Value) -> Option<Value> {
    let script = "return JSON.stringify(await agent('x', {schema: args})).length";
    dry_run(Run { args: Some(schema), ..run_of(script) }).await.ok()?.ending.output
}

#[tokio::test]
async fn any_schema_gets_a_placeholder_or_is_refused() {
    let examples = [
        json!({"type": "array", "minItems": 3, "items": {"minItems": 2, "items": {"minLength": 4, "format": "uri"}}}),
        json!({"properties": {"a": {"type": ["null", "integer"], "minimum": 7, "multipleOf": 5}, "b": {"enum": [2]},
            "c": {"exclusiveMinimum": 0, "maximum": 1}, "d": {"prefixItems": [{"const": "x"}]}}, "required": ["a", "e"]}),
        json!({"allOf": [{"$ref": "#/$defs/node"}, {"$ref": "#"}], "$defs": {"node": {"required": ["next"],
            "properties": {"next": {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]}}}}}),
    ];
    let mut answered = 0;
    for input in mutations(&examples.map(|schema| schema.to_string()), 150) {
        let Ok(schema) = serde_json::from_slice(&input) else { continue };
        answered += usize::from(placeholder_size(schema).await.is_some());
    }
    assert!(answered > 0);
}

#[tokio::test]
async fn a_placeholder_stays_small_whatever_its_schema_asks_for() {
    let many = |items: Value| json!({"type": "array", "minItems": 10_000, "items": items});
    for items in [many(json!(true)), json!({"minLength": 10_000}), json!({"const": "x".repeat(10_000)})] {
        let size = placeholder_size(many(items)).await.unwrap();
        assert!(size.as_u64().unwrap() < 16 << 20, "{size}");
    }
}
