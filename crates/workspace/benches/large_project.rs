//! Times each step of a writer's life on a project of 20,000 files, beside `git worktree add`.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/workspace/fixture.rs"]
mod fixture;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use fixture::{Fixture, write};

const FILES: usize = 20_000;
const ROUNDS: usize = 7;

#[derive(Default)]
struct Times(BTreeMap<&'static str, Vec<f64>>);

impl Times {
    async fn of<T>(&mut self, step: &'static str, work: impl Future<Output = T>) -> T {
        let started = Instant::now();
        let result = work.await;
        self.0.entry(step).or_default().push(started.elapsed().as_secs_f64() * 1000.0);
        result
    }
}

fn write_files(folder: &Path, numbers: impl Iterator<Item = usize>) {
    for number in numbers {
        let text: String =
            (0..40).map(|line| format!("let value_{line} = {};\n", fastrand::u32(..))).collect();
        write(folder, &format!("src/{}/{}/{number}.rs", number / 1000, number / 50), text);
    }
}

fn main() {
    subcontract_sandbox::helper_main_if_asked();
    let times = tokio::runtime::Runtime::new().unwrap().block_on(measure());
    println!("{:<44}{:>8}{:>8}{:>8}", "ms", "least", "median", "most");
    for (step, mut times) in times.0 {
        times.sort_by(f64::total_cmp);
        println!("{step:<44}{:>8.0}{:>8.0}{:>8.0}", times[0], times[times.len() / 2], times[times.len() - 1]);
    }
}

async fn measure() -> Times {
    let (fixture, mut times) = (Fixture::new(""), Times::default());
    write_files(&fixture.project, 0..FILES);
    fixture.user("git add -A; git commit -qm files; git gc -q; sync");
    fixture.workspaces.tier().await.unwrap();
    times.of("snapshot, the project's first", fixture.snapshot()).await;
    let mut holders = Vec::new();
    for round in 0..3 {
        times
            .of("git worktree add", async { fixture.user(&format!("git worktree add -q ../w{round}")) })
            .await;
        holders.push(fixture.agent().await);
        times.of("tree, fresh", holders[round].tree()).await;
    }
    holders[0].workspace.close(true).await.unwrap();
    fixture.user("sync");
    for round in 0..ROUNDS {
        times.of("snapshot, nothing changed", fixture.snapshot()).await;
        write_files(&fixture.project, (round..FILES).step_by(FILES / 50));
        let agent = times.of("snapshot, 50 files changed", fixture.agent()).await;
        let tree = times.of("tree, pooled, 50 files differ", agent.tree()).await;
        times.of("first command, with git and the sandbox", agent.run("true")).await;
        times.of("capture, nothing changed", agent.capture()).await;
        write_files(&tree, (100 + round..FILES).step_by(FILES / 20));
        let files = times.of("capture, 20 files changed", agent.capture()).await;
        times.of("close", agent.workspace.close(true)).await.unwrap();
        write_files(&fixture.project, [FILES - 1].into_iter());
        let (ours, merge) = times.of("integrate: snapshot and merge", fixture.merge(&agent, &files)).await;
        let subcontract_workspace::Merge::Clean(merged) = merge else { panic!("a conflict") };
        times
            .of("integrate: land 20 files", fixture.workspaces.land(&fixture.project, &ours, &merged))
            .await
            .unwrap();
    }
    times
}
