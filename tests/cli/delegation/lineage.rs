//! `continue` and `fork`.

use subcontract_testkit::Api;

use super::*;
use crate::cli;

#[test]
fn continue_keeps_the_frozen_contract_and_other_terms_point_to_fork() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    cli.project.write(".claude/agents/poet.md", "---\ndescription: Poet\ntools: Read\n---\nRhyme.");
    let id = cli.run(["run", "--json", "--role", "poet", "Root"]).success().id();
    cli.project.write(".claude/agents/poet.md", "---\ndescription: Poet\n---\nNever rhyme.");
    cli.run(["continue", "--json", &id, "--role", "poet", "More"]).success().json_has("/id", &*id);
    assert!(model.request(1).extends(&model.request(0)));
    for terms in ["--role=explore", "--model=scripted/other", "--tools=bash", "--network", "--scope=src"] {
        cli.run(["continue", &id, terms, "More"]).exits(4).stderr_has("subcontract fork");
    }
}

#[test]
fn an_agent_has_one_assignment_at_a_time() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([done(), held(&gate)]);
    let cli = cli(&model);
    let id = cli.run(["run", "--json", "Root"]).success().id();
    let racers = [(); 6].map(|()| cli.start(["continue", "--detach", &id, "More"]));
    let mut codes = racers.map(|racer| racer.wait().code.unwrap());
    codes.sort_unstable();
    assert_eq!(codes, [0, 4, 4, 4, 4, 4]);
}

#[test]
fn a_fork_starts_from_the_history_and_the_files_of_its_step() {
    let model = ScriptedModel::steps([write("a.txt", "one\n"), bash("echo two > a.txt"), done()]);
    let cli = cli(&model);
    let id = cli.run(["run", "--json", "Root"]).success().id();
    model.set_script(|request| {
        if request.last_results().is_empty() || request.last_text.ends_with("Look") {
            bash("cat a.txt")
        } else {
            done()
        }
    });
    for (step, content) in [(0, "No such file"), (1, "one"), (2, "two"), (3, "two")] {
        let fork = cli.run(["fork", "--json", &id, "--at", &step.to_string(), "Look"]).success();
        fork.json_has("/forked_from", &*id).json_has("/parent", Value::Null).json_has("/usage/requests", 2);
        let last = model.last_request();
        assert!(last.step == step + 1 && last.extends(&model.request(step.min(2))));
        assert_has(&last.last_text, content);
    }
    cli.run(["fork", &id, "--at", "4", "Look"]).exits(2).stderr_has("0 to 3");
    cli.run(["diff", &id]).stdout_has("+two");
}

#[test]
fn forks_do_not_copy_the_history() {
    let model = ScriptedModel::steps([Answer::text("long ".repeat(10_000)), done()]);
    let cli = cli(&model).local_store();
    let id = cli.run(["run", "--json", "--read-only", "Root"]).success().id();
    cli.run(["continue", &id, "More"]).success();
    let forks = [(); 3].map(|()| cli.run(["fork", "--json", &id, "More"]).success().id());
    let store = rusqlite::Connection::open(cli.state.join("store.db")).unwrap();
    let sql = "SELECT sum(length(body)) FROM entries WHERE agent <> ?1";
    assert!(store.query_row(sql, [&id], |row| row.get::<_, i64>(0)).unwrap() < 10_000);
    cli.run(["log", &forks[0]]).success().stdout_has("long long");
}

#[test]
fn narrower_terms_keep_the_prefix_and_are_announced_and_enforced() {
    let model = ScriptedModel::steps([done(), write("a.txt", "x"), done()]);
    let cli = cli(&model).api(Api::Responses);
    let id = cli.run(["run", "--json", "Root"]).success().id();
    cli.run(["fork", "--json", &id, "--read-only", "More"]).success().json_has("/changes", json!([]));
    let (source, fork) = (model.request(0), model.request(1));
    assert!(fork.extends(&source) && fork.cache_key.is_some() && fork.cache_key == source.cache_key);
    assert_has(&fork.last_text, "You may no longer call: edit, write");
    assert_has(&model.request(2).last_text, "read-only");
}

#[test]
fn a_fork_of_a_child_that_could_not_delegate_keeps_its_prefix() {
    let model = cast([("Root", vec![task("Child"), done()]), ("Child", vec![done()])]);
    let cli = cli(&model);
    cli.run(["run", "--max-depth", "1", "Root"]).success();
    cli.run(["fork", &id_of(&cli, "Child"), "More"]).success();
    assert!(model.last_request().extends(&model.request(1)));
}

#[test]
fn a_new_role_schema_tool_or_model_drops_the_reasoning_state() {
    let model = ScriptedModel::new(|request| match request.offers("report") {
        true => Answer::call("report", json!({})),
        false => done().reasoning("A private thought."),
    });
    let cli = cli(&model);
    cli.scratch.write("schema.json", r#"{"type": "object"}"#);
    let id = cli.run(["run", "--json", "--tools", "read", "Root"]).success().id();
    let keeps_reasoning = |terms| {
        cli.run(["fork", &id, terms, "More"]).success();
        String::from_utf8_lossy(&model.last_request().body).contains("A private thought.")
    };
    assert!(keeps_reasoning("--scope=src"));
    for terms in ["--role=explore", "--schema=../schema.json", "--tools=read,grep", "--model=scripted/other"]
    {
        assert!(!keeps_reasoning(terms), "{terms}");
    }
}

#[test]
fn an_agents_fork_is_its_child_and_shares_its_last_request() {
    let model = ScriptedModel::new(|request| match request.last_text.ends_with("Branch") {
        true => Answer::text("Branched."),
        false => request.by_step([look(), task_with("Branch", json!({"fork": true})), done()]),
    });
    let cli = cli(&model).api(Api::Responses);
    let id = cli.run(["run", "--json", "Root"]).success().id();
    let (parent, fork) = (model.request(1), model.request(2));
    assert!(fork.extends(&parent) && fork.cache_key == parent.cache_key && fork.calls.len() == 1);
    let child = show(&cli, &id_of(&cli, "Branch"));
    assert_eq!((&child["parent"], &child["forked_from"]), (&json!(id), &json!(id)));
    assert_has(&model.last_request().last_text, "Branched.");
}

#[test]
fn a_fork_of_an_agent_that_is_in_a_call_leaves_that_step_out() {
    let gate = Gate::new();
    let model = cast([("Root", vec![write("a.txt", "x"), task("Child")]), ("Child", vec![held(&gate)])]);
    let cli = cli(&model);
    let id = spawn(&cli, "", "Root");
    gate.wait_for(1);
    model.set_script(|_| done());
    cli.run(["fork", "--json", &id, "More"]).success().json_has("/changes", json!(["a.txt"]));
    assert_eq!(model.last_request().calls.len(), 1);
}

#[test]
fn a_fork_has_the_step_limit_of_the_role_that_it_keeps() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    cli.project
        .write(".subcontract/agents/brief.md", "---\ndescription: Brief\nmax_steps: 7\n---\nBe brief.");
    let id = cli.run(["run", "--json", "--role", "brief", "Go"]).success().id();
    for (flags, steps) in [(&[][..], 7), (&["--max-steps", "9"], 9), (&["--role", "general"], 200)] {
        let fork = cli.run([&["fork", "--json", &id, "Again"], flags].concat()).success().id();
        assert_eq!(show(&cli, &fork)["limits"]["max_steps"], steps);
    }
}
