use serde_json::json;
use subcontract_core::Reason;
use subcontract_script::Run;

use crate::world::{World, completed, error_of, run_of};

#[tokio::test]
async fn a_call_sees_the_edits_of_those_that_ended_before_it_was_made() {
    let script = "const early = agent('read a');
        await parallel([() => agent('write a 1'), () => exec('write b 2'), () => exec('write c false')]);
        return [await early, await agent('read a'), await agent('read b')]";
    let world = World::new();
    world.state().order = vec!["write a 1", "read a"];
    let ending = world.run(script).await;
    assert_eq!(world.files(&ending), json!({"a": "1", "b": "2"}));
    assert_eq!(completed(ending), json!(["nothing", "1", "2"]));

    let merges = world.state().merges;
    let (again, started) = world.resume(script).await;
    assert_eq!(
        (world.files(&again), started.len(), world.state().merges),
        (json!({"a": "1", "b": "2"}), 0, merges)
    );
}

#[tokio::test]
async fn isolated_edits_stay_apart_unless_they_are_integrated() {
    let world = World::new();
    let ending = world
        .run(
            "await agent('write a 1', {isolation: 'worktree'});
             await agent('write b 2', {isolation: 'worktree', integrate: true});
             await agent('read b', {isolation: 'worktree'})",
        )
        .await;
    assert_eq!(world.files(&ending), json!({"b": "2"}));
    assert_eq!(ending.progress.apart().map(|call| &call.label).collect::<Vec<_>>(), ["write a 1"]);
}

#[tokio::test]
async fn an_edited_removed_or_failed_writer_leaves_nothing_behind() {
    let script = |writer: &str| {
        format!("await parallel([() => {writer}, () => agent('write b 2')]); return agent('read a')")
    };
    let world = World::new();
    world.state().order = vec!["write a old", "write b 2"];
    world.state().failing = vec!["broken"];
    assert_eq!(completed(world.run(&script("agent('write a old')")).await), "old");

    let (edited, started) = world.resume(&script("agent('write a new')")).await;
    assert_eq!(started, ["read a", "write a new"]);
    assert_eq!(world.files(&edited), json!({"a": "new", "b": "2"}));

    let (removed, started) = world.resume(&script("null")).await;
    assert_eq!((world.files(&removed), started), (json!({"b": "2"}), vec!["read a".into()]));

    let (failed, started) = world.resume(&script("agent('write a broken')")).await;
    assert_eq!((world.files(&failed), started), (json!({"b": "2"}), vec!["write a broken".into()]));
    assert_eq!(failed.output.unwrap(), "nothing");
}

#[tokio::test]
async fn conflicts_go_back_to_their_agents_one_at_a_time() {
    let world = World::new();
    world.state().chance = Some(fastrand::Rng::with_seed(7));
    let ending = world.run("await pipeline([...'abcdefghij'], (x) => agent('write log ' + x))").await;
    let mut log: Vec<char> = world.files(&ending)["log"].as_str().unwrap().chars().collect();
    log.sort();
    assert_eq!(String::from_iter(log), "abcdefghij");
    assert_eq!(world.state().resolutions, 9);
    completed(ending);
}

#[tokio::test]
async fn an_agent_that_resolved_against_a_removed_writer_runs_again() {
    // Once with its end recorded, and once with the run stopped while it resolves.
    for stopped in [false, true] {
        let world = World::new();
        world.state().order = vec!["write f 1", "write f 2"];
        if stopped {
            world.state().kill_at = Some((6, false));
        }
        let first =
            world.pass(run_of("await parallel([1, 2].map((n) => () => agent('write f ' + n)))")).await;
        assert_eq!((first.is_err(), world.state().resolutions), (stopped, 1));
        let (ending, started) = world.resume("await agent('write f 2')").await;
        assert_eq!((world.files(&ending), started), (json!({"f": "2"}), vec!["write f 2".into()]));
    }
}

#[tokio::test]
async fn a_command_whose_edits_conflict_fails() {
    let world = World::new();
    let ending = world.run("await parallel([1, 2].map((n) => () => exec('write f ' + n)))").await;
    assert!(error_of(&ending, Reason::Calls).contains("conflict with those of another call in f"));
    assert_eq!(world.files(&ending)["f"].as_str().unwrap().len(), 1);
}

#[tokio::test]
async fn a_run_without_snapshots_replays_too() {
    let world = World::new();
    for _ in 0..2 {
        let run = Run { base: None, ..run_of("return agent('write a 1')") };
        assert_eq!(
            completed(subcontract_script::run(world.clone(), run, world.records()).await.unwrap()),
            "wrote a"
        );
    }
    assert_eq!(world.state().started.iter().map(|call| &call.files).collect::<Vec<_>>(), [&None]);
}
