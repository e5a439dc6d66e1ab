use std::fs;
use std::path::Path;

use serde_json::json;
use subcontract_core::Reason;
use subcontract_script::{Library, Run, Script};

use crate::world::{World, completed, environment, error_of};

fn write(root: &Path, file: &str, text: &str) {
    fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
    fs::write(root.join(file), text).unwrap();
}

#[test]
fn meta_is_read_as_people_write_it() {
    let source = "\u{feff}// a note\r\n/* more */ export  const meta={\r\n name: 'it\\'s', // why\r\n \
        \"description\": `two\r\nlines` + \" \\u00e9\\ud83d\\ude00\\u{41}\\x42\",\r\n \
        other: [1.5, -2, true, null], phases: [{title: 'A', model: 'small'},],\r\n}\r\nfor (;;);";
    let script = Script::parse("a.js", None, source).unwrap();
    let meta = script.meta();
    assert_eq!((&*meta.name, &*meta.description), ("it's", "two\nlines é😀AB"));
    assert_eq!(meta.phases[0].model.as_deref(), Some("small"));
    assert_eq!(Script::parse("dir/plain.js", None, "return 1").unwrap().meta().name, "plain");
}

#[test]
fn meta_that_is_no_literal_is_refused_with_its_place() {
    let deep = "[".repeat(100_000);
    for (value, column) in [("name()", 8), ("`${x}`", 8), ("'open", 8), ("'a' ...b", 12), (&deep, 40)] {
        let error =
            Script::parse("a.js", None, format!("export const meta = {{\n name: {value}\n}}")).unwrap_err();
        assert!(error.message.starts_with(&format!("a.js:2:{column}: expected")), "{error}");
    }
    let error = Script::parse("a.js", None, "export const meta = {phases: 1}").unwrap_err();
    assert!(error.message.starts_with("a.js:1:21: `meta` has the wrong shape"), "{error}");
}

#[test]
fn the_nearest_saved_workflow_wins_and_a_broken_one_is_listed() {
    let root = tempfile::tempdir().unwrap();
    let (root, project) = (root.path(), &root.path().join("project"));
    let named =
        |name: &str, about: &str| format!("export const meta = {{name: '{name}', description: '{about}'}}");
    write(project, "sub/.claude/workflows/x.js", &named("ship", "near"));
    write(project, ".subcontract/workflows/ship.js", &named("ship", "far"));
    write(project, ".claude/workflows/broken.js", "export const meta = {name: }");
    write(root, ".claude/workflows/review.JS", &named("code-review", "mine"));
    write(root, "config/workflows/own.mjs", "return 1");
    let library = Library::new(&environment(root), project, &project.join("sub"));

    let about = |name| library.find(name, project).unwrap().meta().description.clone();
    let file = ".subcontract/workflows/ship.js";
    assert_eq!(["ship", "X", "code-review", file].map(about), ["near", "near", "mine", "far"]);
    let listed: Vec<_> = library.list().into_iter().map(|saved| (saved.name, saved.script.is_ok())).collect();
    assert_eq!(listed.len(), 8);
    assert!(listed.contains(&("broken".into(), false)) && listed.contains(&("own".into(), true)));
    assert!(library.named("broken").unwrap_err().message.starts_with(".claude/workflows/broken.js:1:28"));
    assert!(library.find("gone.js", project).unwrap_err().message.starts_with("cannot read gone.js"));
}

#[tokio::test]
async fn a_script_runs_scripts_by_path_and_reads_no_other_file() {
    let root = tempfile::tempdir().unwrap();
    let root = &root.path().canonicalize().unwrap();
    let project = &root.join("project");
    write(project, "plugin/workflows/main.js", "return workflow({scriptPath: args})");
    write(project, "other/flows/child.js", "return agent('hi')");
    write(project, "notes.txt", "return 1");
    write(root, "outside.js", "return 1");
    let library = Library::new(&environment(root), project, project);
    let script = library.find("plugin/workflows/main.js", project).unwrap();
    let run = |path: &str| Run {
        args: Some(json!(path)),
        ..Run::new(script.clone(), project.clone(), library.clone())
    };

    let world = World::new();
    assert_eq!(completed(world.pass(run("other/flows/child.js")).await.unwrap()), "HI");
    assert_eq!(world.state().started[0].role_folders[0], project.join("other/agents"));
    for path in ["notes.txt", "../outside.js"] {
        let ending = World::new().pass(run(path)).await.unwrap();
        assert!(error_of(&ending, Reason::Script).contains("no such .js file"));
    }
}
