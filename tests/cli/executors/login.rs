use subcontract_testkit::{Cli, Value, eventually, json};

use super::scripted::agent;

const OLD: &str = "old-refresh-token-0123456789";
const NEW: &str = "new-refresh-token-0123456789";

fn logged_in(turn: &str) -> Cli {
    let cli =
        agent(turn).config("[executors.scripted]\nstate = ['.painter']\nlogin = ['.painter/auth.json']");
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
    cli.run(["run", "Go"]).success().stdout_has("[[a key]] [] [[a key]]");
    assert!(cli.state.files_with("dummy-paint-key").is_empty());
}
