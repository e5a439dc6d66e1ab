//! What must hold at the end, whatever happened on the way.

use std::collections::{BTreeMap, BTreeSet};

use subcontract_core::{Entry, Usage};
use subcontract_testkit::{Request, Value};

use super::plan::{LAST_LINE, NO_SPACE, name_in};
use super::world::World;

struct Agent {
    id: String,
    journal: Vec<Entry>,
    requests: Vec<Request>,
}

/// By name. Each agent of the plan was started once, and has completed.
fn agents(world: &World) -> BTreeMap<String, Agent> {
    let (mut agents, requests) = (BTreeMap::new(), world.model.requests());
    let rows =
        world.rows::<(String, String, String, String)>("SELECT id, kind, status, standing FROM agents");
    for (id, kind, status, standing) in rows {
        assert_eq!(status, "completed", "{id}: {standing}");
        if kind == "run" {
            continue;
        }
        let bodies = world.rows(&format!("SELECT body FROM entries WHERE agent = '{id}' ORDER BY position"));
        let journal: Vec<Entry> =
            bodies.iter().map(|(body,): &(String,)| serde_json::from_str(body).unwrap()).collect();
        let name = journal.iter().find_map(|entry| match entry {
            Entry::Assigned { prompt, .. } => Some(name_in(prompt).to_owned()),
            _ => None,
        });
        let name = name.unwrap();
        let requests = requests.iter().filter(|request| name_in(&request.prompt) == name).cloned().collect();
        assert!(
            agents.insert(name.clone(), Agent { id, journal, requests }).is_none(),
            "{name} was started twice"
        );
    }
    assert!(agents.keys().eq(world.plan.agents.keys()), "the agents are {:?}", agents.keys());
    agents
}

/// Returns the commands that are said to have run to their end.
pub fn check_work(world: &mut World) -> BTreeSet<String> {
    let (agents, mut charged) = (agents(world), Usage::default());
    let root = world.cli.run(["show", "--json", &world.root().unwrap()]).success().json();
    let mut said = root["output"].to_string();
    let witnesses = world.stored.iter().filter(|(_, steps)| steps.values().any(|steps| *steps > 0));
    world.count("kills after a stored step", witnesses.count());
    for (name, agent) in &agents {
        for (before, steps) in &world.stored {
            let stored = steps.get(&agent.id).copied().unwrap_or(0);
            let again =
                agent.requests.iter().find(|request| request.number >= *before && request.step < stored);
            assert!(again.is_none(), "{name} had stored {stored} steps, and then sent {again:?}");
        }
        check_charges(name, agent);
        for entry in &agent.journal {
            charged += entry.settlement().flatten().unwrap_or_default();
            world.count("requests lost", usize::from(matches!(entry, Entry::RequestLost { .. })));
            world.count("connections dropped", usize::from(matches!(entry, Entry::RequestFailed { .. })));
            let Entry::CallFinished { result, .. } = entry else { continue };
            let is_unknown = result.text.contains("outcome is unknown");
            world.count("commands cut off", usize::from(is_unknown));
            assert!(
                !result.failed || is_unknown || result.text.contains(NO_SPACE),
                "{name}: {}",
                result.text
            );
            said += &result.text;
        }
    }
    check_ledger(world, charged, &root["usage"]);
    let marks = world.plan.commands.iter().map(|command| command.text.clone());
    marks.filter(|mark| said.contains(&format!("ran {mark}"))).collect()
}

/// Step by step: no request went out without its reservation, and the charges cover the bills.
fn check_charges(name: &str, agent: &Agent) {
    let steps = agent.journal.split_inclusive(|entry| matches!(entry, Entry::Replied { .. }));
    for (step, entries) in steps.enumerate() {
        let bills =
            agent.requests.iter().filter(|request| request.step == step).map(|request| request.billed);
        let (bills, case) = (Vec::from_iter(bills), format!("step {step} of {name}"));
        let reserved = entries.iter().filter(|entry| matches!(entry, Entry::Requested { .. })).count();
        let charges = Vec::from_iter(entries.iter().filter_map(Entry::settlement));
        assert!(bills.len() <= reserved && charges.len() == reserved, "{case}: {bills:?}, {entries:?}");
        let charged: u64 = charges.iter().flatten().map(Usage::tokens).sum();
        assert!(charged >= bills.iter().map(|bill| bill.tokens()).sum(), "{case}: {bills:?}, {charges:?}");
        if let Some(Entry::Replied { usage, .. }) = entries.last() {
            let is_exact =
                bills.iter().any(|bill| (Some(bill.input), Some(bill.output)) == (usage.input, usage.output));
            assert!(is_exact && !usage.estimated, "{case}: {bills:?}, {usage:?}");
        }
    }
}

fn check_ledger(world: &World, charged: Usage, shown: &Value) {
    let (billed, price) = (world.model.billed(), subcontract_testkit::Price::DEFAULT);
    assert_eq!(
        (shown["input_tokens"].as_u64(), shown["output_tokens"].as_u64()),
        (charged.input, charged.output)
    );
    assert!(shown["cost_usd"].as_f64().unwrap() >= billed.usd(price) - 1e-6, "{shown} for {billed:?}");
    assert!(shown["estimated"] == true || charged.tokens() == billed.tokens(), "{shown} for {billed:?}");
    let held = world.rows::<(i64,)>(
        "SELECT max(abs(in_flight) + abs(reserved_tokens) + abs(reserved_cost)) FROM accounts",
    );
    assert_eq!(held, [(0,)], "a reservation is still held");
}

/// In the user's checkout, after the integration.
pub fn check_files(world: &World, ran: &BTreeSet<String>) {
    let (project, plan) = (&world.cli.project, &world.plan);
    let read = |file: &str| if project.has(file) { project.read(file) } else { String::new() };
    for edit in &plan.edits {
        let marks = plan.edits.iter().filter(|other| other.file == edit.file).map(|other| &*other.text);
        assert_eq!(
            Vec::from_iter(read(&edit.file).lines()),
            Vec::from_iter(marks.chain([LAST_LINE])),
            "{}",
            edit.file
        );
    }
    let tally = world.cli.scratch.read("outside/tally");
    for command in &plan.commands {
        let counts = [&tally, &read(&command.file)].map(|text| text.matches(&command.text).count());
        let least = usize::from(ran.contains(&command.text));
        assert!(
            counts.iter().all(|count| (least..=1).contains(count)),
            "{} left {counts:?} marks",
            command.text
        );
    }
    for line in project.git(["status", "--porcelain", "--ignored"]).lines() {
        assert!(
            plan.edits.iter().chain(&plan.commands).any(|mark| mark.file == line[3..]),
            "{line} is left over"
        );
    }
}
