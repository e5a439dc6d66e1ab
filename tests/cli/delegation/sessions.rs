//! Sessions own agents, and can branch.

use subcontract_testkit::Output;

use super::*;
use crate::cli;

fn start_in(cli: &Cli, session: &str, prompt: &str) -> String {
    cli.run(["run", "--json", "--session", session, prompt]).success().json_has("/session", session).id()
}

fn continue_in(cli: &Cli, session: &str, id: &str, prompt: &str) -> Output {
    cli.run(["continue", "--json", "--session", session, id, prompt])
}

fn branch(cli: &Cli, parent: &str, name: &str) -> Output {
    cli.run(["session", "branch", parent, name])
}

#[test]
fn an_ancestors_agent_is_forked_once_from_the_nearest_holder_as_it_stood() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    let original = start_in(&cli, "a", "a1");
    branch(&cli, "a", "b").success();
    assert_eq!(continue_in(&cli, "a", &original, "a2").success().id(), original);
    let of_b = continue_in(&cli, "b", &original, "b1").success().json_has("/forked_from", &*original).id();
    assert!(model.last_request().extends(&model.request(0)));
    branch(&cli, "b", "c").success();
    assert_eq!(continue_in(&cli, "b", &original, "b2").success().id(), of_b);
    assert_eq!(model.last_request().user_texts, ["a1", "b1", "b2"]);
    let of_c = continue_in(&cli, "c", &original, "c1").success().json_has("/forked_from", &*of_b).id();
    assert_eq!(continue_in(&cli, "c", &of_b, "c2").success().id(), of_c);
    assert_eq!(model.last_request().user_texts, ["a1", "b1", "c1", "c2"]);
}

#[test]
fn racing_continues_of_an_ancestors_agent_make_one_fork() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    let id = start_in(&cli, "a", "Root");
    branch(&cli, "a", "b").success();
    for racer in [(); 6].map(|()| cli.start(["continue", "--session", "b", &id, "More"])) {
        assert!(matches!(racer.wait().code, Some(0 | 4)));
    }
    assert_eq!(agents(&cli).len(), 2);
}

#[test]
fn a_branch_taken_while_an_agent_works_goes_on_from_there() {
    let gate = Gate::new();
    let model = cast([("Root", vec![write("a.txt", "x"), task("Child")]), ("Child", vec![held(&gate)])]);
    let cli = cli(&model);
    let id = spawn(&cli, "--session a", "Root");
    gate.wait_for(1);
    branch(&cli, "a", "b").success();
    model.set_script(|_| done());
    continue_in(&cli, "b", &id, "More").success().json_has("/changes", json!(["a.txt"]));
    cli.run(["cancel", "--session", "b", &id]).exits(4);
}

#[test]
fn a_siblings_a_strangers_a_younger_and_another_projects_agent_are_refused() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    branch(&cli, "a", "b").success();
    branch(&cli, "a", "c").success();
    let users = cli.run(["run", "--json", "Root"]).success().id();
    let [younger, siblings, strangers] = ["a", "c", "z"].map(|session| start_in(&cli, session, "Root"));
    for id in [&users, &younger, &siblings, &strangers] {
        continue_in(&cli, "b", id, "More").exits(4);
        cli.run(["fork", "--session", "b", id, "More"]).exits(4);
    }
    cli.run(["show", "--session", "b", &siblings]).exits(4);
    assert_eq!(cli.run(["list", "--all", "--json", "--session", "b"]).json(), json!([]));
    let elsewhere = cli.command(["continue", "--session", "a", &younger, "More"]);
    elsewhere.in_folder(cli.scratch.folder("other").path).run().exits(4).stderr_has("another project");
    assert_eq!(model.request_count(), 4);
    cli.run(["continue", &siblings, "The user may"]).success();
}

#[test]
fn a_bad_name_and_a_cycle_are_refused() {
    let cli = crate::bare();
    for name in ["../x", "a b", " ", &"x".repeat(200)] {
        branch(&cli, "a", name).exits(2).stderr_has("not a valid session name");
    }
    branch(&cli, "a", "b").success();
    branch(&cli, "a", "b").success();
    branch(&cli, "b", "a").exits(4).stderr_has("cycle");
    branch(&cli, "z", "z").exits(4).stderr_has("cycle");
    branch(&cli, "y", "b").exits(4).stderr_has("exists");
    let listed = cli.run(["session", "list", "--json"]).json_has("/1/parent", "a").json();
    assert_eq!(listed.as_array().unwrap().len(), 2);
}

#[test]
fn deleting_cancels_and_removes_but_keeps_shared_history_and_pending_work() {
    let gate = Gate::new();
    let model = cast([
        ("Shared", vec![done()]),
        ("Writer", vec![write("a.txt", "x\n"), done()]),
        ("Busy", vec![task("Child")]),
        ("Child", vec![held(&gate)]),
    ]);
    let cli = cli(&model);
    let (shared, writer) = (start_in(&cli, "a", "Shared"), start_in(&cli, "a", "Writer"));
    branch(&cli, "a", "b").success();
    let fork = continue_in(&cli, "b", &shared, "Mine").success().id();
    continue_in(&cli, "a", &shared, "A secret").success();
    let busy = spawn(&cli, "--session a --key k", &format!("{}\nBusy", "A secret. ".repeat(3000)));
    gate.wait_for(1);
    cli.run(["session", "delete", "--json", "a"]).success().json_has("/kept", json!([writer]));
    eventually("the request is abandoned", || model.in_flight() == 0);
    gate.open();
    assert_eq!(cli.state.files_with("A secret"), Vec::<std::path::PathBuf>::new());
    for verb in ["show", "log", "wait", "resume"] {
        cli.run([verb, &busy]).exits(2);
    }
    cli.run(["gc"]).success();
    assert_eq!(agents(&cli).len(), 2);
    continue_in(&cli, "b", &fork, "More").success();
    assert_eq!(model.last_request().user_texts, ["Shared", "Mine", "More"]);
    cli.run(["integrate", &writer]).success();
    assert!(cli.project.has("a.txt"));
    cli.run(["show", "--session", "a", "--key", "k"]).exits(2);
}

#[test]
fn a_deletion_that_was_cut_off_takes_no_new_work_and_can_be_finished() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    let id = start_in(&cli, "a", "Root");
    assert!(cli.command(["session", "delete", "a"]).crash_at("commit-after", 1).run().crashed());
    cli.run(["spawn", "--session", "a", "Late"]).exits(4).stderr_has("being deleted");
    continue_in(&cli, "a", &id, "Late").exits(4);
    cli.run(["session", "delete", "a"]).success();
    assert!(agents(&cli).is_empty());
}

#[test]
fn a_branch_outlives_the_session_between_it_and_the_agent() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    let id = start_in(&cli, "a", "a1");
    branch(&cli, "a", "b").success();
    continue_in(&cli, "a", &id, "a2").success();
    branch(&cli, "b", "c").success();
    cli.run(["session", "delete", "b"]).success();
    continue_in(&cli, "c", &id, "c1").success();
    assert_eq!(model.last_request().user_texts, ["a1", "c1"]);
}

#[test]
fn a_sessions_fork_has_the_limits_of_its_original() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    let id = cli.run(["run", "--json", "--session", "a", "--max-cost", "1", "Root"]).success().id();
    branch(&cli, "a", "b").success();
    let fork = continue_in(&cli, "b", &id, "More").success().id();
    assert_eq!(show(&cli, &fork)["limits"]["max_cost"], 1.0);
}
