//! Real programs on a terminal, drawn by real tmux.

use subcontract_testkit::{Answer, Cli, Output, ScriptedModel, eventually, json, skipped};

use crate::bare;

const BASH: &str = "command = ['bash', '--norc']";
/// Runs until it is ended, once it has made `begun`.
const ENDLESS: &str = "echo once >> begun; echo Begun.; sleep 86400";

/// All work goes to the executor `term`, which has these settings.
fn terminal(settings: &str) -> Option<Cli> {
    if std::env::var_os("SUBCONTRACT_TMUX").is_none() {
        skipped("SUBCONTRACT_TMUX is not set");
        return None;
    }
    Some(bare().config(&format!("executor = 'term'\n[executors.term]\nkind = 'terminal'\n{settings}")))
}

/// A program that runs `turn` for each `$line` that it reads, with no line editor.
fn reader(turn: &str, settings: &str) -> Option<Cli> {
    let script = format!("printf 'ready> '; while IFS= read -r line; do {turn}; done");
    terminal(&format!("command = ['bash', '-c', {script:?}]\n{settings}"))
}

fn run(cli: &Cli, text: &str) -> Output {
    cli.run(["run", "--json", "--", text])
}

fn changed_file(cli: &Cli, run: Output, name: &str) -> String {
    cli.run(["integrate", &run.success().id()]).success();
    cli.project.read(name)
}

/// Starts `text`, and returns the agent and its attach command once the screen shows `Begun.`.
fn begin(cli: &Cli, text: &str) -> (String, String) {
    let id = cli.run(["spawn", "--json", text]).success().id();
    let attach = until_begun(cli, &id);
    (id, attach)
}

fn until_begun(cli: &Cli, id: &str) -> String {
    let mut attach = String::new();
    eventually("the command has begun", || {
        attach = cli.run(["show", "--json", id]).json()["attach"].as_str().unwrap_or_default().into();
        !attach.is_empty() && ask_tmux(cli, &attach, "capture-pane -p").stdout.contains("\nBegun.")
    });
    attach
}

fn ask_tmux(cli: &Cli, attach: &str, words: &str) -> Output {
    cli.scratch.program("sh", ["-c", &attach.replace("attach -r", words)]).run()
}

fn is_running(cli: &Cli, selection: [&str; 2]) -> bool {
    let states = cli.scratch.program("ps", ["-o", "stat=", selection[0], selection[1]]).run().stdout;
    states.lines().any(|state| !state.trim().starts_with('Z'))
}

#[test]
fn a_shell_needs_no_settings_and_works_in_the_agents_workspace() {
    let Some(cli) = terminal(BASH) else { return };
    let done = run(&cli, "sleep 0.5; echo red | tee shed.txt; tty -s && stty size > /dev/stderr").success();
    let done = done.json_has("/report", "red\n40 120").json_has("/warnings", json!([]));
    assert!(!cli.project.has("shed.txt"));
    let again = cli.run(["continue", "--json", &done.id(), "echo blue >> shed.txt"]);
    let again = again.json_has("/report", "[term printed nothing]").stdout_has("started anew");
    assert_eq!(changed_file(&cli, again, "shed.txt"), "red\nblue\n");
}

#[test]
fn in_every_tier_the_program_is_confined_and_cannot_reach_tmux() {
    for tier in ["mounts", "landlock"] {
        let Some(cli) = terminal(BASH) else { return };
        let cli = cli.variable("SUBCONTRACT_SANDBOX", tier);
        if cli.run(["doctor", "--json"]).json()["sandbox"]["tier"] != tier {
            skipped(&format!("this machine has no {tier} sandbox"));
            continue;
        }
        let outside = cli.scratch.join("outside");
        let text = format!(
            "touch {outside:?}; echo red > /dev/stderr; test -t 0 && echo Terminal.; \
             cd $HOME/../tmux && tmux -N -S socket list-sessions || echo Unreachable."
        );
        let report = run(&cli, &text).success().json()["report"].as_str().unwrap().to_owned();
        assert!(report.contains("red\nTerminal.") && report.ends_with("Unreachable."), "{tier}: {report}");
        assert!(!outside.exists(), "{tier}");
    }
}

#[test]
fn text_is_typed_literally() {
    let text =
        "-t C-c Enter ; kill-server \\; #{pane_id} 'é' \"$HOME\"\n\tsecond \x03\x04\x15\x7f\x1b[A;\nlast";
    let turn = r#"printf '%s\n' "$line" >> typed; [[ $line == last ]] && echo Stored."#;
    let Some(cli) = reader(turn, "finish = 'Stored'") else { return };
    assert_eq!(changed_file(&cli, run(&cli, text), "typed"), format!("{text}\n"));
    run(&cli, &"x".repeat(5000)).exits(1).stdout_has("bytes a line").json_has("/changes", json!([]));
}

#[test]
fn a_line_editor_gets_the_text_as_one_paste_and_keys_in_it_are_refused() {
    let Some(cli) = terminal(BASH) else { return };
    let body = format!("\té \x01\x1b[A\n{}\n", "long ".repeat(1500));
    let done = run(&cli, &format!("cat > typed <<'END'\r\n{body}END\nsleep 0.5\necho Stored.\n"));
    assert_eq!(changed_file(&cli, done.json_has("/report", "Stored."), "typed"), body);
    for text in ["touch a \x03", "touch a \x1b[201~\n"] {
        run(&cli, text).exits(1).stdout_has("would act as a key").json_has("/changes", json!([]));
    }
}

#[test]
fn without_pastes_each_line_waits_for_a_prompt() {
    let Some(cli) = terminal("command = ['bash', '--norc', '--noediting']") else { return };
    let text = "sleep 1\nfor coat in 1 2\ndo sleep 0.5; echo $coat >> coats; done";
    assert_eq!(changed_file(&cli, run(&cli, text), "coats"), "1\n2\n");
}

#[test]
fn python_is_driven_by_its_prompt() {
    if !std::path::Path::new("/usr/bin/python3").exists() {
        return skipped("/usr/bin/python3 is not installed");
    }
    let Some(cli) = terminal("command = ['/usr/bin/python3']\nprompt = '>>> $'") else { return };
    run(&cli, "import time; time.sleep(0.5); 6 * 7").success().json_has("/report", "42");
    let block = run(&cli, "for coat in 1, 2:\n    print('coat', coat)\n\n").success();
    block.stdout_has("coat 1\\ncoat 2");
}

#[test]
fn enter_waits_for_the_delay() {
    let script = "printf '> '; read -rn 2; read -t 0.5 && echo Early. || { read; echo Late.; }";
    let Some(cli) = terminal(&format!("command = ['bash', '-c', {script:?}]\nenter_delay = '3s'")) else {
        return;
    };
    run(&cli, "Go").success().json_has("/report", "Late.");
}

#[test]
fn no_echo_of_the_text_counts_as_the_pattern() {
    let turn = r#"echo "You said:"; echo "${line:0:16}"; sleep 0.7; echo "│ ${line:16}"; sleep 0.7; touch painted; echo DONE"#;
    let Some(cli) = reader(turn, "finish = '^DONE$|DONE when'") else { return };
    let done = run(&cli, "Say DONE when it is painted").success();
    done.json_has("/changes", json!(["painted"])).json_has("/warnings", json!([]));
}

#[test]
fn a_finish_by_stillness_is_reported_as_such() {
    let Some(cli) = reader("echo Thinking.", "stillness = '2s'") else { return };
    run(&cli, "Go").success().json_has("/report", "Thinking.").stdout_has("finished by stillness");
}

#[test]
fn a_timeout_is_a_failure_that_keeps_the_screen_and_the_files() {
    let Some(cli) = terminal(&format!("{BASH}\ntimeout = '5s'")) else { return };
    let failed = run(&cli, ENDLESS).exits(1).stdout_has("did not finish within 5s");
    failed.json_has("/report", "Begun.").json_has("/changes", json!(["begun"]));
}

#[test]
fn an_exit_ends_the_turn_and_its_code_counts() {
    let Some(cli) = reader("echo Bye.; exit $line", "") else { return };
    run(&cli, "0").success().json_has("/report", "Bye.");
    run(&cli, "7").exits(1).stdout_has("exit code 7").json_has("/report", "Bye.");
    run(&cli, "0\n0").exits(1).stdout_has("before all of the text was typed");
}

#[test]
fn scrollback_is_captured_within_a_bound() {
    let Some(cli) = terminal(BASH) else { return };
    let numbers = Vec::from_iter((1..=300).map(|number| number.to_string())).join("\n");
    run(&cli, "seq 300; printf '%0300d\\n' 0").json_has("/report", format!("{numbers}\n{}", "0".repeat(300)));
    let flood = run(&cli, "seq -f %020g 50000").success().stdout_has("may be missing").json();
    let report = flood["report"].as_str().unwrap();
    assert!(report.len() < 41_000 && report.ends_with("0050000"), "{}", report.len());
}

#[test]
fn a_prefix_goes_before_the_command_and_its_failure_names_the_sandbox() {
    let Some(cli) = terminal(&format!("{BASH}\nprefix = ['env', 'COLOUR=red']")) else { return };
    run(&cli, "echo $COLOUR").success().json_has("/report", "red");
    let cli = cli.config("[executors.term]\nprefix = ['sh', '-c', 'echo No daemon.; exit 1']");
    run(&cli, "true").exits(1).stdout_has("No daemon.").stdout_has("needs --no-sandbox");
}

#[test]
fn a_result_that_misses_the_contract_fails_and_nothing_of_ours_is_typed() {
    let turn = r#"echo "$line" >> typed; echo '{"coats": 2}'; printf 'ready> '"#;
    let Some(cli) = reader(turn, "") else { return };
    cli.scratch.write("object.json", r#"{"type": "object"}"#).write("list.json", r#"{"type": "array"}"#);
    let run = |term| cli.run(["run", "--json", term, "Paint"]);
    run("--schema=../object.json").success().json_has("/output", json!({"coats": 2}));
    run("--check=test -e typed").success();
    for (term, reason) in
        [("--schema=../list.json", "schema"), ("--check=false", "check"), ("--scope=src/", "scope")]
    {
        let id = run(term).exits(1).json_has("/reason", reason).json_has("/usage/requests", 1).id();
        cli.run(["resume", "--json", &id]).exits(1).json_has("/reason", reason);
        cli.run(["diff", &id]).stdout_has("@@ -0,0 +1 @@\n+Paint\n");
    }
    run("--context=colour=red").exits(2).stderr_has("cannot keep context");
}

#[test]
fn a_conflict_is_not_typed_at_the_program() {
    let Some(cli) = terminal(BASH) else { return };
    let id = run(&cli, "echo red > shed.txt").success().id();
    cli.project.write("shed.txt", "blue\n");
    cli.run(["integrate", "--resolve", &id]).exits(4).stderr_has("cannot be asked to resolve");
    let mended = cli.run(["continue", "--json", &id, "echo purple > shed.txt"]);
    assert_eq!(changed_file(&cli, mended, "shed.txt"), "purple\n");
}

#[test]
fn a_person_can_attach_and_a_message_is_typed_at_the_same_program() {
    let Some(cli) = terminal(BASH) else { return };
    let (id, attach) = begin(&cli, "echo Begun.; read colour");
    cli.run(["show", &id]).stdout_has(&attach);
    cli.run(["log", &id]).stdout_has(&attach);
    cli.run(["send", &id, "echo It is $colour."]).success();
    ask_tmux(&cli, &attach, "send-keys red Enter").success();
    cli.run(["wait", &id]).success().stdout_has("It is red.");
    cli.run(["show", "--json", &id]).json_has("/attach", json!(null));
}

#[test]
fn another_agents_message_is_not_typed() {
    let Some(cli) = terminal(BASH) else { return };
    let task =
        json!({"prompt": "echo Begun.; read go", "name": "shell", "executor": "term", "background": true});
    let gate = subcontract_testkit::Gate::new();
    let model = ScriptedModel::steps([
        Answer::call("task", task),
        Answer::call("send", json!({"to": "shell", "text": "touch typed"})).held(&gate),
        Answer::text("Done."),
    ]);
    let cli = cli.model(&model);
    let parent = cli.run(["spawn", "--json", "--executor", "subcontract", "Delegate"]).success().id();
    gate.wait_for(1);
    let child = cli.run(["list", "--json", "--parent", &parent]).json()[0]["id"].as_str().unwrap().to_owned();
    let attach = until_begun(&cli, &child);
    gate.open();
    eventually("the message is sent", || model.request_count() > 2);
    ask_tmux(&cli, &attach, "send-keys Enter").success();
    cli.run(["wait", &parent]).success();
    let done = cli.run(["show", "--json", &child]).json_has("/status", "completed");
    done.json_has("/report", "Begun.").json_has("/changes", json!([])).stdout_has("was not typed");
}

#[test]
fn nothing_is_left_running_after_a_cancel_or_a_kill() {
    for is_killed in [false, true] {
        let Some(cli) = terminal(BASH) else { return };
        let job = format!("job{}", fastrand::u32(..));
        let (id, attach) = begin(&cli, &format!("cp /bin/sleep {job}; (setsid ./{job} 86400 &); {ENDLESS}"));
        let ids = ask_tmux(&cli, &attach, "display -p '#{pid},#{pane_pid}'").success().stdout;
        let processes = [["-p", ids.trim()], ["-C", &job]];
        eventually("tmux and the job run", || processes.iter().all(|them| is_running(&cli, *them)));
        if is_killed {
            cli.kill_workers();
        } else {
            cli.run(["cancel", "--json", &id]).success().json_has("/0/report", "Begun.");
        }
        eventually("they have ended", || !processes.iter().any(|them| is_running(&cli, *them)));
    }
}

#[test]
fn after_a_crash_the_text_is_not_typed_again_and_the_files_are_kept() {
    let Some(cli) = terminal(BASH) else { return };
    let (id, _) = begin(&cli, ENDLESS);
    cli.kill_workers();
    let resumed = cli.run(["resume", "--json", &id]).exits(1).stdout_has("not typed again");
    resumed.json_has("/changes", json!(["begun"]));
    cli.run(["continue", "--json", &id, "cat begun"]).success().json_has("/report", "once");
}

#[test]
fn what_is_missing_or_malformed_is_named_before_anything_starts() {
    let faults = [
        ("command = ['missing-program']".into(), "needs the program `missing-program`"),
        (format!("{BASH}\nfinish = '(done'"), "`finish` under [executors.term] is not a regular expression"),
        (format!("{BASH}\nprompt = 'x*'"), "`prompt` under [executors.term] matches an empty line"),
    ];
    for (settings, error) in faults {
        let Some(cli) = terminal(&settings) else { return };
        cli.run(["run", "true"]).exits(2).stderr_has(error);
        assert_eq!(cli.run(["list", "--json"]).json(), json!([]));
    }
    let Some(cli) = terminal("command = ['/bin/sh']") else { return };
    let bin = cli.scratch.folder("bin");
    bin.program("sh", ["-c", "ln -s \"$(command -v git)\" git"]).run().success();
    let without_tmux = cli.command(["run", "true"]).variable("PATH", cli.scratch.join("bin"));
    without_tmux.run().exits(2).stderr_has("needs tmux");
}

#[test]
fn output_that_looks_like_a_prompt_does_not_end_a_turn() {
    let cases = [
        (BASH, "printf 'step %s' $( ((EUID)) && echo '$' || echo '#'); sleep 1; echo built > f"),
        ("command = ['sh']", "printf Building...; sleep 1; echo ok\nsleep 1; echo built > f"),
    ];
    for (command, text) in cases {
        let Some(cli) = terminal(command) else { return };
        assert_eq!(changed_file(&cli, run(&cli, text), "f"), "built\n", "{command}");
    }
}

#[test]
fn a_program_that_stopped_early_is_said_to_go_on_by_continue() {
    let Some(cli) = terminal(BASH) else { return };
    let (id, _) = begin(&cli, ENDLESS);
    cli.run(["pause", &id]).success();
    let advice = format!("`subcontract continue {id} TEXT`");
    cli.run(["wait", &id]).exits(3).stderr_has(&advice).lacks("subcontract resume");
    cli.run(["resume", &id]).exits(1).stderr_has(&advice).lacks("subcontract resume");
    cli.run(["continue", &id, "cat begun"]).success().stdout_has("once");
}
