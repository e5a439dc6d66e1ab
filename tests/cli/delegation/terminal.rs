//! Approvals and questions on a real terminal, in a tmux server of the test's own.

use subcontract_testkit::skipped;

use super::*;
use crate::cli;

const APPROVAL: &str = "Allow it?";

struct Terminal<'a>(&'a Cli);

impl<'a> Terminal<'a> {
    /// A shell in the project, with `subcontract` on its path.
    fn open(cli: &'a Cli) -> Option<Self> {
        if std::env::var_os("SUBCONTRACT_TMUX").is_none() {
            skipped("SUBCONTRACT_TMUX is not set");
            return None;
        }
        let terminal = Self(cli);
        terminal.tmux(["new-session", "-d", "-x", "200", "-y", "100", "sh"]);
        terminal.enter(&format!("PATH={}:$PATH", cli.binary.parent().unwrap().display()));
        Some(terminal)
    }

    fn invoke<const N: usize>(&self, arguments: [&str; N]) -> subcontract_testkit::Output {
        let socket = self.0.scratch.join("tmux");
        let own_server = ["-f", "/dev/null", "-S", socket.to_str().unwrap()];
        self.0.project.program("tmux", own_server.iter().chain(&arguments)).run()
    }

    fn tmux<const N: usize>(&self, arguments: [&str; N]) -> String {
        self.invoke(arguments).success().stdout
    }

    fn enter(&self, line: &str) {
        self.tmux(["send-keys", line, "Enter"]);
    }

    /// Returns the screen once it has these words `count` times.
    fn until(&self, words: &str, count: usize) -> String {
        let mut screen = String::new();
        eventually(words, || {
            screen = self.tmux(["capture-pane", "-p", "-J"]);
            screen.matches(words).count() >= count
        });
        screen
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.invoke(["capture-pane", "-p"]));
        }
        self.invoke(["kill-server"]);
    }
}

fn needs_approval() -> Answer {
    Answer::call("bash", json!({"command": "echo ran", "network": true}))
}

#[test]
fn requests_are_asked_one_at_a_time_and_typing_ahead_answers_none() {
    let gate = Gate::new();
    let ask = Answer::call("ask", json!({"question": "Which port?"}));
    let model = cast([
        ("Root", vec![tasks("Child", 3).held(&gate), ask, done()]),
        ("Child", vec![needs_approval(), done()]),
    ]);
    let cli = cli(&model);
    let Some(terminal) = Terminal::open(&cli) else { return };
    terminal.enter("subcontract run Root; echo exit=$?");
    terminal.enter("yes");
    gate.wait_for(1);
    gate.open();
    eventually("all three ask", || cli.run(["inbox", "--json"]).json().as_array().unwrap().len() == 3);
    let screen = terminal.until(APPROVAL, 1);
    assert_eq!(screen.matches("(general) asks: Run this command").count(), 1, "{screen}");
    terminal.enter("y");
    terminal.until(APPROVAL, 2);
    terminal.enter("n");
    terminal.until(APPROVAL, 3);
    let last = cli.run(["inbox", "--json"]).json();
    cli.run(["approve", last[0]["id"].as_str().unwrap()]).success();
    terminal.until("Type your answer", 1);
    terminal.enter("8080");
    terminal.until("exit=0", 1);
    let ran = requests_of(&model, "Child").into_iter().filter(|request| request.last_text == "ran\n");
    assert_eq!((ran.count(), &*model.last_request().last_text), (2, "8080"));
}

#[test]
fn a_request_that_was_interrupted_is_asked_again_and_all_covers_the_tree() {
    let model = cast([("Root", vec![needs_approval(), needs_approval(), done()])]);
    let cli = cli(&model);
    let Some(terminal) = Terminal::open(&cli) else { return };
    terminal.enter("subcontract run Root");
    terminal.until(APPROVAL, 1);
    terminal.tmux(["send-keys", "C-c"]);
    terminal.until("subcontract resume", 1);
    eventually("it has exited", || cli.workers().is_empty());
    terminal.enter(&format!("subcontract resume {}; echo exit=$?", id_of(&cli, "Root")));
    terminal.until(APPROVAL, 2);
    terminal.enter("a");
    terminal.until("exit=0", 1);
    assert_eq!(results_of(&model, "Root"), ["ran\n"; 2]);
}
