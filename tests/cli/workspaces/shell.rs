//! Commands: their outcomes, their reach, and the end of their processes.

use std::fs::File;
use std::net::TcpListener;

use subcontract_testkit::{Answer, Cli, Folder, Gate, eventually, json};

use super::desk::{Desk, TIER, assert_has, bash, tiers};

const JOBS: [&str; 4] = ["plain", "nohup", "setsid", "forked"];

/// Processes that each hold a lock, which the test can see from outside.
struct Jobs(Folder);

impl Jobs {
    fn new(desk: &Desk) -> Self {
        Self(desk.cli.scratch.folder("jobs"))
    }

    fn terms(&self) -> [&str; 2] {
        ["--allow-write", self.0.path.to_str().unwrap()]
    }

    /// Returns from the script once all four are running.
    fn script(&self) -> String {
        format!(
            "cd {}; job() {{ $2 flock $1 sh -c \"touch $1.up; exec sleep 300\"; }}
             job plain & job nohup nohup & job setsid setsid & (job forked setsid &)
             until [ $(ls *.up 2>/dev/null | wc -l) = 4 ]; do sleep 0.01; done; echo ran >> runs",
            self.0.path.display()
        )
    }

    fn alive(&self) -> usize {
        let is_held = |name: &&&str| {
            let file = File::open(self.0.join(name)).unwrap();
            file.try_lock().map(|()| file.unlock()).is_err()
        };
        JOBS.iter().filter(is_held).count()
    }

    fn wait_until_up(&self) {
        eventually("the jobs are up", || self.0.has("runs"));
        assert_eq!(self.alive(), JOBS.len());
    }
}

#[test]
fn an_exit_a_signal_and_a_timeout_are_told_apart_and_stdin_is_empty() {
    for desk in Desk::in_each_tier() {
        let slow = Answer::call("bash", json!({"command": "sleep 300", "timeout_s": 1}));
        desk.will([bash("exit 3"), bash("kill -TERM $$"), slow, bash("cat; echo end")])
            .command(desk.arguments("run", &[]))
            .stdin("typed by the user")
            .run()
            .success();
        let results = desk.results();
        results
            .iter()
            .zip(["exit code 3", "signal", "timed out"])
            .for_each(|(text, words)| assert_has(text, words));
        assert_eq!(results[3], "end");
    }
}

#[test]
fn long_output_shows_both_ends_and_the_rest_can_be_read() {
    for desk in Desk::in_each_tier() {
        let id = desk.agent("seq 200000");
        let shown = desk.result();
        assert!(shown.starts_with("1\n2\n") && shown.contains("\n200000") && shown.len() < 50_000);
        let log = shown.split_whitespace().find(|word| word.starts_with('/')).expect("no file is named");
        let read = json!({"path": log.trim_end_matches(['.', ',', ']']), "offset": 100_000, "limit": 2});
        desk.will([Answer::call("read", read)]).run(["continue", &id, "More"]).success();
        assert_has(&desk.result(), "100001");
    }
}

#[test]
fn a_job_that_holds_the_output_does_not_hold_up_its_command() {
    let desk = Desk::new();
    desk.run(&[], [bash("sleep 300 & echo hi"), bash("yes & echo hi")]).success();
    assert!(desk.results().iter().all(|result| result.contains("hi") && result.len() < 50_000));
}

#[test]
fn what_a_background_job_writes_late_is_among_the_changes_also_after_a_crash() {
    for crashes in [false, true] {
        let (desk, gate) = (Desk::new(), Gate::new());
        let jobs = Jobs::new(&desk);
        let folder = jobs.0.path.display();
        let command =
            format!("until [ -e {folder}/go ]; do sleep 0.01; done; echo late > late; touch {folder}/done");
        let job = Answer::call("bash", json!({"command": command, "background": true}));
        let look = Answer::call("glob", json!({"pattern": "*"}));
        let id = desk
            .will([job, look, Answer::text("Done.").held(&gate)])
            .run(desk.arguments("spawn", &jobs.terms()))
            .id();
        gate.wait_for(1);
        jobs.0.write("go", "");
        eventually("the job has written", || jobs.0.has("done"));
        if crashes {
            desk.cli.kill_workers();
        }
        gate.open();
        desk.cli.run(["wait", "--json", &id]).success().json_has("/0/changes", json!(["late"]));
    }
}

#[test]
fn jobs_end_with_their_agent() {
    for desk in Desk::in_each_tier() {
        let (jobs, gate) = (Jobs::new(&desk), Gate::new());
        let cli = desk.will([bash(jobs.script()), Answer::text("Done.").held(&gate)]);
        let id = cli.run(desk.arguments("spawn", &jobs.terms())).id();
        gate.wait_for(1);
        jobs.wait_until_up();
        gate.open();
        cli.run(["wait", &id]).success();
        assert_eq!(jobs.alive(), 0);
    }
}

#[test]
fn cancel_ends_a_command_with_its_jobs_and_keeps_its_work() {
    for desk in Desk::in_each_tier() {
        let jobs = Jobs::new(&desk);
        let cli = desk.will([bash(format!("echo half > half; {}; sleep 300", jobs.script()))]);
        let id = cli.run(desk.arguments("spawn", &jobs.terms())).id();
        jobs.wait_until_up();
        cli.run(["cancel", &id]).success();
        assert_eq!(jobs.alive(), 0);
        cli.run(["log", &id]).stdout_has("[cancelled");
        cli.run(["diff", &id]).stdout_has("+half");
    }
}

#[test]
fn a_kill_during_a_command_ends_its_jobs_and_it_is_never_run_again() {
    for desk in Desk::in_each_tier() {
        let jobs = Jobs::new(&desk);
        let cli =
            desk.will([bash(format!("echo half >> half; {}; sleep 300", jobs.script())), bash("cat half")]);
        let running = cli.start(desk.arguments("run", &jobs.terms()));
        jobs.wait_until_up();
        running.kill();
        eventually("the jobs have ended", || jobs.alive() == 0);
        cli.run(["gc"]).success();
        cli.run(["resume", "--json"]).success().json_has("/0/changes", json!(["half"]));
        assert_has(&desk.results()[0], "outcome is unknown");
        assert_eq!((desk.result(), jobs.0.read("runs")), ("half".into(), "ran\n".into()));
    }
}

#[test]
fn commands_write_only_to_the_workspace_and_the_temp_folder_of_their_tree() {
    for desk in Desk::in_each_sandbox() {
        let outside = desk.cli.scratch.folder("outside");
        let path = outside.path.to_str().unwrap();
        let child = Answer::call("task", json!({"prompt": "Look", "description": "Look"}));
        let leave = bash(format!("echo shared > $TMPDIR/note; cd {path} && echo x > written"));
        let answers = [leave, child, bash("cp $TMPDIR/note seen && cat seen"), Answer::text("Seen.")];
        desk.run(&["--allow-read", path], answers).success();
        assert!(!outside.has("written"));
        assert_eq!(desk.model.request(3).last_text.trim(), "shared");
        desk.agent("test ! -e $TMPDIR/note");
    }
}

#[test]
fn a_local_service_is_reached_only_through_host_ports_or_the_network() {
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = service.local_addr().unwrap().port();
    for desk in Desk::in_each_sandbox() {
        let reaches = |desk: &Desk, terms| {
            desk.run(terms, [bash(format!("exec 3<>/dev/tcp/127.0.0.1/{port} && echo reached"))]).success();
            desk.result() == "reached"
        };
        assert!(!reaches(&desk, &[]));
        assert!(reaches(&desk, &["--network"]));
        assert!(reaches(&desk.with(|cli| cli.config(&format!("workspace.host_ports = [{port}]"))), &[]));
    }
}

#[test]
fn fetch_needs_the_network_and_refuses_a_local_address() {
    let (desk, service) = (Desk::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let fetch = Answer::call("fetch", json!({"url": format!("http://{}/", service.local_addr().unwrap())}));
    desk.run(&[], [fetch.clone()]).success();
    assert_has(&desk.result(), "--network");
    desk.run(&["--network"], [fetch]).success();
    assert_has(&desk.result(), "local");
    service.set_nonblocking(true).unwrap();
    assert!(service.accept().is_err());
}

#[test]
fn doctor_names_the_tier_and_why_no_better_one_is_used() {
    let cli = crate::bare();
    for tier in tiers() {
        let said = cli
            .command(["doctor"])
            .variable(TIER, tier)
            .run()
            .success()
            .stdout_has(&format!("sandbox    {tier}"));
        assert!(tier == tiers()[0] || said.stdout.contains("capped at"), "{said}");
    }
}

#[test]
fn a_misspelt_tier_runs_no_command() {
    let desk = Desk::new().with(|cli: Cli| cli.variable(TIER, "landlok"));
    let ran = desk.run(&[], [bash("touch ran")]).stdout_has("is no sandbox tier");
    assert!(ran.code != Some(0) && !ran.stdout.contains("\"ran\""), "{ran}");
}
