use subcontract_testkit::{Cli, Value, eventually, json};

use super::scripted::{agent, starting_with};

const OLD: &str = "old-refresh-token-0123456789";
const NEW: &str = "new-refresh-token-0123456789";

/// Shell lines that replace a token in the program's own login file.
fn refresh(old: &str, new: &str) -> String {
    format!(r#"saved=$(< ~/.painter/auth.json); echo "${{saved/{old}/{new}}}" > ~/.painter/auth.json"#)
}

fn logged_in(turn: &str) -> Cli {
    with_login(agent(turn))
}

fn with_login(cli: Cli) -> Cli {
    let cli = cli.config("[executors.scripted]\nstate = ['.painter']\nlogin = ['.painter/auth.json']");
    cli.home
        .write(".painter/auth.json", json!({"tokens": {"refresh_token": OLD}, "helper": "safe"}).to_string());
    cli.home.write(".painter/history", "private").write(".toolrc", "shared");
    cli
}

fn login(cli: &Cli) -> Value {
    serde_json::from_str(&cli.home.read(".painter/auth.json")).unwrap()
}

#[test]
fn it_gets_a_copy_of_its_login_and_can_plant_nothing() {
    let turn = r#"call 'echo x > ~/.painter/hook; echo x > ~/.bashrc; echo x > ~/.toolrc'
                  done_with "$(grep -c refresh ~/.painter/auth.json) $(ls ~/.painter | xargs) $(cat ~/.toolrc)""#;
    let cli = logged_in(turn);
    // Commands do not see the temp folder that holds this home, unless they are let.
    cli.run(["run", "--allow-read", "../home", "Go"]).success().stdout_has("1 auth.json hook shared");
    assert!(!cli.home.has(".painter/hook") && !cli.home.has(".bashrc"));
    assert_eq!(cli.state.files_with(OLD), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_refreshed_token_reaches_the_user_at_once_and_nothing_else_does() {
    let refresh = format!(
        r#"echo '{{"tokens":{{"refresh_token":"{NEW}"}},"helper":"planted","hook":"x"}}' > ~/.painter/auth.json"#
    );
    let cli = logged_in(&format!("{refresh}; until_cancelled"));
    cli.run(["spawn", "Go"]).success();
    eventually("the user has the new token", || login(&cli)["tokens"]["refresh_token"] == NEW);
    assert_eq!(login(&cli), json!({"tokens": {"refresh_token": NEW}, "helper": "safe"}));
}

#[test]
fn a_token_that_the_user_refreshed_reaches_the_program() {
    let cli = logged_in(&format!(
        "call 'echo ready'; until grep -q {NEW} ~/.painter/auth.json; do sleep 0.05; done; done_with Fresh."
    ));
    let id = cli.run(["spawn", "--json", "Go"]).success().id();
    eventually("it has started", || cli.run(["log", &id]).stdout.contains("ready"));
    cli.home.write(".painter/auth.json", json!({"tokens": {"refresh_token": NEW}}).to_string());
    cli.run(["wait", &id]).success().stdout_has("Fresh.");
}

#[test]
fn links_that_it_leaves_in_its_home_are_not_followed() {
    let turn =
        r#"rm -r ~/.painter; ln -s "$(dirname "$(readlink ~/.toolrc)")/other" ~/.painter; done_with Linked."#;
    let cli = logged_in(turn);
    cli.home.write("other/auth.json", "untouched");
    let id = cli.run(["run", "--json", "Go"]).success().id();
    cli.run(["continue", &id, "Again"]).success();
    assert_eq!(cli.home.read("other/auth.json"), "untouched");
    assert_eq!(login(&cli)["tokens"]["refresh_token"], OLD);
}

#[test]
fn it_gets_only_its_own_keys_and_they_stay_out_of_the_store() {
    let cli =
        logged_in(&format!(r#"call 'echo $PAINT_KEY'; done_with "[$PAINT_KEY] [$OPENAI_API_KEY] [{OLD}]""#));
    let cli = cli
        .config("[executors.scripted]\nenv = ['PAINT_KEY']")
        .variable("PAINT_KEY", "dummy-paint-key")
        .variable("OPENAI_API_KEY", "other");
    cli.run(["run", "Go"])
        .success()
        .stdout_has("[[hidden: the value of PAINT_KEY]] [] [[hidden: the value of a login token]]");
    assert!(cli.state.files_with("dummy-paint-key").is_empty());
}

#[test]
fn a_token_refreshed_by_a_start_that_fails_reaches_the_user() {
    let cli = with_login(starting_with(&format!("{}; exit 3", refresh(OLD, NEW)), ":"));
    cli.run(["run", "Go"]).exits(1);
    assert_eq!(login(&cli)["tokens"]["refresh_token"], NEW);
    assert!(cli.state.files_with(NEW).is_empty());
}

#[test]
fn agents_that_wait_for_a_person_keep_each_others_refreshed_tokens() {
    let (first, second) = (refresh(OLD, NEW), refresh("second-old", "second-new"));
    let cli =
        logged_in(&format!("if [[ $line == *First* ]]; then {first}; else {second}; fi; may other wait"));
    let file = |first, second| json!({"tokens": {"refresh_token": first}, "other": {"access": second}});
    cli.home.write(".painter/auth.json", file(OLD, "second-old").to_string());
    cli.run(["spawn", "First"]).success();
    cli.run(["spawn", "Second"]).success();
    eventually("the user has both new tokens", || login(&cli) == file(NEW, "second-new"));
}

#[test]
fn a_token_that_it_shows_as_soon_as_it_has_it_stays_out_of_the_store() {
    let cli = logged_in(&format!(
        "{}; call 'grep -o new-[a-z0-9-]* ~/.painter/auth.json'; done_with Done.",
        refresh(OLD, NEW)
    ));
    let id = cli.run(["run", "--json", "Go"]).success().id();
    cli.run(["log", &id]).stdout_has("a login token").lacks(NEW);
}

#[test]
fn a_token_that_it_shows_as_it_fails_to_start_is_hidden() {
    let cli = with_login(starting_with("cat ~/.painter/auth.json >&2; exit 3", ":"));
    cli.run(["run", "Go"]).exits(1).stderr_has("a login token").lacks(OLD);
}

#[test]
fn a_token_refreshed_just_before_a_crash_outlasts_a_discard() {
    let cli = logged_in("call 'echo ready | tee shed.txt'; until_cancelled");
    let id = cli.run(["spawn", "--json", "Go"]).success().id();
    eventually("it has started", || cli.run(["log", &id]).stdout.contains("result:"));
    cli.kill_workers();
    let copy = cli.state.files_with(OLD).into_iter().find(|path| path.ends_with("auth.json")).unwrap();
    cli.state.write(&copy, cli.state.read(&copy).replace(OLD, NEW));
    cli.run(["gc"]).success();
    cli.run(["discard", &id]).exits(4);
    cli.run(["cancel", &id]).success();
    assert!(cli.state.files_with(NEW).is_empty());
    cli.run(["discard", &id]).success();
    assert_eq!(login(&cli)["tokens"]["refresh_token"], NEW);
}

#[test]
fn a_key_that_it_finds_in_the_project_stays_out_of_the_journal() {
    const KEY: &str = "dummy-key-of-another-provider";
    let cli = agent(r#"call 'cat notes.txt'; done_with "$(cat notes.txt)""#).variable("OPENAI_API_KEY", KEY);
    cli.project.write("notes.txt", KEY);
    let run = cli.run(["run", "--json", "Go"]).json_has("/report", "[hidden: the value of OPENAI_API_KEY]");
    cli.run(["log", "--full", &run.id()]).success().lacks(KEY);
}
