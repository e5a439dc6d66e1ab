//! The fenced examples of the README and the manual.

/// A copy of the one in docs/library.md, for the compiler.
#[allow(dead_code)]
#[rustfmt::skip]
mod library;

use subcontract_config::Settings;
use subcontract_core::Environment;
use subcontract_testkit::Cli;

use super::in_repository;
use crate::bare;

/// In an agent's shell, the binary parses its arguments and then refuses to act. No other program is found.
const PARSING_SHELL: &str = r#"
    PATH=/nowhere
    subcontract() {
        case $(SUBCONTRACT_AGENT=test "$BINARY" "$@" 2>&1) in
            *"from an agent's shell"*) echo parsed >> verdicts ;;
            *) echo "refused: $*" >> verdicts ;;
        esac
        echo a7k3x9qe
    }
"#;

/// The page's name and the text of each block in this language.
fn examples(language: &str) -> Vec<(String, String)> {
    let manual = std::fs::read_dir(in_repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = manual.filter(|page| page.is_file());
    let mut found = Vec::new();
    for page in pages.chain([in_repository("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        let blocks = text.split("\n```").skip(1).step_by(2);
        let blocks = blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
        found.extend(blocks.map(|block| (page.display().to_string(), format!("{block}\n"))));
    }
    assert!(!found.is_empty(), "no example is in {language}");
    found
}

fn verdicts(cli: &Cli, commands: &str) -> String {
    let script = format!("{PARSING_SHELL}\n{commands}\nwait");
    cli.project
        .write("verdicts", "")
        .program("bash", ["-c", &script])
        .variable("BINARY", &cli.binary)
        .run()
        .success();
    cli.project.read("verdicts")
}

#[test]
fn the_commands_parse() {
    let cli = bare();
    assert_eq!(verdicts(&cli, "subcontract list --al"), "refused: list --al\n");
    for (page, commands) in examples("sh") {
        let verdicts = verdicts(&cli, &commands);
        let ours = commands.lines().filter(|line| line.starts_with("subcontract ")).count();
        assert!(!verdicts.contains("refused") && verdicts.lines().count() >= ours, "{page}:\n{verdicts}");
    }
}

#[test]
fn the_configurations_load() {
    let cli = bare();
    let environment = Environment::new(cli.variables(), cli.binary.clone()).unwrap();
    for (page, config) in examples("toml") {
        cli.state.write("config.toml", config);
        let loaded = Settings::load(&environment, &cli.project.join(""));
        assert_eq!(
            loaded.map(|settings| settings.warnings).map_err(|error| error.message),
            Ok(Vec::new()),
            "{page}"
        );
    }
}

#[test]
fn the_roles_load() {
    let cli = bare();
    for (_, role) in examples("markdown") {
        cli.project.write(".subcontract/agents/example.md", role);
        cli.run(["roles", "example", "--json"]).success().json_has("/0/name", "example");
    }
}

#[test]
fn the_scripts_pass_a_dry_run() {
    let cli = bare();
    for (_, script) in examples("js") {
        cli.project.write("example.js", script);
        cli.run(["workflow", "run", "example.js", "--dry-run", "--args", r#"{"packages": ["api"]}"#])
            .success();
    }
}

#[test]
fn the_rust_is_what_was_compiled() {
    for (page, program) in examples("rust") {
        assert_eq!(program, include_str!("examples/library.rs"), "{page}");
    }
}
