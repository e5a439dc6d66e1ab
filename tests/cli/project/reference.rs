use subcontract_testkit::Cli;

use super::in_repository;
use crate::bare;

const HEAD: &str = "# Command reference\n\n\
    This page is generated from `--help`. To renew it, run `SUBCONTRACT_UPDATE_DOCS=1 cargo test --test cli reference`.\n\
    The flags that many commands share come last, under [Terms](#terms), [Limits](#limits) and [Common](#common).\n";
const SHARED: [&str; 3] = ["Terms", "Limits", "Common"];

fn help(cli: &Cli, command: &[&str]) -> String {
    let text = cli.command([command, &["-h"]].concat()).variable("COLUMNS", "110").run().success().stdout;
    String::from_iter(text.lines().map(|line| format!("{}\n", line.trim_end())))
}

fn section<'a>(help: &'a str, title: &str) -> Option<&'a str> {
    help.split("\n\n").find_map(|section| section.strip_prefix(title)?.strip_prefix(":\n"))
}

fn describe(cli: &Cli, command: &[&str], page: &mut String) {
    let help = help(cli, command);
    let is_shared = |text: &str| SHARED.iter().any(|title| text.starts_with(&format!("{title}:\n")));
    let own = help.trim_end().split("\n\n").filter(|text| !is_shared(text));
    let own =
        own.map(|text| Vec::from_iter(text.lines().filter(|line| !line.contains("-h, --help"))).join("\n"));
    let own = Vec::from_iter(own.filter(|text| text != "Options:")).join("\n\n");
    *page += &format!("\n## {}\n\n```text\n{own}\n```\n", [&["subcontract"], command].concat().join(" "));
    let takes = Vec::from_iter(SHARED[..2].iter().copied().filter(|title| section(&help, title).is_some()));
    if !takes.is_empty() {
        *page += &format!("\nIt also takes the {}.\n", takes.join(" and the "));
    }
    let lines =
        section(&help, "Commands").unwrap_or_default().lines().filter(|line| !line.starts_with("   "));
    for name in lines.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help") {
        describe(cli, &[command, &[name]].concat(), page);
    }
}

#[test]
fn the_command_reference_is_what_help_prints() {
    let (cli, mut page, path) = (bare(), HEAD.to_owned(), in_repository("docs/commands.md"));
    describe(&cli, &[], &mut page);
    let run = help(&cli, &["run"]);
    for title in SHARED {
        page += &format!("\n## {title}\n\n```text\n{}\n```\n", section(&run, title).unwrap().trim_end());
    }
    if std::env::var_os("SUBCONTRACT_UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "docs/commands.md is out of date; its head says what to do"
    );
}
