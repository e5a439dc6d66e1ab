//! Custom tools. The test is the embedder, and the real binary is its helper.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use subcontract_runtime::{
    Brief, Caller, CustomTool, Environment, ErrorKind, Place, Runtime, Status, Terms, ToolResult,
};
use subcontract_testkit::{Cli, json};
use tokio::sync::Notify;

use super::{assert_fails, calling, results};
use crate::cli;

/// One life of an embedding program. Whatever it still drives in the end is interrupted.
fn embedded<T>(cli: &Cli, tool: CustomTool, life: impl AsyncFnOnce(Runtime, Caller) -> T) -> T {
    let environment = Environment::new(cli.variables(), cli.binary.clone()).unwrap();
    let caller = Caller::new(&cli.project.join("."), None).unwrap();
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    executor.block_on(async { life(Runtime::with_tools(environment, [tool]).unwrap(), caller).await })
}

fn pay(count: &Arc<AtomicUsize>) -> CustomTool {
    let (count, schema) = (Arc::clone(count), json!({"type": "object", "required": ["sum"]}));
    let run = move |call: subcontract_runtime::CustomCall| {
        assert!(call.arguments["sum"] != 0, "a fault in the embedder's code");
        std::future::ready(ToolResult::ok(format!("Payment {}.", count.fetch_add(1, Ordering::SeqCst) + 1)))
    };
    CustomTool::new("pay", "Pays.", schema, run).unwrap()
}

fn brief() -> Brief {
    Brief { terms: Terms { tools: Some(vec!["custom__pay".into()]), ..Terms::default() }, ..Brief::new("Go") }
}

#[test]
fn a_custom_tool_sees_only_valid_arguments_and_its_panic_is_a_tool_error() {
    let model = calling([json!({}), json!({"sum": 0}), json!({"sum": 5})].map(|sum| ("custom__pay", sum)));
    let summary = embedded(&cli(&model), pay(&Arc::default()), async |runtime, caller| {
        runtime.join(runtime.spawn(&caller, brief(), Place::Here).await.unwrap()).await.unwrap()
    });
    let results = results(&model);
    assert_fails(&results[0], "\"sum\" is a required property");
    assert_fails(&results[1], "broke down");
    assert_eq!((&*results[2].text, summary.status), ("Payment 1.", Status::Completed));
}

#[test]
fn a_custom_tool_can_ask_for_approval() {
    let (model, count) = (calling([("custom__pay", json!({"sum": 5}))]), Arc::default());
    embedded(&cli(&model), pay(&count).with_approval(), async |runtime, caller| {
        let id = runtime.spawn(&caller, brief(), Place::Here).await.unwrap();
        let item = runtime.next_item(id, None).await.unwrap();
        assert_eq!(count.load(Ordering::SeqCst), 0);
        runtime.approve(&caller, item.id.as_str(), false).await.unwrap();
        runtime.join(id).await.unwrap();
    });
    assert_eq!(count.load(Ordering::SeqCst), 1);
}

#[test]
fn an_agent_with_custom_tools_goes_on_only_in_its_embedder() {
    let model = calling([("custom__pay", json!({"sum": 5})), ("custom__pay", json!({"sum": 6}))]);
    let (cli, called) = (cli(&model), Arc::new(Notify::new()));
    let signal = Arc::clone(&called);
    let stuck = CustomTool::new("pay", "Pays.", json!({"type": "object"}), move |_| {
        signal.notify_one();
        std::future::pending()
    });
    let id = embedded(&cli, stuck.unwrap(), async |runtime, caller| {
        let refusal = runtime.spawn(&caller, brief(), Place::Detached).await.unwrap_err();
        assert!(refusal.kind == ErrorKind::Usage && refusal.message.contains("cannot be detached"));
        let id = runtime.spawn(&caller, brief(), Place::Here).await.unwrap();
        called.notified().await;
        id
    });
    let (name, why) = (id.as_str(), "custom tools that this program lacks: custom__pay");
    subcontract_testkit::eventually("the embedder is gone", || cli.workers().is_empty());
    cli.run(["wait", "--json", name]).exits(3).json_has("/0/status", "interrupted").stdout_has(why);
    cli.run(["resume", name]).exits(2).stderr_has(why);

    let summary = embedded(&cli, pay(&Arc::default()), async |runtime, _| runtime.join(id).await.unwrap());
    let results = results(&model);
    assert_fails(&results[0], "outcome is unknown");
    assert_eq!((&*results[1].text, summary.status), ("Payment 1.", Status::Completed));

    cli.run(["continue", name, "More"]).exits(2).stderr_has(why);
    cli.run(["fork", name, "Else"]).exits(2).stderr_has(why);
    cli.run(["fork", name, "--deny-tools", "custom__*", "Else"]).success();
}
