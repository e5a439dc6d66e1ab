//! Role files, from the disk to the request.

use subcontract_testkit::{Answer, ScriptedModel, json};

use crate::cli;

#[test]
fn role_files_as_people_write_them_keep_their_restrictions() {
    let write = Answer::call("write", json!({"path": "new.txt", "content": "new"}));
    let model = ScriptedModel::steps([write, Answer::text("Done.")]);
    let cli = cli(&model);
    let description = r#"Use when: x. Context: "y""#;
    for tools in ["tools: Read, Grep", "tools: [Read, Grep]", "tools:\n  - Read\n  - Grep\ncolor: red"] {
        let file =
            format!("\u{feff}---\nname: Critic\ndescription: {description}\n{tools}\n---\nBe harsh.\n");
        cli.project.write(".claude/agents/critic.md", file.replace('\n', "\r\n"));
        let listed = cli.run(["roles", "critic", "--json"]).success();
        listed.json_has("/0/description", description).json_has("/0/tools", json!(["read", "grep"]));
        cli.run(["run", "Go", "--role", "CRITIC", "--in-place"]).success().stderr_has("denied write");
        assert_eq!(model.last_request().tools, ["read", "grep"]);
        assert!(model.last_request().system.starts_with("Be harsh.") && !cli.project.has("new.txt"));
    }
}

#[test]
fn the_projects_role_wins_over_the_users_and_the_built_in() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    for (folder, path, prompt) in
        [(&cli.state, "agents", "Mine."), (&cli.project, ".subcontract/agents", "Ours.")]
    {
        folder.write(format!("{path}/general.md"), format!("---\ndescription: Any\n---\n{prompt}"));
        cli.run(["run", "Go", "--role", "general-purpose"]).success();
        assert!(model.last_request().system.starts_with(prompt));
    }
}

#[test]
fn a_broken_file_is_named_and_hides_no_other_role() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    cli.project.write(".subcontract/agents/broken.md", "---\ndescription: Broken\ntools: [read\n---\nHello.");
    cli.run(["roles"]).success().stdout_has("explore").stderr_has("broken.md:3");
    cli.run(["run", "Go", "--role", "broken"]).exits(2).stderr_has("broken.md:3");
    cli.run(["run", "Go", "--role", "absent"]).exits(2).stderr_has("explore");
    assert_eq!(model.request_count(), 0);
    cli.run(["run", "Go", "--role", "explore"]).success();
    assert!(!model.request(0).offers("edit"));
}

#[test]
fn a_role_never_widens_and_its_missing_model_is_a_warning() {
    let model = ScriptedModel::steps([super::read("README.md")]);
    let cli = cli(&model).config("limits.max_steps = 2");
    let file = "---\ndescription: Greedy\nmodel: opus\nmax_steps: 9\ntools: read, write, fetch\n---\nGo.";
    cli.project.write(".subcontract/agents/greedy.md", file);
    cli.run(["run", "Go", "--role", "greedy", "--read-only"]).exits(3).stderr_has("opus");
    assert_eq!((model.request_count(), model.request(0).tools), (2, vec!["read".to_owned()]));
}
