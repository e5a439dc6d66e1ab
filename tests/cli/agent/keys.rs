//! A key goes to its own provider, and nowhere else.

use subcontract_testkit::{Answer, Cli, ScriptedModel, json};

use super::{newest, newest_id, read};
use crate::cli;

const OTHER_KEY: &str = "dummy-key-of-another-provider";

#[test]
fn no_key_reaches_the_store_the_output_or_the_model() {
    let model = ScriptedModel::steps([
        read("notes.txt").and_call("bash", json!({"command": "env; cat notes.txt"})),
        Answer::error(401, format!("The key {} is wrong.", Cli::KEY)),
    ]);
    let cli = cli(&model).variable("OPENAI_API_KEY", OTHER_KEY);
    cli.project.write(".gitignore", "").write("notes.txt", format!("Mine: {} and {OTHER_KEY}.", Cli::KEY));
    let run = cli.run(["run", "Look", "--read-only"]).exits(1).stderr_has("is wrong");
    let id = newest_id(&cli);
    let looks = [["log", &id], ["show", &id], ["doctor", "--json"]].map(|command| cli.run(command).success());

    let request = model.last_request();
    assert!(request.mentions("Mine: ") && request.key() == Some(Cli::KEY));
    assert!(!format!("{:?}", request.headers).contains(OTHER_KEY));
    for key in [Cli::KEY, OTHER_KEY] {
        looks.iter().chain([&run]).for_each(|output| drop(output.clone().lacks(key)));
        assert!(!request.mentions(key));
        let is_store = |path: &std::path::PathBuf| !path.ends_with("notes.txt");
        assert_eq!(cli.state.files_with(key).into_iter().find(is_store), None);
    }
}

#[test]
fn a_redirect_takes_the_key_nowhere() {
    let other = ScriptedModel::steps([Answer::text("Never.")]);
    let model = ScriptedModel::steps([Answer::raw(307, "").header("location", other.url() + "/messages")]);
    cli(&model).run(["run", "Go"]).exits(1);
    assert_eq!(other.request_count(), 0);
}

#[test]
fn without_its_key_an_agent_stays_interrupted() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    let keyless = |command: &[&str]| cli.command(command).without_variable(Cli::KEY_VARIABLE).run();
    keyless(&["run", "Go"]).exits(2).stderr_has(Cli::KEY_VARIABLE);
    assert!(cli.command(["run", "Go"]).crash_at("commit-after", 1).run().crashed());
    keyless(&["resume"]).exits(2).stderr_has(Cli::KEY_VARIABLE);
    assert_eq!(newest(&cli)["status"], "interrupted");
    cli.run(["resume"]).success().stdout_has("Done.");
}

#[test]
fn a_database_password_is_hidden_unless_it_is_an_ordinary_word() {
    let model = ScriptedModel::steps([read("notes.txt"), Answer::text("Done.")]);
    let cli = cli(&model);
    cli.project.write("notes.txt", "postgres takes s3cret-word");
    for (password, shown) in [
        ("s3cret-word", "postgres takes [hidden: the value of PGPASSWORD]"),
        ("postgres", "postgres takes s3cret-word"),
    ] {
        cli.command(["run", "Look"]).variable("PGPASSWORD", password).run().success();
        assert!(model.last_request().mentions(shown), "{password}");
    }
}

#[test]
fn a_key_that_a_check_or_a_scripts_command_prints_is_hidden() {
    const HIDDEN: &str = "[hidden: the value of OPENAI_API_KEY]";
    let write = Answer::call("write", json!({"path": "new.txt", "content": "new"}));
    let model = ScriptedModel::steps([write, Answer::text("Done.")]);
    let (cli, check) = (cli(&model).variable("OPENAI_API_KEY", OTHER_KEY), "--check=cat notes.txt; false");
    cli.project.write("notes.txt", OTHER_KEY);
    cli.run(["run", check, "Go"]).exits(1).lacks(OTHER_KEY);
    assert!(model.last_request().mentions(HIDDEN) && !model.last_request().mentions(OTHER_KEY));
    let id = cli.run(["run", "--json", "Go"]).success().id();
    cli.run(["integrate", check, &id]).exits(1).stderr_has(HIDDEN).lacks(OTHER_KEY);
    let script =
        "export const meta = { name: 'cat', description: 'Prints' }\nreturn await exec('cat notes.txt')";
    cli.scratch.write("cat.js", script);
    cli.run(["workflow", "run", "../cat.js"]).success().stdout_has(HIDDEN).lacks(OTHER_KEY);
}
