//! Workers that drain, die and freeze, and servers that go away.

use std::collections::BTreeSet;

use subcontract_testkit::{Answer, Gate, Price, ScriptedModel, Signal, eventually, json};

use super::temporal::{Fleet, PATIENCE, senders};
use super::{WRITTEN, writer};

/// The first request of that step waits at the gate, and is answered with `answer` if there is one.
fn holding(step: usize, gate: &Gate, answer: Option<Answer>) -> ScriptedModel {
    let gate = gate.clone();
    ScriptedModel::new(move |request| match request.step == step && gate.arrivals() == 0 {
        true => answer.clone().unwrap_or_else(|| writer(request)).held(&gate),
        false => writer(request),
    })
}

#[test]
fn sigterm_drains_at_a_step_boundary() {
    let Some(fleet) = Fleet::new() else { return };
    let gate = Gate::new();
    let model = holding(1, &gate, None);
    let (cli, first) = (fleet.submitter(&model), fleet.worker(&model, "first", 2));
    cli.project.write(
        "one.js",
        "export const meta = {name: 'one', description: 'One'}; return await agent('Write a')",
    );
    let id = cli.run(["workflow", "run", "--detach", "--json", "one.js"]).id();
    gate.wait_for(1);
    first.process.signal(Signal::TERM);
    first.process.wait_for_output("Draining");
    gate.open();
    first.process.wait().success();
    cli.run(["show", "--json", &id]).json_has("/status", "queued");
    let _second = fleet.worker(&model, "second", 2);
    cli.run(["wait", "--json", &id]).success().json_has("/0/usage/estimated", false);
    assert_eq!(senders(&model), ["first", "first", "second", "second"]);
    cli.run(["integrate", &id]).success();
    assert_eq!(cli.project.read("a.txt"), WRITTEN);
}

#[test]
fn a_frozen_worker_is_replaced_and_fenced() {
    let Some(fleet) = Fleet::new() else { return };
    let gate = Gate::new();
    let model =
        holding(2, &gate, Some(Answer::call("write", json!({"path": "stale.txt", "content": "Stale.\n"}))));
    let (cli, frozen) = (fleet.submitter(&model), fleet.worker(&model, "frozen", 1));
    let id = cli.run(["spawn", "--json", "Write a"]).id();
    gate.wait_for(1);
    frozen.process.signal(Signal::STOP);
    gate.open();
    let _other = fleet.worker(&model, "other", 1);
    let done = cli
        .command(["wait", "--json", &id])
        .timeout(PATIENCE)
        .run()
        .success()
        .json_has("/0/changes", json!(["a.txt"]));
    let journal = || fleet.team.postgres.ask("SELECT body FROM entries ORDER BY position");
    let before = journal();
    frozen.process.signal(Signal::CONT);
    // It drains only once its driver has given up.
    frozen.process.signal(Signal::TERM);
    frozen.process.wait().success();
    assert_eq!((journal(), cli.run(["wait", "--json", &id]).stdout), (before, done.stdout));
    assert_eq!(senders(&model), ["frozen", "frozen", "frozen", "other", "other"]);
    cli.run(["integrate", &id]).success();
    assert_eq!(cli.project.read("a.txt"), WRITTEN);
}

#[test]
fn work_goes_on_after_temporal_was_away() {
    let Some(fleet) = Fleet::new() else { return };
    let gate = Gate::new();
    let task = Answer::call("task", json!({"prompt": "Help."})).held(&gate);
    let model = ScriptedModel::new(move |request| match request.user_texts[0].contains("Help.") {
        true => Answer::text("Helped."),
        false => request.by_step([task.clone(), Answer::text("Done.")]),
    });
    let (cli, worker) = (fleet.submitter(&model), fleet.worker(&model, "one", 2));
    let id = cli.run(["spawn", "--json", "Lead."]).id();
    gate.wait_for(1);
    fleet.stop_temporal();
    gate.open();
    worker.process.wait_for_output("cannot reach Temporal");
    fleet.start_temporal();
    cli.command(["wait", &id]).timeout(PATIENCE).run().success().stdout_has("Done.");
    assert_eq!(model.request_count(), 3);
}

#[test]
fn three_workers_finish_300_agents_through_a_kill_a_freeze_and_a_restart() {
    const SLOTS: usize = 4;
    const BUDGET: f64 = 1.5;
    let Some(fleet) = Fleet::new() else { return };
    // Once the work is well under way, each of two workers is caught with requests in flight.
    let traps = [("killed", 60, Gate::new()), ("frozen", 120, Gate::new())];
    let [(_, _, kill_trap), (_, frozen_from, freeze_trap)] = traps.clone();
    let model = ScriptedModel::new(move |request| {
        let answer = match request.user_texts[0].contains("Write") {
            true => writer(request),
            false => {
                request.by_step([Answer::call("read", json!({"path": "README.md"})), Answer::text("Read.")])
            }
        };
        let trap = traps
            .iter()
            .find(|(name, from, _)| request.key().unwrap().ends_with(name) && request.number >= *from);
        trap.iter().fold(answer.output_tokens(200), |answer, (_, _, gate)| answer.held(gate))
    });
    let (cli, postgres) = (fleet.submitter(&model).max_output(200), &fleet.team.postgres);
    let script = "export const meta = {name: 'many', description: 'Many'};
        const prompts = Array.from({length: 280}, (_, n) => `${n % 7 ? 'Read' : 'Write'} call-${n}`);
        return (await parallel(prompts.map(prompt => () => agent(prompt, {label: prompt})))).length";
    cli.project.write("many.js", script);
    let [killed, frozen, _steady] =
        ["killed", "frozen", "steady"].map(|name| fleet.worker(&model, name, SLOTS));
    let run =
        cli.run(["workflow", "run", "--detach", "--json", "--max-cost", &BUDGET.to_string(), "many.js"]).id();
    let roots =
        Vec::from_iter((0..20).map(|n| cli.run(["spawn", "--json", &format!("Write root-{n}")]).id()));
    let wait = |id: &str| cli.command(["wait", "--json", id]).timeout(PATIENCE).run();

    kill_trap.try_wait_for(1, PATIENCE).unwrap();
    killed.process.kill();
    freeze_trap.try_wait_for(1, PATIENCE).unwrap();
    frozen.process.signal(Signal::STOP);
    freeze_trap.open();
    let caught =
        senders(&model).iter().skip(frozen_from).position(|name| name == "frozen").unwrap() + frozen_from;
    let name = model.request(caught).user_texts[0].split_whitespace().last().unwrap().to_owned();
    let lost = format!("SELECT count(*) FROM agents WHERE title LIKE '% {name}' AND epoch > 2");
    eventually("its agent is taken over", || postgres.count(&lost) == 1);
    frozen.process.signal(Signal::CONT);
    postgres.restart(&[]);

    wait(&run).exits(3).json_has("/0/reason", "cost");
    let of_run =
        model.requests_for("call-").iter().map(|request| request.billed.usd(Price::DEFAULT)).sum::<f64>();
    assert!(of_run <= BUDGET && of_run > BUDGET * 0.7, "{of_run}");
    cli.run(["resume", "--detach", "--max-cost", "20", &run]).success();
    wait(&run).success().json_has("/0/output", 280);
    for id in roots.iter().chain([&run]) {
        wait(id).success();
        cli.run(["integrate", id]).success();
    }

    assert_eq!(
        postgres.count("SELECT count(*) FROM agents WHERE kind = 'agent' AND status = 'completed'"),
        300
    );
    // Each step is in its journal once. Only what the two workers had in flight was asked for again.
    let steps = postgres.count("SELECT sum(steps) FROM agents");
    assert_eq!(steps, 60 * 4 + 240 * 2);
    assert!(model.request_count() <= steps + 2 * SLOTS, "{} requests", model.request_count());
    assert!(postgres.count("SELECT sum(requests) FROM charges") >= model.request_count());
    assert_eq!(postgres.count("SELECT sum(in_flight) + sum(reserved_cost) FROM accounts"), 0);
    let names = (0..20).map(|n| format!("root-{n}")).chain((0..280).step_by(7).map(|n| format!("call-{n}")));
    for name in names {
        // A command that was cut off is undone, and the agent is told so.
        let was_told = model.requests_for(&name).iter().any(|request| request.mentions("was undone"));
        let content = cli.project.read(format!("{name}.txt"));
        assert!(content == WRITTEN || was_told && content == "written\n", "{name}: {content}");
    }
    assert_eq!(BTreeSet::from_iter(senders(&model)).len(), 3);
}

#[test]
fn a_dead_workers_agents_can_be_cancelled_and_outlive_temporals_data() {
    let Some(fleet) = Fleet::new() else { return };
    let gate = Gate::new();
    let model = ScriptedModel::steps([Answer::text("Done.").held(&gate)]);
    let (cli, dead) = (fleet.submitter(&model), fleet.worker(&model, "dead", 2));
    let [unwanted, wanted] = ["One.", "Two."].map(|prompt| cli.run(["spawn", "--json", prompt]).id());
    gate.wait_for(2);
    dead.process.kill();
    fleet.restart_temporal_empty();
    cli.run(["cancel", &unwanted]).success().stdout_has("cancelled");
    gate.open();
    let _new = fleet.worker(&model, "new", 1);
    cli.run(["wait", &wanted]).success();
    assert_eq!(senders(&model), ["dead", "dead", "new"]);
}

#[test]
fn those_who_wait_for_a_dead_workers_reservation_leave_a_slot_for_its_agent() {
    let Some(fleet) = Fleet::new() else { return };
    let gate = Gate::new();
    let model = holding(0, &gate, None);
    let (cli, dead) = (fleet.submitter(&model), fleet.worker(&model, "dead", 1));
    let script = "export const meta = {name: 'four', description: 'Four'};
                  await parallel([...'abcd'].map(name => () => agent(`Write ${name}`)))";
    cli.project.write("four.js", script);
    let id = cli.run(["workflow", "run", "--detach", "--json", "--max-tokens", "70000", "four.js"]).id();
    gate.wait_for(1);
    dead.process.kill();
    let _other = fleet.worker(&model, "other", 1);
    cli.command(["wait", "--json", &id]).timeout(PATIENCE / 4).run().success();
}
