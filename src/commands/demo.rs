//! A workflow, a kill, a resume and a checked merge, by this very binary against a scripted model.

mod scene;
mod stage;

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use subcontract_core::{Context, Environment, Error, Result};
use subcontract_testkit::{Gate, Request, Server};

use self::scene::{AGENTS, CHECK, HELD_REQUESTS, SCRIPT};
use self::stage::Stage;
use crate::output::{self, Exit};
use crate::render;

const KEY: &str = "demo";
const PATIENCE: Duration = Duration::from_secs(120);

/// Kill a workflow midway, resume it and merge its work: no key, a scripted model, a scratch repository
#[derive(clap::Args)]
pub struct Demo;

/// What the model server counted.
#[derive(Serialize)]
struct Tally {
    agent: &'static str,
    answered_before_kill: usize,
    in_flight_at_kill: usize,
    after_resume: usize,
    /// Requests after the resume that had been answered before the kill.
    finished_repeated: usize,
}

#[derive(Serialize)]
struct Findings {
    model: &'static str,
    sandbox: Value,
    killed_pid: Option<u32>,
    status_after_kill: Value,
    status_after_resume: Value,
    requests: Vec<Tally>,
    finished_repeated: usize,
    check_passed_before: bool,
    check_passed_after: bool,
    integrated: Value,
}

impl Demo {
    pub async fn run(self, environment: &Environment, json: bool) -> Result<Exit> {
        let say = |text: &str| if json { Ok(()) } else { output::text(text) };
        let gate = Gate::new();
        let held = gate.clone();
        let server = Server::start(move |request| scene::answer(request, &held))
            .or_system(|| "cannot start the scripted model")?;
        let stage = Stage::new(environment)?;
        let findings = tokio::select! {
            played = tokio::time::timeout(PATIENCE, play(&stage, &server, &gate, &say)) => {
                played.or_system(|| "the demo is stuck")??
            }
            _ = tokio::signal::ctrl_c() => return Ok(Exit::STOPPED),
        };
        if json {
            output::json(&findings)?;
        }
        if findings.finished_repeated > 0 || !findings.check_passed_after {
            output::error("a finished request was repeated, or the merged files fail the check");
            return Ok(Exit::FAILED);
        }
        say("\nWith a provider's key set, try: subcontract run \"Explain this repository\"")
            .map(|()| Exit::DONE)
    }
}

async fn play(
    stage: &Stage,
    server: &Server,
    gate: &Gate,
    say: &impl Fn(&str) -> Result<()>,
) -> Result<Findings> {
    say("The model here is SCRIPTED: a local server with fixed answers. All else is real,\n\
         and happens in a scratch repository that is removed at the end.")?;
    stage.build(server).await?;
    let sandbox = stage.json(&["doctor"]).await?["sandbox"]["tier"].take();
    let check_passed_before = stage.passes(CHECK).await?;
    say(&format!("\n1. Three files have a bug each, and `{CHECK}` {}.", verdict(check_passed_before)))?;
    say(&format!(
        "   A workflow starts three writers at once, each in a workspace of its own.\n   \
         $ subcontract workflow run {SCRIPT} --key {KEY}"
    ))?;
    let mut worker = stage.start(&["workflow", "run", SCRIPT, "--key", KEY])?;
    let show = async || stage.json(&["show", "--key", KEY]).await;
    while gate.arrivals() < HELD_REQUESTS || show().await?["progress"]["calls"][0]["state"] != "completed" {
        stage::check_alive(&mut worker).await?;
        tokio::time::sleep(Duration::from_millis(20)).await;
    }

    let killed_pid = worker.id();
    worker.kill().await.or_system(|| "cannot kill the worker")?;
    let (before, interrupted) = (server.request_count(), show().await?);
    let id = interrupted["id"].as_str().ok_or_else(|| Error::system("the run has no id"))?;
    say(&format!(
        "\n2. One writer has finished, and two wait for the model. Their worker is killed.\n   \
         $ kill -9 {}\n   The run is {}.",
        killed_pid.unwrap_or_default(),
        word(&interrupted["status"])
    ))?;

    gate.open();
    say(&format!(
        "\n3. The writers go on from their last steps. Then a fourth agent follows.\n   $ subcontract resume {id}"
    ))?;
    let resumed = stage.json(&["resume", id]).await?;
    let requests = tally(&server.requests(), before);
    let finished_repeated = requests.iter().map(|tally| tally.finished_repeated).sum();
    say(&format!(
        "   The run is {}. Requests, as the model server counted them:\n\n{}",
        word(&resumed["status"]),
        table(&requests)
    ))?;
    say(&format!("\n   Finished requests that were repeated: {finished_repeated}"))?;

    let mut integrate = vec!["integrate", id, "--check", CHECK];
    // The check is the demo's own script, so it may run unconfined.
    let unconfined = (sandbox == "none").then_some("--no-sandbox");
    integrate.extend(unconfined);
    say(&format!(
        "\n4. The work reaches the checkout only if the check passes on the merged files.\n   \
         $ subcontract integrate {id} --check '{CHECK}'{}",
        unconfined
            .map(|flag| format!(" {flag}\n   (This machine has no sandbox: see `subcontract doctor`.)"))
            .unwrap_or_default()
    ))?;
    let integrated = stage.json(&integrate).await?[0]["changes"].take();
    let check_passed_after = stage.passes(CHECK).await?;
    let paths = Vec::from_iter(integrated.as_array().into_iter().flatten().map(word)).join(", ");
    say(&format!(
        "   Integrated: {paths}\n   In the checkout, `{CHECK}` now {}.",
        verdict(check_passed_after)
    ))?;
    Ok(Findings {
        model: "scripted",
        sandbox,
        killed_pid,
        status_after_kill: interrupted["status"].clone(),
        status_after_resume: resumed["status"].clone(),
        requests,
        finished_repeated,
        check_passed_before,
        check_passed_after,
        integrated,
    })
}

/// The first `before` requests came before the kill.
fn tally(requests: &[Request], before: usize) -> Vec<Tally> {
    let tally = AGENTS.iter().map(|agent| {
        let steps = |requests: &[Request]| {
            Vec::from_iter(requests.iter().filter(|request| agent.sent(request)).map(|request| request.step))
        };
        let (early, late) = (steps(&requests[..before]), steps(&requests[before..]));
        let (in_flight, answered): (Vec<_>, Vec<_>) =
            early.iter().partition(|step| agent.held == Some(**step));
        Tally {
            agent: agent.file,
            answered_before_kill: answered.len(),
            in_flight_at_kill: in_flight.len(),
            after_resume: late.len(),
            finished_repeated: late.iter().filter(|step| answered.contains(*step)).count(),
        }
    });
    tally.collect()
}

fn table(tallies: &[Tally]) -> String {
    let rows = tallies.iter().map(|tally| {
        let counts = [tally.answered_before_kill, tally.in_flight_at_kill, tally.after_resume];
        let [answered, in_flight, after] = counts.map(|count| count.to_string());
        [tally.agent.to_owned(), answered, in_flight, after]
    });
    let table = render::table(["WRITER OF", "ANSWERED BEFORE KILL", "CUT OFF BY KILL", "AFTER RESUME"], rows);
    render::lines(table.lines(), |line| format!("   {line}"))
}

fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn verdict(passed: bool) -> &'static str {
    if passed { "passes" } else { "fails" }
}
