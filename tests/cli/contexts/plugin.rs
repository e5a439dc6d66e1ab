//! The OpenCode plugin under Node, with a stand-in for OpenCode's client.

use subcontract_testkit::{json, skipped};

use super::{GOAL, implementer};
use crate::bare;

/// Gives a session its prompt and one tool call, and prints what came of them.
const HOST: &str = r#"
const [, file, sessionID, text] = process.argv;
const last = { info: { role: "assistant" }, parts: [{ type: "text", text: "status: success" }] };
const session = {
  get: async () => ({ data: { parentID: sessionID === "main" ? undefined : "main" } }),
  messages: async () => ({ data: [last] }),
};
const hooks = await (await import(file)).Subcontract({ client: { session }, directory: process.cwd() });
const system = [];
await hooks["chat.message"]({ sessionID }, { parts: [{ type: "text", text }] });
await hooks["experimental.chat.system.transform"]({ sessionID }, { system });
const call = hooks["tool.execute.before"]({ sessionID, tool: "write" }, { args: { filePath: "README.md" } });
const refusal = await call.catch((error) => error.message);
await hooks.event({ event: { type: "session.idle", properties: { sessionID } } });
console.log(JSON.stringify({ system, refusal }));
"#;

#[test]
fn the_plugin_holds_a_child_and_leaves_the_main_conversation_alone() {
    let Some(node) = std::env::var_os("SUBCONTRACT_NODE") else {
        return skipped("SUBCONTRACT_NODE does not name Node");
    };
    let cli = bare();
    cli.run(["setup", "opencode"]).success();
    let plugin = cli.home.read(".config/opencode/plugins/subcontract.js");
    let (context, file) = (implementer(&cli), cli.scratch.write("plugin.mjs", &plugin).join("plugin.mjs"));
    let converse = |session| {
        let words = ["--input-type=module", "-e", HOST, file.to_str().unwrap(), session, &context.lines];
        cli.project.program(&node, words).without_variable("SUBCONTRACT_HOME").run().success()
    };
    converse("main").json_has("", json!({"system": []}));
    converse("first").stdout_has(GOAL).stdout_has("outside your scope");
    context.status(&cli).json_has("/status", "success");
    converse("second").stdout_has("another child").lacks(GOAL);

    cli.scratch.write("plugin.mjs", plugin.replace(cli.binary.to_str().unwrap(), "/no/such/program"));
    converse("main").json_has("", json!({"system": []}));
    assert!(converse("first").json()["refusal"].as_str().unwrap().contains("cannot be checked"));
}
