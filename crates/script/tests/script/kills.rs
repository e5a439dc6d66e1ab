//! Kills a run at random records while its calls finish in random order.

use std::collections::HashSet;

use serde_json::json;
use subcontract_script::{Progress, Record};

use crate::world::{World, run_of};

/// Its later prompts depend on the order of earlier ends, the budget and the files, so a replay that
/// differs in any of them starts an agent too many.
const SCRIPT: &str = "
    const order = [];
    const note = (result) => (order.push(result), log(result, budget.spent()), result);
    const child = `export const meta = {name: 'child'};
        await agent('open ' + args, {thread: 't'});
        return agent('close ' + args, {thread: 't'})`;
    const [winner] = await Promise.all([
        Promise.race(['x', 'y', 'z'].map((racer) => agent(racer).then(note))),
        pipeline([...'abcd'],
            (item) => agent(`write ${item} 1`).then(note),
            (_, item) => agent(`read shared after ${order} with ${budget.spent()}`).then(note),
            (_, item) => agent(`write shared ${item}`).then(note)),
        parallel(['p', 'q'].map((name) => () => workflow(child, name).then(note))),
        agent('bad', {retries: 2}).then(note),
        agent('write apart 1', {isolation: 'worktree'}).then(note),
    ]);
    return [await agent(`read shared for ${winner} ${order}`), order]";
const AGENTS: usize = 3 + 4 * 3 + 2 * 2 + 3 + 1 + 1;

#[tokio::test]
async fn any_series_of_kills_starts_each_agent_once_and_changes_nothing_already_seen() {
    let mut kills = 0;
    for seed in 0..24 {
        let mut chance = fastrand::Rng::with_seed(seed);
        let world = World::new();
        world.state().failing = vec!["bad"];
        world.state().chance = Some(chance.fork());
        let mut told = Vec::new();
        let ending = loop {
            let length = world.records().len();
            let replayed =
                world.records().iter().rev().take_while(|r| !matches!(r, Record::Began { .. })).count();
            world.state().kill_at = Some((length + chance.usize(1..replayed + 30), chance.bool()));
            let ending = world.pass(run_of(SCRIPT)).await;
            let logs = Progress::of(&world.records()).logs;
            assert!(logs.starts_with(&told), "seed {seed}: {told:?} became {logs:?}");
            told = logs;
            match ending {
                Ok(ending) => break ending,
                Err(error) => assert_eq!(error.message, "killed", "seed {seed}"),
            }
            kills += 1;
        };
        assert_eq!(world.prompts().len(), AGENTS, "seed {seed}: {:?}", world.prompts());
        assert_eq!(ending.progress.failures().len(), 1, "seed {seed}");

        let mut files = world.files(&ending);
        let shared = files.as_object_mut().unwrap().remove("shared").unwrap();
        assert_eq!(files, json!({"a": "1", "b": "1", "c": "1", "d": "1"}), "seed {seed}");
        let letters: HashSet<char> = shared.as_str().unwrap().chars().collect();
        assert_eq!((shared.as_str().unwrap().len(), letters.len()), (4, 4), "seed {seed}");
        assert_eq!(ending.output.as_ref().unwrap()[0], shared, "seed {seed}");

        world.state().kill_at = None;
        assert_eq!(world.run(SCRIPT).await.output, ending.output, "seed {seed}");
        assert_eq!(world.prompts().len(), AGENTS, "seed {seed}");
    }
    assert!(kills > 50, "only {kills} kills");
}
