use serde_json::json;
use subcontract_script::{Run, dry_run};

use crate::world::{completed, run_of};

#[tokio::test]
async fn it_counts_calls_by_phase_and_model() {
    let script = "export const meta = {name: 'x', phases: [{title: 'A', model: 'small'}, {title: 'B'}]};
        await agent('late', {phase: 'B'});
        await pipeline([1, 2, 3], (n) => agent('n' + n));
        if (await checkpoint('Go?') && (await exec('make')).ok) await agent('big', {tier: 'large'})";
    let expected = json!([{"phase": "A", "model": "small", "calls": 3}, {"phase": "A", "model": "large", "calls": 1},
        {"phase": "B", "model": null, "calls": 1}]);
    assert_eq!(json!(dry_run(run_of(script)).await.unwrap().groups()), expected);
}

#[tokio::test]
async fn it_stops_a_loop_that_placeholders_never_end() {
    let script = "for (;;) await parallel(Array(1000).fill(() => agent('again')))";
    assert_eq!(dry_run(run_of(script)).await.unwrap().ending.outcome, None);
}

#[tokio::test]
async fn placeholders_meet_their_schemas() {
    let schemas = json!([
        {"type": "object", "required": ["a", "b"], "properties": {"a": {"enum": [2, 3]}, "no": false}},
        {"type": "array", "minItems": 3, "uniqueItems": true, "items": {"type": "string", "maxLength": 4}},
        {"type": "array"},
        {"type": "array", "maxItems": 0},
        {"prefixItems": [{"type": "boolean"}, {"const": "x"}], "items": false},
        {"type": "string", "minLength": 40},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": "integer", "minimum": 7, "multipleOf": 5},
        {"type": ["null", "integer"], "exclusiveMaximum": -3},
        {"allOf": [{"properties": {"a": {"type": "null"}}, "required": ["a"]}, {"required": ["b"]}]},
        {"$ref": "#/$defs/node", "$defs": {"node": {"type": "object", "required": ["next", "children"], "properties": {
            "next": {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]},
            "children": {"type": "array", "items": {"$ref": "#/$defs/node"}}}}}},
    ]);
    let script = "return pipeline(args, (schema) => agent('x', {schema}))";
    let values =
        completed(dry_run(Run { args: Some(schemas.clone()), ..run_of(script) }).await.unwrap().ending);
    for (index, schema) in schemas.as_array().unwrap().iter().enumerate() {
        assert!(jsonschema::is_valid(schema, &values[index]), "{} does not meet {schema}", values[index]);
    }
}
