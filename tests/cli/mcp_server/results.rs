use subcontract_testkit::{Answer, ScriptedModel, Value, json};

use super::client::{Client, has};
use super::write;
use crate::cli;

#[track_caller]
fn assert_fits(result: &Value) {
    let bytes = result.as_str().map_or(result.to_string().len(), str::len);
    assert!(bytes <= 20_200, "{bytes} bytes");
}

/// Follows `more` from `agent` on, and joins what comes in `place`.
fn read_on(client: &mut Client, mut agent: Value, field: &str, place: &str) -> String {
    let mut whole = agent[place].as_str().unwrap_or_default().to_owned();
    while let Some(offset) = agent["more"][field].as_u64() {
        let result = client.call("wait", json!({"ids": [agent["id"]], "field": field, "offset": offset}));
        assert_fits(&result);
        agent = result["agents"][0].clone();
        whole += agent[place].as_str().unwrap();
    }
    whole
}

#[test]
fn a_long_report_comes_in_pages_that_join_up() {
    let report = "naïve \"lines\" \u{1}\n".repeat(2500) + "The end.";
    let model = ScriptedModel::steps([Answer::text(&report)]);
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    let first = client.call("task", json!({"prompt": "Tell all"}));
    assert_fits(&first);
    assert!(has(&first["next"], "gives the rest"));
    assert!(read_on(&mut client, first, "report", "report") == report);
}

#[test]
fn a_long_output_is_never_given_in_part() {
    let output = json!({"words": vec!["some words"; 3000]});
    let model = ScriptedModel::steps([Answer::call("report", output.clone())]);
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    let first = client.call("task", json!({"prompt": "List", "schema": {"type": "object"}}));
    assert_fits(&first);
    assert_eq!(first["output"], Value::Null);
    assert!(serde_json::from_str::<Value>(&read_on(&mut client, first, "output", "page")).unwrap() == output);
}

#[test]
fn a_long_diff_comes_in_pages() {
    let content = String::from_iter((0..3000).map(|line| format!("line {line}\n")));
    let model = ScriptedModel::steps([write("long.txt", &content), Answer::text("Written.")]);
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    let id = client.call("task", json!({"prompt": "Write"}))["id"].take();
    let first = client.call("diff", json!({"id": id}));
    assert_fits(&first);
    let (start, note) = first.as_str().unwrap().rsplit_once('\n').unwrap();
    assert!(note.contains(&format!("offset {}", start.len())), "{note}");
    let rest = client.call("diff", json!({"id": id, "offset": start.len()}));
    assert!(start.to_owned() + rest.as_str().unwrap() == cli.run(["diff", id.as_str().unwrap()]).stdout);
    assert_fits(&client.call("log", json!({"id": id})));
}

#[test]
fn a_page_shows_what_has_changed_since_the_page_before() {
    let lines = |word| String::from_iter((0..6000).map(|line| format!("{word} {line}\n")));
    let model = ScriptedModel::steps([
        write("long.txt", &lines("old")),
        Answer::text("Written."),
        write("long.txt", &lines("new")),
        Answer::text("Written again."),
    ]);
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    let id = client.call("task", json!({"prompt": "Write"}))["id"].take();
    let mut page = |tool, offset| client.call(tool, json!({"id": id, "offset": offset})).to_string();
    assert!(page("diff", 0).contains("+old 0"));
    assert!(page("log", 0).contains("Written."));
    assert!(page("diff", 20_000).contains("+old 3000"));
    cli.run(["continue", id.as_str().unwrap(), "Again"]).success();
    assert!(page("diff", 20_000).contains("+new 3000"));
}

#[test]
fn many_agents_share_one_result_and_the_rest_are_named() {
    let model = ScriptedModel::steps([Answer::text("word ".repeat(1000))]);
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    let task = json!({"prompt": "Look", "role": "explore", "background": true});
    let ids = Vec::from_iter((0..16).map(|_| client.call("task", task.clone())["id"].take()));
    let count = |list: &Value| list.as_array().unwrap().len();
    let waited = client.call("wait", json!({"ids": ids}));
    assert_fits(&waited);
    assert_eq!((count(&waited["agents"]), count(&waited["left_out"])), (13, 3));
    let listed = client.call("list", json!({}));
    assert_fits(&listed);
    let older = client.call("list", json!({"before": listed["agents"][12]["id"]}));
    assert_eq!((count(&older["agents"]), &older["agents"][2]["id"]), (3, &ids[0]));
}
