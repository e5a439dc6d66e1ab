use subcontract_testkit::{Value, json};

use super::{Conversation, GOAL, assert_told, implementer};
use crate::bare;

const FILES: [(&str, &str); 2] = [("claude-code", ".claude/settings.json"), ("codex", ".codex/hooks.json")];
const PLUGIN: &str = ".config/opencode/plugins/subcontract.js";

#[test]
fn the_installed_command_finds_the_store_whatever_its_path() {
    let cli = bare();
    let state = cli.scratch.join("it's $HOME");
    let cli = cli.variable("SUBCONTRACT_HOME", state);
    for (host, file) in FILES {
        cli.run(["setup", host]).success().stdout_has(file);
        let hooks = serde_json::from_str::<Value>(&cli.home.read(file)).unwrap()["hooks"].take();
        assert_eq!(hooks["PreToolUse"], hooks["UserPromptSubmit"]);
        let command = hooks["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
        let prompt = json!({"prompt": implementer(&cli).lines});
        let input = Conversation::main(&cli, host).payload("UserPromptSubmit", prompt).to_string();
        let shell = cli.project.program("sh", ["-c", command]).without_variable("SUBCONTRACT_HOME");
        assert_told(shell.stdin(input).run(), GOAL);
    }
}

#[test]
fn the_users_own_hooks_stay_byte_for_byte() {
    let mine = r#"{"matcher":"Bash", "hooks":[ {"type":"command","command":"mine"} ]}"#;
    let cli = bare();
    for (host, file) in FILES {
        for text in [
            format!(r#"{{"hooks": {{"PreToolUse": [{mine}]}}, "model": "x"}}"#),
            format!(
                "\u{feff}{{\r\n\t\"hooks\": {{\r\n\t\t\"Stop\": [\r\n\t\t\t{mine},\r\n\t\t\t{mine}\r\n\t\t]\r\n\t}}\r\n}}\r\n"
            ),
        ] {
            cli.home.write(file, &text);
            cli.command(["setup", host])
                .variable("SUBCONTRACT_HOME", cli.scratch.join("former"))
                .run()
                .success();
            cli.run(["setup", host]).success();
            let installed = cli.home.read(file);
            assert!(installed.contains(mine) && !installed.contains("former"), "{installed}");
            assert_eq!(installed.matches(&format!(" hook {host}")).count(), 6, "{installed}");
            cli.run(["setup", host, "--json"]).json_has("/files/1/changed", false);
            cli.run(["setup", host, "--remove"]).success();
            assert_eq!(cli.home.read(file), text, "{installed}");
        }
        cli.home.write(file, r#"{"hooks": {"Stop": 1}}"#);
        cli.run(["setup", host]).exits(2).stderr_has("`hooks.Stop` is not a list");
    }
}

#[test]
fn the_plugin_comes_and_goes_and_spares_a_file_that_is_not_ours() {
    let cli = bare();
    cli.run(["setup", "opencode"]).success();
    assert!(cli.home.read(PLUGIN).contains(cli.binary.to_str().unwrap()));
    cli.run(["setup", "opencode", "--remove"]).success();
    assert!(!cli.home.has(PLUGIN));
    cli.home.write(PLUGIN, "// mine");
    cli.run(["setup", "opencode"]).exits(2).stderr_has(PLUGIN);
    cli.run(["setup", "opencode", "--remove"]).success();
    assert_eq!(cli.home.read(PLUGIN), "// mine");
}
