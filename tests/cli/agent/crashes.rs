//! Whenever the process dies, no stored answer is asked for again and no edit is made twice.

use std::fs;

use subcontract_testkit::{Answer, Api, Cli, Gate, ScriptedModel, json, sweep};

use super::{edit, events, newest, newest_id};
use crate::cli;

/// Its edit still matches once it is made, so a repeat would show.
fn doubling_task() -> [Answer; 3] {
    let edit = json!({"path": "count.txt", "old_string": "one", "new_string": "one more"});
    [
        Answer::calls([("read", json!({"path": "count.txt"})), ("glob", json!({"pattern": "*.md"}))]),
        Answer::calls([("edit", edit), ("write", json!({"path": "new/note.txt", "content": "note"}))]),
        Answer::text("Done."),
    ]
}

fn project(model: &ScriptedModel, api: Api) -> Cli {
    let cli = cli(model).api(api);
    cli.project.write("count.txt", "one\n");
    cli
}

/// Returns false once `nth` is past the last such point.
fn survives_crash(api: Api, point: &str, nth: usize, terms: &[&str]) -> bool {
    let (model, case) = (ScriptedModel::steps(doubling_task()), format!("{point} {nth}"));
    let cli = project(&model, api);
    let run = || cli.command([&["run", "Count", "--json", "--key", "count"], terms].concat());
    let first = run().crash_at(point, nth).run();
    if !first.crashed() {
        first.success();
        return false;
    }
    let stored = newest(&cli)["steps"].as_u64().unwrap_or(0) as usize;
    let asked_for_stored = || model.requests().iter().filter(|request| request.step < stored).count();

    let id = run().run().success().json_has("/report", "Done.").id();

    assert_eq!(asked_for_stored(), stored, "{case}");
    assert!(model.request_count() <= 4, "{case}");
    let results = model.last_request().results;
    assert!(results.len() == 4 && !results.iter().any(|result| result.failed), "{case}: {results:?}");
    if !terms.contains(&"--in-place") {
        assert_eq!(cli.project.read("count.txt"), "one\n", "{case}");
        cli.run(["integrate", &id]).success();
    }
    assert_eq!(cli.project.read("count.txt"), "one more\n", "{case}");
    assert_eq!(
        cli.project.git(["status", "--porcelain", "-uall"]),
        "?? count.txt\n?? new/note.txt",
        "{case}"
    );
    true
}

fn survives_each_commit(api: Api, terms: &[&str]) {
    for point in ["commit-before", "commit-after"] {
        sweep(10, |nth| survives_crash(api, point, nth, terms));
    }
}

#[test]
fn a_crash_at_any_commit_is_survived_on_anthropic() {
    survives_each_commit(Api::Anthropic, &["--in-place"]);
}

#[test]
fn a_crash_at_any_commit_is_survived_on_responses() {
    survives_each_commit(Api::Responses, &["--in-place"]);
}

#[test]
fn a_crash_at_any_commit_is_survived_on_chat() {
    survives_each_commit(Api::Chat, &["--in-place"]);
}

#[test]
fn a_crash_at_any_commit_is_survived_in_a_workspace() {
    survives_each_commit(Api::Anthropic, &[]);
}

#[test]
fn a_crash_inside_an_edit_is_survived() {
    for terms in [&["--in-place"][..], &[]] {
        assert!((1..).take_while(|nth| survives_crash(Api::Chat, "edit.", *nth, terms)).count() >= 4);
    }
}

#[test]
fn a_file_that_the_user_changed_after_the_crash_is_left_alone() {
    let model = ScriptedModel::steps([edit("count.txt", "one", "one more"), Answer::text("Done.")]);
    let cli = project(&model, Api::Anthropic);
    assert!(cli.command(["run", "Count", "--in-place"]).crash_at("edit.", 1).run().crashed());
    cli.project.write("count.txt", "one of mine\n");
    cli.run(["resume"]).success();
    assert_eq!(cli.project.read("count.txt"), "one of mine\n");
    assert!(model.last_request().last_text.contains("has changed since"));
}

#[test]
fn kills_in_a_request_and_in_its_resume_cost_only_that_request() {
    for api in Api::ALL {
        let (gate, [look, change, done]) = (Gate::new(), doubling_task());
        let model = ScriptedModel::steps([look, change, done.held_midway(&gate)]);
        let cli = project(&model, api);
        for (kills, command) in [&["run", "Count", "--in-place"][..], &["resume"]].into_iter().enumerate() {
            let running = cli.start(command);
            gate.wait_for(kills + 1);
            running.kill();
            assert_eq!(newest(&cli)["status"], "interrupted");
        }
        let id = newest_id(&cli);
        for look in ["show", "log", "diff"] {
            cli.run([look, &id]).success();
        }
        assert_eq!(model.request_count(), 4, "looking starts nothing");
        gate.open();

        let output = cli.run(["resume", &id, "--json"]).success().json_has("/report", "Done.");

        let usage = output.json_has("/usage/requests", 5).json_has("/usage/estimated", true).json();
        assert!(usage["usage"]["output_tokens"].as_u64() >= Some(model.billed().output));
        assert_eq!(Vec::from_iter(model.requests().iter().map(|request| request.step)), [0, 1, 2, 2, 2]);
        assert_eq!(model.request(2).body, model.request(4).body);
        assert_eq!(cli.project.read("count.txt"), "one more\n");
    }
}

#[test]
fn a_kill_in_an_edit_leaves_the_file_whole_and_edited_once() {
    const FILES: usize = 12;
    let name = |number| format!("big/{number}.txt");
    let change = |number| json!({"path": name(number), "old_string": "one", "new_string": "one more"});
    let edits = Answer::calls((0..FILES).map(|number| ("edit", change(number))));
    let model = ScriptedModel::steps([edits, Answer::text("Done.")]);
    let (cli, filler) = (cli(&model), "-\n".repeat(100_000));
    (0..FILES).for_each(|number| _ = cli.project.write(name(number), format!("one\n{filler}")));
    let has_draft = || fs::read_dir(cli.project.join("big")).unwrap().count() > FILES;

    let running = cli.start(["run", "Count", "--in-place"]);
    // A draft lasts about a millisecond, which `eventually` would sleep through.
    while !has_draft() && !running.has_exited() {
        std::thread::yield_now();
    }
    running.kill();
    cli.run(["resume", &newest_id(&cli)]).success();

    assert!((0..FILES).all(|number| cli.project.read(name(number)) == format!("one more\n{filler}")));
    assert!(!has_draft());
    assert_eq!(model.requests().iter().filter(|request| request.step == 0).count(), 1);
}

#[test]
fn a_command_that_a_kill_cut_off_is_answered_and_never_run_again() {
    for api in Api::ALL {
        let command = Answer::call("bash", json!({"command": "echo x >> marks; sleep 300"}));
        let model = ScriptedModel::steps([command, Answer::text("Done.")]);
        let cli = cli(&model).api(api);
        let running = cli.start(["run", "Mark", "--in-place"]);
        subcontract_testkit::eventually("the command has begun", || {
            cli.project.has("marks") && cli.project.read("marks") == "x\n"
        });
        running.kill();
        cli.run(["resume"]).success();
        assert_eq!(cli.project.read("marks"), "x\n");
        assert!(model.last_request().last_text.contains("unknown"), "{:?}", model.last_request());
    }
}

#[test]
fn a_torn_end_of_the_stores_log_loses_only_what_was_torn() {
    for (cut, padding) in [(1, 0), (2000, 0), (4200, 0), (9000, 0), (0, 5000), (100, 5000)] {
        let model = ScriptedModel::steps([super::read("README.md"), Answer::text("Done.")]);
        let cli = cli(&model).local_store();
        assert!(cli.command(["run", "Look", "--read-only"]).crash_at("commit-after", 4).run().crashed());
        let mut log = cli.state.read_bytes("store.db-wal");
        log.truncate(log.len() - cut);
        log.resize(log.len() + padding, 0);
        cli.state.write("store.db-wal", log);

        cli.run(["resume"]).success().stdout_has("Done.");

        assert_eq!(events(&cli, &newest_id(&cli), "reply").len(), 2);
        assert_eq!(model.requests().iter().filter(|request| request.step == 0).count(), 1);
    }
}
