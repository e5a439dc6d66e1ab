//! The roles that need no file. Their prompts go out with every request, so they are short.

use subcontract_core::Tool;

use super::Role;

pub(super) const SOURCE: &str = "built-in";
const READING: [Tool; 4] = [Tool::Read, Tool::Grep, Tool::Glob, Tool::Bash];

struct BuiltIn {
    name: &'static str,
    description: &'static str,
    prompt: &'static str,
    reach: Reach,
}

#[derive(PartialEq)]
enum Reach {
    Reads,
    TakesNotes,
    Edits,
    Delegates,
}

const BUILT_IN: [BuiltIn; 6] = [
    BuiltIn {
        name: "general",
        description: "Does any task: reads, edits, runs commands and delegates.",
        prompt: "Do the task that you were given, completely, and nothing beyond it. Read code before you \
                 change it, follow its conventions, and check your work where you can. Your last message is \
                 your report: say what you did, what you checked, and what is left or uncertain.",
        reach: Reach::Delegates,
    },
    BuiltIn {
        name: "explore",
        description: "Finds things in the project and answers questions about it. Read-only.",
        prompt: "Answer the question from the project's files. Search widely, then read only what matters, \
                 with several calls at once where you can. Your last message is your report: the answer \
                 first, then its evidence as path:line. Say what you looked for and did not find.",
        reach: Reach::Reads,
    },
    BuiltIn {
        name: "plan",
        description: "Studies the project and writes a plan for a change. Read-only.",
        prompt: "Plan the change; do not make it. First read the code that it touches, its callers and its \
                 tests. Your last message is your report: the steps in order, each with its files, then how \
                 to check the result, the risks, and any question that must be settled first.",
        reach: Reach::Reads,
    },
    BuiltIn {
        name: "research",
        description: "Investigates; writes only notes.",
        prompt: "Investigate the question, and change none of the project's own files. If your terms name paths \
                 that you may change, write your findings there. Your last message is your report: the \
                 findings, their evidence as path:line, and what is still unknown.",
        reach: Reach::TakesNotes,
    },
    BuiltIn {
        name: "implement",
        description: "Makes one change itself.",
        prompt: "Make the change that you were given, and nothing beyond it. Read the code first, follow its \
                 conventions, and run the tests that cover it. Your last message is your report: what you \
                 changed, what you checked, and what is left or uncertain.",
        reach: Reach::Edits,
    },
    BuiltIn {
        name: "check",
        description: "Reviews and tests. Read-only.",
        prompt: "Review the work against what was asked, and run its tests. Fix nothing. Your last message is \
                 your report: your verdict first, then each fault with its path:line, then the commands that \
                 you ran and their results.",
        reach: Reach::Reads,
    },
];

/// The formal role that a name in lower case stands for.
pub fn formal_role(name: &str) -> Option<&'static str> {
    let name = name.strip_prefix("cowork-").unwrap_or(name);
    ["research", "implement", "check"].into_iter().find(|formal| *formal == name)
}

pub(super) fn roles() -> impl Iterator<Item = Role> {
    BUILT_IN.iter().map(|role| Role {
        name: role.name.to_owned(),
        description: role.description.to_owned(),
        source: SOURCE.to_owned(),
        prompt: role.prompt.to_owned(),
        tools: match role.reach {
            Reach::Reads => Some(READING.into()),
            Reach::TakesNotes | Reach::Edits => {
                Some(READING.into_iter().chain([Tool::Edit, Tool::Write, Tool::Fetch]).collect())
            }
            Reach::Delegates => None,
        },
        read_only: role.reach == Reach::Reads,
        keeps_to_task_folder: role.reach == Reach::TakesNotes,
        ..Role::default()
    })
}

pub(super) fn is_read_only(name: &str) -> bool {
    BUILT_IN.iter().any(|role| role.reach == Reach::Reads && role.name == name)
}
