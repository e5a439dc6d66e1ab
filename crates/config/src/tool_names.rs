//! Our tools, under our names and those of other hosts.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use subcontract_core::{Error, Result, Tool, ToolPattern, ToolPatterns, ToolSet};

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

/// Patterns are compared in pairs.
const LIST_LIMIT: usize = 16 << 10;

static BY_NAME: LazyLock<BTreeMap<&str, &[Tool]>> = LazyLock::new(|| {
    let ours = Tool::ALL.iter().map(|tool| (tool.name(), std::slice::from_ref(tool)));
    let theirs = ALIASES.iter().flat_map(|(names, tools)| names.split(' ').map(move |name| (name, *tools)));
    theirs.chain(ours).collect()
});

/// Reads our tool names and other hosts', in any letter case. An item may be a list with commas.
/// MCP and custom tools are left to [`outside_patterns`].
pub fn parse_tools(names: &[String]) -> Result<ToolSet> {
    if names.iter().map(|name| name.len() + 1).sum::<usize>() > LIST_LIMIT {
        let too_long = format!("a list of tools is longer than {} KiB", LIST_LIMIT >> 10);
        return Err(Error::usage(too_long).hint("name all of a server's tools as mcp__SERVER"));
    }
    let mut tools = ToolSet::new();
    for name in names.iter().flat_map(|list| split(list)).filter(|name| ToolPattern::parse(name).is_none()) {
        tools.extend(lookup(name).ok_or_else(|| {
            Error::usage(format!("unknown tool `{}`", printable(name)))
                .hint(format!("use any of: {}, mcp__SERVER, mcp__SERVER__TOOL", joined(Tool::ALL)))
        })?);
    }
    Ok(tools)
}

/// The names that stand for MCP and custom tools.
pub fn outside_patterns(names: &[String]) -> ToolPatterns {
    names.iter().flat_map(|list| split(list)).filter_map(ToolPattern::parse).collect()
}

/// Empty for another host's tool that has no counterpart here; `None` for an unknown name.
pub(crate) fn lookup(name: &str) -> Option<&'static [Tool]> {
    if name == "*" {
        return Some(Tool::ALL);
    }
    BY_NAME.get(fold(name).as_str()).copied()
}

/// Makes `max_steps`, `max-steps` and `maxSteps` one name.
pub(crate) fn fold(name: &str) -> String {
    let mut folded = name.trim().to_ascii_lowercase();
    folded.retain(|letter| !matches!(letter, '_' | '-' | ' '));
    folded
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
