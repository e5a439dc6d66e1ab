//! Several processes at once, and processes that are killed.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use subcontract_core::{Snapshot, arm_crash_point};

use crate::fixture::{Fixture, contents};

fn start(fixture: &Fixture, job: &str) -> Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "processes::child", "--ignored", "--nocapture"]).stdout(Stdio::null());
    command.env("ROOT", &fixture.root).env("JOB", job).spawn().unwrap()
}

#[tokio::test]
#[ignore = "the tests in this file run it as their child process"]
async fn child() {
    let (Ok(root), Ok(job)) = (std::env::var("ROOT"), std::env::var("JOB")) else {
        return eprintln!("skipped: it was given no job");
    };
    let fixture = Fixture::at(Path::new(&root));
    match job.split(' ').collect::<Vec<_>>()[..] {
        ["land", nth, ours, merged] => {
            arm_crash_point("land", nth.parse().unwrap());
            let [ours, merged]: [Snapshot; 2] = [ours, merged].map(|it| serde_json::from_str(it).unwrap());
            fixture.workspaces.land(&fixture.project, &ours, &merged).await.unwrap();
        }
        ["undo", nth] => {
            arm_crash_point("land", nth.parse().unwrap());
            fixture.snapshot().await;
        }
        [name] => {
            let agent = fixture.agent().await;
            agent.workspace.prepare().await;
            agent.run(&format!("echo {name} > {name}")).await;
            let files = agent.capture().await;
            agent.workspace.close(true).await.unwrap();
            fixture.workspaces.gc().await.unwrap();
            fixture.integrate(&agent, &files).await.unwrap();
            fixture.workspaces.discard(&fixture.project, agent.id).await.unwrap();
        }
        _ => panic!("no such job: {job}"),
    }
}

fn was_killed(mut child: Child) -> bool {
    let code = child.wait().unwrap().code();
    assert!(matches!(code, Some(0 | 137)), "{code:?}");
    code == Some(137)
}

fn land(fixture: &Fixture, nth: usize, ours: &Snapshot, merged: &Snapshot) -> Child {
    let [ours, merged] = [ours, merged].map(|it| serde_json::to_string(it).unwrap());
    start(fixture, &format!("land {nth} {ours} {merged}"))
}

#[tokio::test]
async fn a_landing_that_is_killed_at_any_point_is_all_or_nothing() {
    let (mut undone, mut done) = (0, 0);
    for nth in 1.. {
        let fixture = Fixture::new("mkdir d; echo f > d/f; echo p > p; chmod 600 p");
        let agent = fixture.agent().await;
        let files = fixture.edit(&agent, "rm -r a b d; mkdir -p a n/n; echo x | tee a/a d n/n/n p").await;
        let before = contents(&fixture.project);
        if !was_killed(land(&fixture, nth, &agent.base, &files)) {
            break;
        }
        // The undoing is killed too, ever later.
        (1..).find(|nth| !was_killed(start(&fixture, &format!("undo {nth}"))));
        if fixture.snapshot().await.tree == files.tree {
            assert_eq!(fixture.user("ls -A | xargs"), ".git a d n p");
            done += 1;
        } else {
            assert_eq!(contents(&fixture.project), before, "killed at point {nth}");
            undone += 1;
        }
    }
    assert_eq!((undone, done), (12, 2));
}

#[tokio::test]
async fn undoing_a_killed_landing_spares_what_the_user_wrote_since() {
    let fixture = Fixture::new("echo c > c");
    let agent = fixture.agent().await;
    let files = fixture.edit(&agent, "echo agent | tee a b c").await;
    assert!(was_killed(land(&fixture, 7, &agent.base, &files)));
    assert_eq!(fixture.user("cat a b c; echo since > b"), "agent\nagent\nc");
    fixture.snapshot().await;
    assert_eq!(fixture.user("git status -s --ignored; cat b"), " M b\nsince");
}

#[test]
fn sixteen_processes_work_and_land_at_once_while_the_user_commits() {
    let fixture = Fixture::new("git config branch.autoSetupMerge always");
    let children: Vec<_> = (0..16).map(|number| start(&fixture, &format!("file{number}"))).collect();
    fixture.user("for number in $(seq 50); do echo $number > b; git commit -qm b b; done");
    for child in children {
        assert!(!was_killed(child));
    }
    let said = fixture.user("ls file* | wc -l | xargs; cat b; git for-each-ref --format='%(refname)'");
    assert_eq!(said, "16\n50\nrefs/heads/main");
}
