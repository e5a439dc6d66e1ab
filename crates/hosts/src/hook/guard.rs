//! What a bound child may not do, as far as a tool's name and arguments show it.

use std::path::{Component, Path, PathBuf};
use std::time::Instant;

use subcontract_core::text;
use subcontract_runtime::ContextSummary;

use super::PATIENCE;
use super::payload::Payload;
use super::shell::{self, Command};

/// The system takes no longer path.
const MAX_PATH_BYTES: usize = 4096;

const DIRECT_AGENTS: &str = "start or direct agents";
const DISCARD_WORK: &str = "discard or move work in the user's files";
const MANAGE_TASKS: &str = "start, finish or archive tasks";

/// Tools of Claude Code and OpenCode, in lower case.
const AGENT_TOOLS: [&str; 8] =
    ["agent", "task", "subagent", "workflow", "sendmessage", "teamcreate", "croncreate", "remotetrigger"];
/// Codex may put a namespace in front of these.
const CODEX_AGENT_TOOLS: [&str; 8] = [
    "spawn_agent",
    "assign_task",
    "followup_task",
    "send_input",
    "send_message",
    "resume_agent",
    "interrupt_agent",
    "close_agent",
];
const SHELL_TOOLS: [&str; 6] = ["bash", "shell", "shell_command", "exec_command", "powershell", "monitor"];
const EDIT_TOOLS: [&str; 6] = ["write", "edit", "multiedit", "notebookedit", "apply_patch", "patch"];
const PATCH_HEADINGS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
const COMMITTING: [&str; 9] =
    ["commit", "commit-tree", "push", "pull", "merge", "rebase", "cherry-pick", "revert", "am"];
/// Our commands and MCP tools that leave all work as it is.
const LOOKING: [&str; 9] = ["list", "show", "log", "diff", "roles", "usage", "doctor", "council", "help"];

/// Why the call is refused, in words for the child.
pub fn objection(context: &ContextSummary, payload: &Payload) -> Option<String> {
    let folder = payload.text("cwd").map_or(context.terms.project.clone(), PathBuf::from);
    let folder = payload.argument(&["workdir"]).map_or(folder.clone(), |within| folder.join(within));
    let mut guard = Guard {
        context,
        root: work_tree(&context.terms.project, &folder),
        folder: Some(folder),
        outer_folders: Vec::new(),
        started: Instant::now(),
    };
    let deed = guard.tool(payload).and_then(|()| guard.in_time()).err()?;
    Some(format!(
        "Your contract {} does not let you {deed}. Do not work around this. If the task needs it, stop and \
         answer `status: blocked`.",
        context.id
    ))
}

/// The command line, if the tool runs one.
pub fn script(payload: &Payload) -> Option<String> {
    let tool = payload.text("tool_name")?.to_lowercase();
    SHELL_TOOLS.contains(&tool.as_str()).then(|| payload.argument(&["command", "cmd"]))?
}

/// The words of one of our own command lines that are not flags.
pub fn our_operands(arguments: &[String]) -> Vec<&str> {
    operands(arguments, &["--session", "--status", "--note"])
}

fn operands<'a>(arguments: &'a [String], flags_with_values: &[&str]) -> Vec<&'a str> {
    let is_value = |index: usize| index > 0 && flags_with_values.contains(&arguments[index - 1].as_str());
    let words =
        arguments.iter().enumerate().filter(|(index, word)| !word.starts_with('-') && !is_value(*index));
    words.map(|(_, word)| word.as_str()).collect()
}

/// The error completes "does not let you …".
type Verdict = Result<(), String>;

fn forbid(applies: bool, deed: &str) -> Verdict {
    if applies { Err(deed.to_owned()) } else { Ok(()) }
}

struct Guard<'a> {
    context: &'a ContextSummary,
    root: PathBuf,
    /// `None` after a `cd` that cannot be followed.
    folder: Option<PathBuf>,
    /// Where each open subshell began.
    outer_folders: Vec<Option<PathBuf>>,
    started: Instant,
}

impl Guard<'_> {
    /// A call that outlasted the hook would run unchecked.
    fn in_time(&self) -> Verdict {
        forbid(self.started.elapsed() > PATIENCE, "make a call that is too long to be checked")
    }

    fn tool(&mut self, payload: &Payload) -> Verdict {
        let tool = payload.text("tool_name").ok_or("call a tool that has no name")?.to_lowercase();
        let tool = tool.as_str();
        let ours = ["mcp__subcontract__", "subcontract_"].iter().find_map(|start| tool.strip_prefix(start));
        let directs = AGENT_TOOLS.contains(&tool)
            || CODEX_AGENT_TOOLS.iter().any(|name| is_codex_tool(tool, name))
            || ours.is_some_and(|verb| !LOOKING.contains(&verb));
        forbid(directs, DIRECT_AGENTS)?;
        forbid(matches!(tool, "taskcreate" | "taskupdate"), MANAGE_TASKS)?;
        if EDIT_TOOLS.contains(&tool) {
            let patch = payload.argument(&["command", "patchText", "patch", "input"]).unwrap_or_default();
            let file = payload.argument(&["file_path", "filePath", "notebook_path", "path"]);
            let file = file.as_deref().filter(|_| payload.fields["tool_input"].is_object());
            let files = Vec::from_iter(file.into_iter().chain(patched_files(&patch)));
            forbid(files.is_empty(), "edit without naming a file")?;
            return files.into_iter().try_for_each(|file| self.edit(file));
        }
        if SHELL_TOOLS.contains(&tool) {
            let script = script(payload).ok_or("run a command that cannot be read")?;
            for command in shell::commands(&script) {
                self.in_time()?;
                self.command(&command, &script)?;
            }
        }
        Ok(())
    }

    fn command(&mut self, command: &Command, script: &str) -> Verdict {
        let (program, arguments) = (command.program(), command.arguments());
        let words = operands(arguments, &[]);
        let mut written = Vec::from_iter(command.outputs.iter().map(String::as_str));
        let mut moved_to = None;
        match program {
            "git" => {
                let words = operands(arguments, &["-C", "-c", "--git-dir", "--work-tree"]);
                forbid(words.first().is_some_and(|verb| COMMITTING.contains(verb)), "commit or push")?;
                match words[..] {
                    ["stash", "list" | "show", ..] => {}
                    ["reset" | "stash" | "clean" | "switch", ..] => return Err(DISCARD_WORK.into()),
                    [verb @ ("checkout" | "restore" | "rm" | "mv"), ref paths @ ..] => {
                        let files = Vec::from_iter(paths.iter().filter_map(|path| self.literal(path)));
                        let names_files = arguments.iter().any(|word| word == "--")
                            || files.iter().any(|file| file.exists());
                        let switches = verb == "checkout" && !names_files;
                        forbid(switches || verb != "mv" && files.contains(&self.root), DISCARD_WORK)?;
                        written.extend(paths);
                    }
                    _ => {}
                }
            }
            "subcontract" => match our_operands(arguments)[..] {
                [] | ["context", "status", ..] => {}
                ["context", "bind" | "update", id, ..] if id == self.context.id.as_str() => {}
                ["context", ..] => return Err("make or close a context, or change another's".into()),
                [verb, ..] => forbid(!LOOKING.contains(&verb), DIRECT_AGENTS)?,
            },
            "claude" | "claude-code" | "codex" | "opencode" | "gemini" => {
                let only_asks = matches!(arguments, [flag] if flag == "--version" || flag == "--help");
                forbid(!only_asks, "start agents or resume a conversation")?;
            }
            "apply_patch" => patched_files(script).try_for_each(|file| self.edit(file))?,
            "cd" | "pushd" | "popd" => moved_to = Some(words.first().and_then(|folder| self.literal(folder))),
            "(" => self.outer_folders.push(self.folder.clone()),
            ")" => moved_to = self.outer_folders.pop(),
            "rm" | "mv" | "tee" | "touch" => written.extend(&words),
            "cp" => written.extend(words.last()),
            "sed" if arguments.iter().any(|flag| edits_in_place(flag)) => {
                let is_file = |word: &str| self.literal(word).is_some_and(|file| file.is_file());
                // The last word is never the script, so it may be a glob.
                written.extend(words.iter().filter(|word| is_file(word)).chain(words.last()));
            }
            // A workflow's own script, such as `task.py archive` or `.cowork-flow/run resume`.
            _ => {
                let line = Vec::from_iter([program].into_iter().chain(words));
                let line = line.strip_prefix(&["run"]).unwrap_or(&line);
                let stem = line.first().and_then(|name| name.split('.').next());
                let manages = matches!(line.get(1), Some(&("start" | "finish" | "archive")));
                forbid(stem == Some("task") && manages, MANAGE_TASKS)?;
                forbid(stem == Some("resume"), "resume the main conversation")?;
            }
        }
        // A command may write outside the project, as to the temp folder.
        for word in written {
            let is_bounded = self.context.terms.read_only || !self.context.terms.scope.is_whole_project();
            let is_adrift = self.folder.is_none() && !word.starts_with(['/', '$', '~']);
            forbid(is_bounded && is_adrift, "write after a `cd` to a folder that is not spelled out")?;
            if let Some(file) = self.literal(word).as_deref().and_then(|file| self.in_project(file)) {
                self.within_scope(file)?;
            }
        }
        if let Some(folder) = moved_to {
            self.folder = folder;
        }
        Ok(())
    }

    /// The file that a shell's word names, unless that depends on an expansion.
    fn literal(&self, word: &str) -> Option<PathBuf> {
        (!word.contains('$') && !word.starts_with('~')).then(|| self.real(word))?
    }

    fn real(&self, file: &str) -> Option<PathBuf> {
        self.in_time().ok()?;
        let whole = if file.starts_with('/') { file.into() } else { self.folder.as_ref()?.join(file) };
        real(&whole)
    }

    fn edit(&self, file: &str) -> Verdict {
        let real = self.real(file).filter(|_| !file.starts_with('~'));
        match real.as_deref().and_then(|real| self.in_project(real)) {
            Some(within) => self.within_scope(within),
            None => Err(format!("change {}, which is not in the project", text::head(file, 500))),
        }
    }

    /// A child in a worktree can still name the project's own files.
    fn in_project<'p>(&self, file: &'p Path) -> Option<&'p Path> {
        file.strip_prefix(&self.root).or_else(|_| file.strip_prefix(&self.context.terms.project)).ok()
    }

    fn within_scope(&self, file: &Path) -> Verdict {
        let terms = &self.context.terms;
        forbid(terms.read_only, "change files")?;
        forbid(file.iter().any(|part| part.eq_ignore_ascii_case(".git")), "change git's own files")?;
        // A folder counts as the files that could be put into it.
        let is_allowed =
            terms.scope.allows(file) || self.root.join(file).is_dir() && terms.scope.allows(&file.join("*"));
        forbid(
            !is_allowed,
            &format!("change {}, which is outside your scope ({})", file.display(), terms.scope),
        )
    }
}

/// A chat's MCP server has a `send_message` too, which OpenCode names `SERVER_send_message`.
fn is_codex_tool(tool: &str, name: &str) -> bool {
    tool.strip_suffix(name).is_some_and(|namespace| {
        name != "send_message"
            || namespace.is_empty()
            || ["collaboration", "multi_agent"].iter().any(|own| namespace.starts_with(own))
    })
}

fn edits_in_place(flag: &str) -> bool {
    flag.starts_with("--in-place") || flag.starts_with('-') && !flag.starts_with("--") && flag.contains('i')
}

fn patched_files(patch: &str) -> impl Iterator<Item = &str> {
    patch
        .lines()
        .filter_map(|line| PATCH_HEADINGS.iter().find_map(|start| line.trim().strip_prefix(start)))
        .map(str::trim)
}

/// With links and `..` resolved, though the file need not exist. `None` for a link that leads nowhere,
/// and for a path that is too long.
fn real(path: &Path) -> Option<PathBuf> {
    path.components().try_fold(PathBuf::new(), |mut real, part| {
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
        }
        if real.as_os_str().len() > MAX_PATH_BYTES {
            return None;
        }
        if real.is_symlink() { real.canonicalize().ok() } else { Some(real) }
    })
}

/// The project's linked worktree if the host has put the child into one, else the project.
fn work_tree(project: &Path, folder: &Path) -> PathBuf {
    let worktrees_of = |root: &Path| {
        let link = std::fs::read_to_string(root.join(".git")).ok()?;
        Some(real(&root.join(link.trim().strip_prefix("gitdir: ")?))?.parent()?.to_owned())
    };
    let ours = worktrees_of(project).filter(|folder| folder.ends_with("worktrees"));
    let ours = Some(ours.unwrap_or_else(|| project.join(".git/worktrees")));
    let is_linked = |root: &&Path| worktrees_of(root) == ours;
    real(folder).unwrap_or_default().ancestors().find(is_linked).unwrap_or(project).to_owned()
}
