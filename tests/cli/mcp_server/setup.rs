use std::os::unix::fs::{PermissionsExt, symlink};

use subcontract_testkit::{Answer, Cli, ScriptedModel, Value, json};

use super::client::Client;
use crate::{bare, cli};

const CLAUDE: (&str, &str) = ("claude-code", ".claude.json");
const CODEX: (&str, &str) = ("codex", ".codex/config.toml");
const OPENCODE: (&str, &str) = ("opencode", ".config/opencode/opencode.json");
const GEMINI: (&str, &str) = ("gemini", ".gemini/settings.json");

fn read_json(cli: &Cli, file: &str) -> Value {
    serde_json::from_str(&cli.home.read(file)).unwrap()
}

#[test]
fn each_host_gets_its_own_form_and_no_key() {
    let model = ScriptedModel::steps([Answer::text("Unused.")]);
    let cli = cli(&model);
    for (host, file) in [CLAUDE, CODEX, OPENCODE, GEMINI] {
        cli.run(["setup", host, "--dry-run"]).success().stdout_has("Would register").lacks(Cli::KEY);
        assert!(!cli.home.has(file));
        cli.run(["setup", host, "--max-cost", "2", "--max-wait", "20s"]).success().stdout_has(file);
    }
    let arguments = json!(["mcp", "--max-cost", "2", "--max-wait", "20s"]);
    assert_eq!(read_json(&cli, CLAUDE.1)["mcpServers"]["subcontract"]["args"], arguments);
    let command = json!([cli.binary, "mcp", "--max-cost", "2", "--max-wait", "20s"]);
    assert_eq!(read_json(&cli, OPENCODE.1)["mcp"]["subcontract"]["command"], command);
    assert_eq!(
        read_json(&cli, GEMINI.1)["mcpServers"]["subcontract"]["env"]["SCRIPTED_KEY"],
        "$SCRIPTED_KEY"
    );
    let codex = cli.home.read(CODEX.1);
    assert!(
        codex.starts_with("[mcp_servers.subcontract]\n") && codex.contains(r#""SCRIPTED_KEY""#),
        "{codex}"
    );
    assert!(cli.home.files_with(Cli::KEY).is_empty());
}

#[test]
fn the_registered_terms_are_those_that_were_typed() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    cli.project.write("notes.md", "Mind the gap");
    let terms =
        ["--read-only", "--context-file", "notes.md", "--deny-tools", "bash,grep", "--session", "host"];
    cli.run([&["setup", "claude-code", "--json"], &terms[..]].concat())
        .success()
        .json_has("/files/0/changed", true);
    let arguments = read_json(&cli, CLAUDE.1)["mcpServers"]["subcontract"]["args"].take();
    let words = Vec::from_iter(arguments.as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
    assert!(words.contains(&cli.project.join("notes.md").to_str().unwrap()), "{words:?}");
    assert_eq!(Client::start(&cli, &words[1..]).call("task", json!({"prompt": "Look"}))["session"], "host");
    let request = model.last_request();
    assert!(
        request.mentions("Mind the gap")
            && ["write", "bash", "grep"].iter().all(|tool| !request.offers(tool))
    );
}

#[test]
fn the_rest_of_a_file_stays_byte_for_byte() {
    let files = [
        (CLAUDE, "{\n  \"z\": 1.50,\n  \"a\": \"\\u00e9, and half of \\ud83d\"\n}"),
        (CLAUDE, r#"{"mcpServers":{"other":{"command":"x"}},"n":12345678901234567890123}"#),
        (CLAUDE, "{}\n"),
        (
            GEMINI,
            "\u{feff}{\r\n\t// mine, all mine\r\n\t\"mcpServers\": {\r\n\t\t\"other\": {} // last\r\n\t}\r\n}\r\n",
        ),
        (
            OPENCODE,
            "/* top */ {\n    \"mcp\": {\n        \"other\": {\"url\": \"http://x/*y\"},\n    },\n}\n",
        ),
        (OPENCODE, "{\n  \"mcp\": {\n    \"servers\": {\n      // none yet\n    }\n  }\n}\n"),
        (
            CODEX,
            "# mine\nmodel   = 'x' # why\n\n[mcp_servers.other]\ncommand = 'x'\n\n[tui]\n# theme = 'dark'\n",
        ),
        (CODEX, "\u{feff}model = 'x'\r\n\r\n[tui]\r\ntheme = 'dark'\r\n"),
        (CODEX, "mcp_servers.other.command = 'x'\n"),
    ];
    let cli = bare();
    for ((host, file), text) in files {
        cli.home.write(file, text);
        cli.run(["setup", host, "--read-only"]).success();
        cli.run(["setup", host, "--max-cost", "2"]).success();
        let registered = cli.home.read(file);
        assert!(registered.contains("--max-cost") && !registered.contains("--read-only"), "{registered}");
        assert_eq!(
            registered.matches('\n').count() == registered.matches("\r\n").count(),
            text.contains('\r') || !registered.contains('\n')
        );
        cli.run(["setup", host, "--max-cost", "2"]).success().stdout_has("up to date");
        cli.run(["setup", host, "--remove", "--dry-run"]).success().stdout_has("Would remove");
        assert_eq!(cli.home.read(file), registered);
        cli.run(["setup", host, "--remove"]).success();
        assert_eq!(cli.home.read(file), text, "{registered}");
        cli.run(["setup", host, "--remove"]).success().stdout_has("nothing to remove");
    }
}

#[test]
fn what_the_user_added_to_our_entry_stays() {
    let cli = bare();
    let entry =
        "[mcp_servers.subcontract]\ncommand = 'old' # moved\nenv_vars = ['MINE']\ntool_timeout_sec = 90\n";
    cli.home
        .write(CODEX.1, entry)
        .write(CLAUDE.1, r#"{"mcpServers": {"subcontract": {"env": {"MINE": "1"}}}}"#);
    cli.home.write(OPENCODE.1, r#"{"mcp": {"servers": {}}}"#);
    for (host, _) in [CODEX, CLAUDE, OPENCODE] {
        cli.run(["setup", host]).success();
    }
    let codex = cli.home.read(CODEX.1);
    assert!(
        ["# moved", "'MINE'", "= 90"].iter().all(|kept| codex.contains(kept)) && !codex.contains("'old'"),
        "{codex}"
    );
    assert_eq!(read_json(&cli, CLAUDE.1)["mcpServers"]["subcontract"]["env"]["MINE"], "1");
    assert_eq!(read_json(&cli, OPENCODE.1)["mcp"]["servers"]["subcontract"]["type"], "local");
}

#[test]
fn a_linked_file_stays_linked_and_keeps_its_mode() {
    let cli = bare();
    let real = cli.home.write("dotfiles/claude.json", "{}").join("dotfiles/claude.json");
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&real, cli.home.join(CLAUDE.1)).unwrap();
    cli.run(["setup", "claude-code"]).success();
    assert!(cli.home.join(CLAUDE.1).is_symlink() && cli.home.read(&real).contains("subcontract"));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_broken_file_or_bad_terms_change_nothing() {
    let cli = bare();
    for ((host, file), text, cause) in [
        (CLAUDE, "{\n\"key\": sk-secret}", "line 2"),
        (GEMINI, r#"{"mcpServers": ["sk-secret"]}"#, "`mcpServers` is not an object"),
        (CODEX, "\nkey = sk-secret", "line 2"),
        (CODEX, "mcp_servers = 'sk-secret'", "`mcp_servers` is not a table"),
    ] {
        cli.home.write(file, text);
        cli.run(["setup", host]).exits(2).stderr_has(cause).stderr_has(file).lacks("sk-secret");
        assert_eq!(cli.home.read(file), text);
    }
    cli.run(["setup", "opencode", "--role", "nobody"]).exits(2);
    cli.run(["setup", "opencode", "--check", "echo {env:HOME}"]).exits(2).stderr_has("variable");
    cli.run(["setup", "vim"]).exits(2).stderr_has("claude-code, codex");
    assert!(!cli.home.has(OPENCODE.1));
}

#[test]
fn hosts_that_withhold_variables_hand_on_the_stores_without_their_values() {
    let cli = bare().variable("PGPASSWORD", "dummy-password");
    for (host, file) in [CODEX, GEMINI] {
        cli.run(["setup", host]).success();
        let text = cli.home.read(file);
        assert!(text.contains("PGPASSWORD") && !text.contains("dummy-password"), "{text}");
    }
    assert!(cli.home.read(CODEX.1).contains("SUBCONTRACT_STORE_URL"));
}
