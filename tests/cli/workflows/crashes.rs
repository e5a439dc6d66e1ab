//! A crash on either side of every commit of a run with writers.

use subcontract_testkit::{Answer, eventually, json, sweep};

use super::lab::Lab;

/// The later of the two writers of `a` has a conflict to resolve, whichever it is.
const WRITERS: &str = "await parallel([() => agent('write a one'), () => agent('write a two')]);
                       return (await agent('read a')).includes('both')";

fn survives_a_crash_at_every(point: &str) {
    sweep(10, |nth| {
        let lab = Lab::new(WRITERS);
        lab.model.set_script(|request| match request.last_text.contains("conflict in: a") {
            true => Answer::call("write", json!({"path": "a", "content": "both\n"})),
            false => super::lab::obey(request),
        });
        let first = lab.command(&[]).crash_at(point, nth).run();
        if !first.crashed() {
            first.success();
            return false;
        }
        let committed = committed_replies(&lab);
        let before = lab.model.request_count();
        lab.run(&[]).success().json_has("/output", true).json_has("/changes", json!(["a"]));
        // Two steps for each of three calls, and two to resolve the conflict.
        let after = lab.model.request_count() - before;
        assert!(
            committed + after <= 8,
            "{point} {nth}: {committed} replies were stored, then {after} requests were sent"
        );
        assert_eq!(lab.show().json()["children"].as_array().unwrap().len(), 3, "{point} {nth}");
        lab.on_run("diff", &[]).run().stdout_has("+both").lacks("<<<<");
        true
    });
}

fn committed_replies(lab: &Lab) -> usize {
    let agents = lab.cli.run(["list", "--all", "--json"]).success().json();
    agents.as_array().unwrap().iter().map(|agent| agent["steps"].as_u64().unwrap() as usize).sum()
}

#[test]
fn a_run_survives_a_crash_before_every_commit() {
    survives_a_crash_at_every("commit-before");
}

#[test]
fn a_run_survives_a_crash_after_every_commit() {
    survives_a_crash_at_every("commit-after");
}

#[test]
fn no_crash_makes_a_command_run_twice() {
    for point in ["commit-before", "commit-after"] {
        for nth in 1.. {
            let lab = Lab::new("return (await exec(`echo ran >> ${args}`)).exitCode");
            let tally = lab.cli.scratch.write("tally", "").join("tally");
            let flags = ["--no-sandbox", "--args", &json!(tally).to_string()];
            if !lab.command(&flags).crash_at(point, nth).run().crashed() {
                assert!(nth > 3, "the run has only {nth} commits");
                break;
            }
            let ends = [lab.run(&flags), lab.run(&flags)].map(|run| run.json()["output"].clone());
            let runs = lab.cli.scratch.read("tally").lines().count();
            assert!(
                ends[0] == ends[1] && (runs == 1 || runs == 0 && ends[0].is_null()),
                "{point} {nth}: {runs} {ends:?}"
            );
        }
    }
}

#[test]
fn a_series_of_kills_loses_no_edit_and_repeats_no_stored_reply() {
    let lab = Lab::new(
        "const names = [...'abcdef'];
         await pipeline(names, (name) => agent(`write ${name} 1`), (_, name) => agent(`read ${name}; write ${name}${name} 2`))",
    );
    let requests = 6 * (2 + 3);
    loop {
        let committed = committed_replies(&lab);
        let run = lab.start(&[]);
        eventually("it has got further", || run.has_exited() || committed_replies(&lab) > committed + 3);
        let end = run.kill();
        if !end.crashed() {
            assert_eq!(end.success().json()["changes"].as_array().unwrap().len(), 12);
            break;
        }
    }
    assert_eq!(committed_replies(&lab), requests);
    assert!(lab.model.requests().iter().flat_map(|request| &request.results).all(|result| !result.failed));
}
