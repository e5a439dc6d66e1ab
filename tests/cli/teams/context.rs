use subcontract_testkit::{Api, ScriptedModel};

use super::*;
use crate::cli;

fn three_levels() -> ScriptedModel {
    ScriptedModel::new(|request| match who(request) {
        "root" => request.by_step([tasks(&["left", "right"]), done()]),
        "left" => request.by_step([tasks(&["leaf"]), done()]),
        _ => done(),
    })
}

#[test]
fn context_and_the_parents_task_reach_every_depth() {
    let model = three_levels();
    let cli = cli(&model);
    cli.project.write("notes.md", "\u{feff}Mind the gap.\r\n");
    let context =
        ["--context", "ticket=T-9", "--context", r#"shape={"sides": 3}"#, "--context-file", "notes.md"];
    cli.run(["run", "root", "--tag", "blue"].iter().chain(&context)).success();
    for (name, parent) in [("right", "root"), ("leaf", "left")] {
        let prompt = last_of(&model, name).prompt;
        let (project, task) = (cli.project.join("").display().to_string(), format!("which is: {parent}"));
        let file = "<file name=\"notes.md\">\nMind the gap.\n</file>";
        for part in
            [project.trim_end_matches('/'), "Tags: blue", "ticket: T-9", r#"{"sides":3}"#, file, &task]
        {
            assert!(prompt.contains(part), "{part} is not in {prompt}");
        }
    }
}

#[test]
fn siblings_read_a_large_context_from_the_cache() {
    let model = ScriptedModel::new(|request| match who(request) {
        "root" => request.by_step([
            tasks(&["first"]),
            Answer::calls([task("second", json!({"scope": "src"}))]),
            done(),
        ]),
        _ => done(),
    });
    let cli = cli(&model).api(Api::Anthropic);
    cli.project.write("notes.md", "A line of background.\n".repeat(2000));
    cli.run(["run", "root", "--context-file", "notes.md"]).success();
    let billed = last_of(&model, "second").billed;
    assert!(billed.input > 10_000 && billed.input - billed.cached < 100, "{billed:?}");
}

#[test]
fn too_much_context_is_refused_before_anything_starts() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    cli.project.write("a.md", "a".repeat(40_000)).write("b.md", "b".repeat(40_000));
    cli.run(["run", "root", "--context-file", "a.md", "--context-file", "b.md"]).exits(2).stderr_has("65536");
    cli.run(["run", "root", "--context-file", "gone.md"]).exits(2).stderr_has("gone.md");
    cli.run(["run", "root", "--context", "no-value"]).exits(2).stderr_has("KEY=VALUE");
    assert_eq!(model.request_count(), 0);
}

#[test]
fn a_long_parents_task_is_clipped() {
    let model = ScriptedModel::new(|request| match request.prompt.ends_with("child") {
        true => done(),
        false => request.by_step([tasks(&["child"]), done()]),
    });
    cli(&model).run(["run", &"many words ".repeat(5000)]).success();
    assert!(model.request(1).prompt.len() < 2000);
}

#[test]
fn show_and_list_place_an_agent_among_the_others() {
    let model = three_levels();
    let cli = cli(&model);
    let root = cli.run(["run", "--json", "root", "--tag", "blue", "--context", "ticket=T-9"]).success().id();
    cli.run(["run", "other", "--session", "chat"]).success();
    let (left, right) = (until(&cli, "left", "completed"), until(&cli, "right", "completed"));
    cli.run(["show", "--json", &left])
        .json_has("/parent", &*root)
        .json_has("/siblings", json!([right]))
        .json_has("/tags", json!(["blue"]))
        .json_has("/context_keys", json!(["ticket"]))
        .json_has("/messages", 0);
    cli.run(["show", &left]).stdout_has(&right).stdout_has("blue").stdout_has("ticket");
    let titles = |filters: &[&str]| {
        let mut titles = Vec::from_iter(list(&cli, filters).iter().map(|agent| agent["title"].to_string()));
        titles.sort();
        titles.join(" ").replace('"', "")
    };
    assert_eq!(titles(&["--tag", "blue"]), "leaf left right root");
    assert_eq!(titles(&["--parent", &root]), "left right");
    assert_eq!(titles(&["--session", "chat"]), "other");
    assert_eq!(titles(&["--status", "completed"]), "other root");
    assert_eq!(titles(&["--status", "failed"]), "");
}

#[test]
fn agents_that_use_none_of_it_pay_no_request() {
    let model = three_levels();
    cli(&model).run(["run", "--json", "root"]).success().json_has("/usage/requests", 6);
    assert_eq!(model.request(0).prompt, "root");
    assert!(model.requests().iter().all(|request| request.user_texts.len() == 1 && !request.offers("phase")));
}
