use std::fs;
use std::io::Write;
use std::path::PathBuf;

use serde_json::Value;
use subcontract_core::text::digest;
use subcontract_core::{Tool, ToolSet};

use crate::machine::{Machine, tools};

/// Written apart from the product's table: each of our tools, and the names in the corpus that grant it.
const GRANTS: [(&str, &str); 9] = [
    ("read", "Read read read/readFile codebase search/codebase"),
    ("grep", "Grep search codebase search/codebase search/textSearch"),
    ("glob", "Glob search codebase search/codebase search/fileSearch search/listDirectory"),
    ("edit", "Edit edit editFiles edit/editFiles"),
    ("write", "Write edit editFiles edit/editFiles edit/createFile"),
    ("bash", "Bash shell execute runCommands terminalCommand execute/runInTerminal"),
    ("fetch", "WebFetch fetch web web/fetch"),
    ("send", "SendMessage"),
    ("task", "agent runSubagent"),
];

#[test]
fn every_real_role_file_reads_as_expected() {
    let Some(corpus) = std::env::var_os("SUBCONTRACT_CORPUS") else {
        // Written past the harness's capture, so that the skip is seen.
        let _ = writeln!(std::io::stderr(), "skipped: SUBCONTRACT_CORPUS is not set");
        return;
    };
    let folder = PathBuf::from(corpus).join("roles");
    let lines = fs::read_to_string(folder.join("expected.jsonl")).unwrap();
    assert!(lines.lines().count() > 100);
    for line in lines.lines() {
        let expected: Value = serde_json::from_str(line).unwrap();
        let text = |field: &str| expected[field].as_str();
        let file = text("file").unwrap();
        let host = text("dialect").unwrap().replace("copilot", "github");
        let content = fs::read_to_string(folder.join(file)).unwrap();
        let machine = Machine::new();
        machine.write(&format!("project/.{host}/agents/{}", file.rsplit('/').next().unwrap()), &content);

        let roles = machine.roles();
        assert_eq!(roles.problems(), [""; 0]);
        let role = roles.find(text("name").unwrap()).unwrap();
        assert_eq!(Some(role.name.as_str()), text("name"), "{file}");
        assert_eq!(role.description, text("description").unwrap_or_default(), "{file}");
        assert_eq!(Some(digest(&role.prompt).as_str()), text("prompt_sha256"), "{file}");
        assert_eq!(role.model.as_deref(), text("model").or(expected["model"][0].as_str()), "{file}");

        let listed = expected["tools"].as_array().map(|names| names.iter().flat_map(Value::as_str).collect());
        let limits_children = content.contains("\nagents: [");
        assert_eq!(role.denied.contains(&Tool::Task), limits_children, "{file}");
        assert_eq!(role.tools, listed.map(|names| granted(names, limits_children)), "{file}");
        if host == "codex" {
            assert_eq!(role.read_only, content.contains("sandbox_mode = \"read-only\""), "{file}");
            assert!(role.effort.is_some(), "{file}");
        }
    }
}

fn granted(listed: Vec<&str>, limits_children: bool) -> ToolSet {
    let is_listed = |name: &str| listed.contains(&name) && !(limits_children && name == "agent");
    GRANTS
        .iter()
        .filter(|(_, names)| names.split(' ').any(is_listed))
        .flat_map(|(ours, _)| tools(ours))
        .collect()
}
