//! Our tools, under our names and those of other hosts.

use subcontract_core::{Error, Result, Tool, ToolSet};

use crate::text::{joined, printable};

/// Other hosts' names, folded, and the tools that do no more than they do.
const ALIASES: &[(&str, &[Tool])] = &[
    ("readfile readmanyfiles notebookread view viewimage", &[Tool::Read]),
    ("grepsearch searchfilecontent textsearch", &[Tool::Grep]),
    ("ls list find listdirectory filesearch", &[Tool::Glob]),
    ("search", &[Tool::Grep, Tool::Glob]),
    ("codebase", &[Tool::Read, Tool::Grep, Tool::Glob]),
    ("multiedit replace", &[Tool::Edit]),
    ("writefile createfile", &[Tool::Write]),
    ("applypatch patch editfiles", &[Tool::Edit, Tool::Write]),
    (
        "shell powershell execute execcommand runshellcommand runcommands runinterminal terminalcommand",
        &[Tool::Bash],
    ),
    ("web webfetch fetchcontent", &[Tool::Fetch]),
    ("agent subagent customagent runsubagent spawnagent", &[Tool::Task]),
    ("taskoutput waitagent", &[Tool::Wait]),
    ("taskstop closeagent interruptagent", &[Tool::Cancel]),
    ("sendmessage sendinput", &[Tool::Send]),
    ("askuser askuserquestion question contactsupervisor", &[Tool::Ask]),
    (
        "websearch googlewebsearch codesearch notebookedit lsp skill activateskill toolsearch workflow \
         monitor todo todos todoread todowrite writetodos updateplan taskcreate taskget tasklist taskupdate \
         listagents teamcreate teamdelete killshell killbash bashoutput writestdin enterplanmode \
         exitplanmode enterworktree exitworktree croncreate crondelete cronlist completetask",
        &[],
    ),
];

/// Reads our tool names and other hosts', in any letter case. An item may be a list with commas.
pub fn parse_tools(names: &[String]) -> Result<ToolSet> {
    let mut tools = ToolSet::new();
    for name in names.iter().flat_map(|list| split(list)) {
        tools.extend(lookup(name).ok_or_else(|| {
            Error::usage(format!("unknown tool `{}`", printable(name)))
                .hint(format!("use any of: {}", joined(Tool::ALL)))
        })?);
    }
    Ok(tools)
}

/// Empty for another host's tool that has no counterpart here; `None` for an unknown name.
pub(crate) fn lookup(name: &str) -> Option<&'static [Tool]> {
    if name == "*" {
        return Some(Tool::ALL);
    }
    let name = fold(name);
    let ours = Tool::ALL.iter().find(|tool| tool.name() == name).map(std::slice::from_ref);
    let theirs = || ALIASES.iter().find(|(names, _)| names.split(' ').any(|alias| alias == name));
    ours.or_else(|| theirs().map(|(_, tools)| *tools))
}

/// Makes `max_steps`, `max-steps` and `maxSteps` one name.
pub(crate) fn fold(name: &str) -> String {
    name.trim()
        .chars()
        .filter(|letter| !matches!(letter, '_' | '-' | ' '))
        .flat_map(char::to_lowercase)
        .collect()
}

/// Splits at commas and spaces, except inside the parentheses of `Agent(a, b)` or `Bash (git *)`.
pub(crate) fn split(list: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let (mut start, mut depth) = (0, 0_u32);
    let precedes_arguments = |end: usize| list[end..].trim_start().starts_with('(');
    let mut in_gap = false;
    for (offset, character) in list.char_indices() {
        let opens_gap = character.is_whitespace() && !in_gap;
        in_gap = character.is_whitespace();
        match character {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ if depth == 0
                && (matches!(character, ',' | ';') || opens_gap && !precedes_arguments(offset)) =>
            {
                names.push(list[start..offset].trim());
                start = offset + character.len_utf8();
            }
            _ => {}
        }
    }
    names.push(list[start..].trim());
    names.retain(|name| !name.is_empty());
    names
}
