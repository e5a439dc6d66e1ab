//! A role's skills are part of its system prompt.

use super::{calling, role};
use crate::cli;

fn skill(text: &str) -> String {
    format!("---\nname: it\ndescription: When: always\n---\n{text}\n")
}

#[test]
fn a_role_gets_the_nearest_of_each_skill_that_it_names_and_no_other() {
    let model = calling([]);
    let cli = cli(&model);
    role(&cli, "writer", "skills: [style, pdf, tone]");
    cli.project.write(".claude/skills/style/SKILL.md", skill("The project's style."));
    cli.project.write(".agents/skills/unnamed/SKILL.md", skill("Not asked for."));
    cli.home.write(".claude/skills/style/SKILL.md", skill("The user's style."));
    cli.home.write(
        ".agents/skills/PDF/skill.md",
        format!("\u{feff}{}", skill("Fill forms.").replace('\n', "\r\n")),
    );
    cli.state.write("skills/tone/SKILL.md", "Be brief.");
    cli.run(["run", "--role", "writer", "Go"]).success().lacks("left out");
    let (system, folder) = (model.request(0).system.clone(), cli.project.join(".claude/skills/style"));
    let style =
        format!("# The skill style\n\nIts files are in {}.\n\nThe project's style.", folder.display());
    assert!([&*style, "Fill forms.", "Be brief."].iter().all(|text| system.contains(text)), "{system}");
    assert!(!["user's style", "Not asked for", "When: always"].iter().any(|text| system.contains(text)));

    cli.run(["run", "Go"]).success();
    assert!(!model.request(1).mentions("skill"));
}

#[test]
fn a_plugins_role_finds_the_plugins_skills() {
    let model = calling([]);
    let cli = cli(&model);
    let plugins = cli.home.folder(".claude/plugins");
    plugins.write("installed_plugins.json", r#"{"plugins": {"kit@shop": [{"installPath": "kit"}]}}"#);
    plugins.write("kit/agents/helper.md", "---\nskills: kit:style\n---\nHelp.");
    plugins.write("kit/skills/style/SKILL.md", skill("The kit's style."));
    cli.run(["run", "--role", "kit:helper", "Go"]).success();
    assert!(model.request(0).mentions("The kit's style."));
}

#[test]
fn a_skill_that_is_missing_too_large_or_outside_the_project_is_left_out_with_a_warning() {
    let model = calling([]);
    let cli = cli(&model);
    role(&cli, "writer", "skills: [gone, huge, linked, ../../../private]");
    cli.scratch.write("private/SKILL.md", "Private words.");
    cli.project.write(".agents/skills/huge/SKILL.md", "Huge words. ".repeat(20_000));
    std::os::unix::fs::symlink(cli.scratch.join("private"), cli.project.join(".agents/skills/linked"))
        .unwrap();
    let output = cli.run(["run", "--role", "writer", "Go"]).success();
    output
        .stderr_has("`gone` is left out")
        .stderr_has("larger than the limit")
        .stderr_has("leads outside the project");
    assert!(!model.request(0).mentions("Private words") && !model.request(0).mentions("Huge words"));
}
