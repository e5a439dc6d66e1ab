mod approvals;
mod ceiling;
pub mod client;
mod hosts;
mod official;
mod protocol;
mod results;
mod setup;
mod tasks;
mod tools;

use subcontract_testkit::{Answer, Gate, ScriptedModel, json};

use crate::shorthand::write;

/// A model whose only answer waits for the gate.
fn held_model() -> (ScriptedModel, Gate) {
    let gate = Gate::new();
    (ScriptedModel::steps([Answer::text("Found it.").held(&gate)]), gate)
}

/// Asks for an approval, and reports what became of the command.
fn model_that_needs_approval() -> ScriptedModel {
    ScriptedModel::new(|request| match request.last_results() {
        [] => Answer::call("bash", json!({"command": "echo it-$((1 + 1))", "network": true})),
        [result, ..] if result.text.contains("it-2") => Answer::text("Ran."),
        _ => Answer::text("Denied."),
    })
}
