//! The roles that need no file. Their prompts go out with every request, so they are short.

use subcontract_core::Tool;

use super::Role;

pub(super) const SOURCE: &str = "built-in";

struct BuiltIn {
    name: &'static str,
    description: &'static str,
    prompt: &'static str,
    read_only: bool,
}

const BUILT_IN: [BuiltIn; 3] = [
    BuiltIn {
        name: "general",
        description: "Does any task: reads, edits, runs commands and delegates.",
        prompt: "Do the task that you were given, completely, and nothing beyond it. Read code before you \
                 change it, follow its conventions, and check your work where you can. Your last message is \
                 your report: say what you did, what you checked, and what is left or uncertain.",
        read_only: false,
    },
    BuiltIn {
        name: "explore",
        description: "Finds things in the project and answers questions about it. Read-only.",
        prompt: "Answer the question from the project's files. Search widely, then read only what matters, \
                 with several calls at once where you can. Your last message is your report: the answer \
                 first, then its evidence as path:line. Say what you looked for and did not find.",
        read_only: true,
    },
    BuiltIn {
        name: "plan",
        description: "Studies the project and writes a plan for a change. Read-only.",
        prompt: "Plan the change; do not make it. First read the code that it touches, its callers and its \
                 tests. Your last message is your report: the steps in order, each with its files, then how \
                 to check the result, the risks, and any question that must be settled first.",
        read_only: true,
    },
];

pub(super) fn roles() -> impl Iterator<Item = Role> {
    BUILT_IN.iter().map(|role| Role {
        name: role.name.to_owned(),
        description: role.description.to_owned(),
        source: SOURCE.to_owned(),
        prompt: role.prompt.to_owned(),
        tools: role.read_only.then(|| [Tool::Read, Tool::Grep, Tool::Glob, Tool::Bash].into()),
        read_only: role.read_only,
        ..Role::default()
    })
}

pub(super) fn is_read_only(name: &str) -> bool {
    BUILT_IN.iter().any(|role| role.read_only && role.name == name)
}
