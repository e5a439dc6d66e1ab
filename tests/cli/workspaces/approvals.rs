//! Without a sandbox, and for the network, a person decides.

use subcontract_testkit::{Answer, json};

use super::desk::{Desk, assert_has, bash, write};

/// Waits until the agent asks, checks the question, and gives the inbox item.
#[track_caller]
fn asked(desk: &Desk, id: &str, words: &str) -> String {
    desk.cli.run(["wait", "--json", id]).exits(3).json_has("/0/reason", "approval");
    let inbox = desk.cli.run(["inbox", "--json"]).success().json();
    assert_has(inbox[0]["text"].as_str().unwrap(), words);
    inbox[0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn with_no_sandbox_and_nobody_to_ask_a_command_is_denied() {
    let desk = Desk::new().in_tier("none");
    desk.will([bash("touch ran"), write("a", "a")])
        .run(["run", "--json", "Work"])
        .json_has("/changes", json!(["a"]))
        .stdout_has("--no-sandbox");
    assert_has(&desk.results()[0], "denied");
}

#[test]
fn commands_are_approved_one_at_a_time_or_once_for_the_tree() {
    let desk = Desk::new().in_tier("none");
    let child = Answer::call("task", json!({"prompt": "Help", "description": "Help"}));
    let answers = [
        bash("touch one"),
        bash("touch two"),
        bash("touch three"),
        bash("touch four"),
        child,
        bash("echo child"),
    ];
    let id = desk.will(answers).run(["spawn", "Work"]).id();
    desk.cli.run(["approve", &asked(&desk, &id, "touch one")]).success();
    desk.cli.run(["deny", &asked(&desk, &id, "touch two")]).success();
    desk.cli.run(["approve", "--tree", &asked(&desk, &id, "touch three")]).success();
    desk.cli.run(["wait", "--json", &id]).success().json_has("/0/changes", json!(["four", "one", "three"]));
    assert_eq!(desk.model.request(6).last_text.trim(), "child");

    let other = desk.will([bash("touch five")]).run(["spawn", "Work"]).id();
    asked(&desk, &other, "touch five");
}

#[test]
fn with_no_sandbox_a_check_needs_leave_too() {
    let desk = Desk::new().in_tier("none");
    let marker = desk.cli.scratch.join("marker");
    let script = write("check.sh", &format!("touch {}", marker.display()));
    let id = desk
        .will([script])
        .run(["run", "--json", "--check", "sh check.sh", "Work"])
        .exits(1)
        .stdout_has("--no-sandbox")
        .id();
    desk.cli.run(["integrate", &id, "--check", "sh check.sh"]).exits(2).stderr_has("--no-sandbox");
    assert!(!marker.exists() && !desk.project().has("check.sh"));
    desk.cli.run(["integrate", &id, "--check", "sh check.sh", "--no-sandbox"]).success();
    assert!(marker.exists() && desk.project().has("check.sh"));
}

#[test]
fn one_command_gets_the_network_once_it_is_approved() {
    let service = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect =
        format!("exec 3<>/dev/tcp/127.0.0.1/{} && echo reached", service.local_addr().unwrap().port());
    for desk in Desk::in_each_sandbox() {
        let asking = Answer::call("bash", json!({"command": connect, "network": true}));
        let id = desk.will([asking, bash(&connect)]).run(["spawn", "Work"]).id();
        desk.cli.run(["approve", &asked(&desk, &id, "with the network")]).success();
        desk.cli.run(["wait", &id]).success();
        assert_eq!(Vec::from_iter(desk.results().iter().map(|result| result == "reached")), [true, false]);
    }
}
