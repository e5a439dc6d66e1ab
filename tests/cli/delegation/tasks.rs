//! `task` and the tools that go with it.

use super::*;
use crate::cli;

fn integrate(name: &str) -> Answer {
    Answer::call("integrate", json!({"ids": [name]}))
}

#[test]
fn a_parent_without_edit_delegates_a_change_and_integrates_it() {
    let diff = Answer::call("diff", json!({"id": "Writer"}));
    let model = cast([
        ("Root", vec![task("Writer"), diff, integrate("Writer"), integrate("Writer"), done()]),
        ("Writer", vec![write("a.txt", "one\n"), Answer::text("Written.")]),
    ]);
    let cli = cli(&model);
    let id = spawn(&cli, "--tools read,task", "Root");
    cli.run(["wait", "--json", &id])
        .success()
        .json_has("/0/changes", json!(["a.txt"]))
        .json_has("/0/usage/requests", 7);
    assert!(!model.request(0).offers("edit") && !cli.project.has("a.txt"));
    let (child, results) = (show(&cli, &id_of(&cli, "Writer")), results_of(&model, "Root"));
    let footer = [child["id"].as_str().unwrap(), "completed", "2 steps, 1 tool calls", "tokens, cost $"];
    for words in footer.into_iter().chain(["Written.", "a.txt", "budget left: $19."]) {
        assert_has(&results[0], words);
    }
    assert_has(&results[1], "+one");
    assert_has(&results[3], "integrated already: a.txt");
    assert_has(child["origin"].as_str().unwrap(), &model.last_request().calls[0].id);
    assert_eq!((&child["parent"], &child["integrated"]), (&json!(id), &json!(true)));
}

#[test]
fn a_reader_starts_from_its_parents_files() {
    let model = cast([
        ("Root", vec![write("a.txt", "draft\n"), task_with("Reader", json!({"role": "explore"})), done()]),
        ("Reader", vec![Answer::call("read", json!({"path": "a.txt"})), done()]),
    ]);
    cli(&model).run(["run", "Root"]).success();
    assert_has(&results_of(&model, "Reader")[0], "draft");
}

#[test]
fn the_tasks_of_one_step_run_together_even_with_one_call_id() {
    let gate = Gate::new();
    let twins =
        task("Child a").call_id("same").and_call("task", json!({"prompt": "Child b"})).call_id("same");
    let model = cast([("Root", vec![twins, done()]), ("Child", vec![held(&gate)])]);
    let cli = cli(&model);
    let id = spawn(&cli, "", "Root");
    gate.wait_for(2);
    until_shown(&cli, &id, "reason", "children");
    gate.open();
    cli.run(["wait", &id]).success();
    assert_eq!(statuses(&cli), ["completed"; 3]);
}

#[test]
fn three_levels_finish_with_one_slot() {
    let model = cast([
        ("Root", vec![tasks("Child", 2), done()]),
        ("Child", vec![tasks("Leaf", 2), done()]),
        ("Leaf", vec![look(), done()]),
    ]);
    let cli = cli(&model);
    cli.run(["run", "--concurrency", "1", "Root"]).success();
    assert_eq!(statuses(&cli), ["completed"; 7]);
    assert_eq!(model.peak_in_flight(), 1);
}

#[test]
fn children_give_their_slots_back_however_they_end() {
    let never = Gate::new();
    let background = task_with("Stuck", json!({"background": true}));
    let cancel = Answer::call("cancel", json!({"ids": ["Stuck"]}));
    let mut root = vec![tasks("Good", 8), tasks("Bad", 8)];
    root.extend([background, cancel].into_iter().cycle().take(8).chain([task("Good last"), done()]));
    let model = cast([
        ("Root", root),
        ("Good", vec![done()]),
        ("Bad", vec![Answer::error(400, "no such thing")]),
        ("Stuck", vec![held(&never)]),
    ]);
    let cli = cli(&model);
    cli.run(["run", "--concurrency", "2", "--max-agents", "21", "Root"]).success();
    let expected = [vec!["completed"; 9], vec!["failed"; 8], vec!["cancelled"; 4], vec!["completed"]];
    assert_eq!(statuses(&cli), expected.concat());
    assert_has(&results_of(&model, "Root")[8], "no such thing");
}

#[test]
fn a_parent_hears_its_background_child_before_it_ends() {
    let gate = Gate::new();
    let model = cast([
        ("Root", vec![task_with("Child", json!({"background": true})), Answer::text("Early."), done()]),
        ("Child", vec![Answer::text("Found it.").held(&gate)]),
    ]);
    let cli = cli(&model);
    let id = spawn(&cli, "", "Root");
    until_shown(&cli, &id, "reason", "children");
    gate.open();
    cli.run(["wait", "--json", &id]).success().json_has("/0/report", "Done.");
    assert_has(&model.last_request().last_text, "Found it.");
}

#[test]
fn a_parent_that_fails_cancels_its_children() {
    let gate = Gate::new();
    let model = cast([
        ("Root", vec![task_with("Child", json!({"background": true})), Answer::error(400, "bad")]),
        ("Child", vec![held(&gate)]),
    ]);
    let cli = cli(&model);
    cli.run(["run", "Root"]).exits(1);
    assert_eq!(statuses(&cli), ["failed", "cancelled"]);
}

#[test]
fn long_reports_are_bounded_together_and_can_be_read_on() {
    let report = format!("{}THE END", "word ".repeat(8400));
    let names = Vec::from_iter((0..10).map(|number| format!("Child{number}")));
    let start = Answer::calls(names.iter().map(|name| ("task", json!({"prompt": name, "name": name}))));
    let read_on = Answer::call("wait", json!({"ids": ["Child3"], "offset": 40_000}));
    let model = cast([("Root", vec![start, read_on, done()]), ("Child", vec![Answer::text(report)])]);
    cli(&model).run(["run", "Root"]).success();
    let results = results_of(&model, "Root");
    assert!(results[..10].concat().len() < 130_000);
    assert_has(&results[0], "offset");
    assert!(!results[3].contains("THE END") && results[10].contains("THE END"));
}

#[test]
fn the_index_of_roles_is_bounded() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    for number in 0..400 {
        let text =
            format!("---\nname: helper-{number}\ndescription: {}\n---\nWork.", "Does things. ".repeat(50));
        cli.project.write(format!(".claude/agents/helper-{number}.md"), text);
    }
    cli.run(["run", "Root"]).success();
    let system = model.request(0).system;
    let index = system.split_once("# Roles").unwrap().1;
    assert!(index.len() < 3000, "{index}");
    for words in ["helper-", "explore", "plan", "more"] {
        assert_has(index, words);
    }
}

#[test]
fn a_child_at_its_own_limit_returns_a_partial_result_and_can_be_continued() {
    let again = Answer::call("task", json!({"prompt": "Go on", "continue_from": "Child", "role": "general"}));
    let model = cast([
        ("Root", vec![task_with("Child", json!({"max_steps": 2})), again, done()]),
        ("Child", vec![look(), look(), Answer::text("All of it.")]),
    ]);
    let cli = cli(&model);
    cli.run(["run", "--max-depth", "1", "Root"]).success();
    let results = results_of(&model, "Root");
    assert_has(&results[0], "paused (steps); the result is partial");
    assert_has(&results[1], "All of it.");
    assert_eq!(agents(&cli).len(), 2);
}

#[test]
fn a_childs_step_limit_is_never_above_its_parents() {
    let model =
        cast([("Root", vec![task_with("Child", json!({"max_steps": 50})), done()]), ("Child", vec![look()])]);
    cli(&model).run(["run", "--max-steps", "4", "Root"]).success();
    assert_eq!(requests_of(&model, "Child").len(), 4);
}

#[test]
fn a_conflict_goes_back_to_the_child() {
    let again = Answer::call("task", json!({"prompt": "Resolve", "continue_from": "Child"}));
    let root =
        vec![task("Child"), write("a.txt", "mine\n"), integrate("Child"), again, integrate("Child"), done()];
    let child = vec![write("a.txt", "its\n"), done(), write("a.txt", "both\n"), done()];
    let model = cast([("Root", root), ("Child", child)]);
    let cli = cli(&model);
    cli.run(["run", "--integrate", "Root"]).success();
    assert_has(&results_of(&model, "Root")[2], "conflicts with your files in a.txt");
    assert_eq!(cli.project.read("a.txt"), "both\n");
}

#[test]
fn work_that_a_parent_left_apart_is_named_and_kept() {
    let model = cast([("Root", vec![task("Child"), done()]), ("Child", vec![write("a.txt", "x\n"), done()])]);
    let cli = cli(&model);
    let output = cli.run(["run", "Root"]).success();
    let child = id_of(&cli, "Child");
    output.stderr_has(&format!("the changes of {child} were not integrated"));
    cli.run(["gc", "--older-than", "0"]).success();
    cli.run(["integrate", &child]).success();
    assert!(cli.project.has("a.txt"));
}

#[test]
fn an_agent_reaches_only_its_own_descendants() {
    let gate = Gate::new();
    let model = cast([("Stranger", vec![held(&gate)])]);
    let cli = cli(&model);
    let stranger = spawn(&cli, "", "Stranger");
    gate.wait_for(1);
    let reach = ["wait", "cancel", "diff", "integrate"].map(|tool| (tool, json!({"id": stranger})));
    let reach = Answer::calls(reach).and_call("task", json!({"prompt": "x", "continue_from": stranger}));
    model.set_script(move |request| request.by_step([reach.clone(), done()]));
    cli.run(["run", "Root"]).success();
    let results = results_of(&model, "Root");
    assert_eq!(results.iter().filter(|text| text.contains("not one of your descendants")).count(), 5);
    assert_eq!(show(&cli, &stranger)["status"], "running");
}
