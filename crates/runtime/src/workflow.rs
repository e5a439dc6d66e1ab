//! Starting and resuming workflow runs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;
use subcontract_config::ModelWish;
use subcontract_core::{
    Contract, Entry, Error, Fate, Id, Kind, Limits, Outcome, Program, Reason, Result, Status, Tool,
};
use subcontract_script::{DryRun, Library, Run, Script};

use crate::caller::Access;
use crate::catalog::Catalog;
use crate::runtime::blocking;
use crate::spawn::Draft;
use crate::{Brief, Caller, Place, Runtime, Terms};

pub const MAX_ARGS_BYTES: usize = 4 << 20;
pub(crate) const MAX_AGENTS: u32 = 1000;
const MAX_WARNINGS: usize = 100;

/// A script to run, with its arguments.
#[derive(Clone, Debug, Default)]
pub struct Workflow {
    /// A file, or the name of a saved workflow.
    pub script: String,
    pub args: Option<Value>,
    /// Complete even if calls failed.
    pub allow_failures: bool,
}

/// A workflow that can be run by name.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct SavedWorkflow {
    pub name: String,
    pub description: Option<String>,
    /// A path, or `built-in`.
    pub source: String,
    /// Why it cannot be read.
    pub error: Option<String>,
}

impl Runtime {
    fn library(&self, caller: &Caller) -> Library {
        Library::new(&self.environment, caller.project(), caller.folder())
    }

    /// The saved and the built-in workflows.
    pub async fn workflows(&self, caller: &Caller) -> Result<Vec<SavedWorkflow>> {
        let library = self.library(caller);
        let saved = blocking(move || library.list()).await?.into_iter().map(|saved| SavedWorkflow {
            name: saved.name,
            source: saved.path.map_or("built-in".into(), |path| path.display().to_string()),
            description: saved.script.as_ref().ok().map(|script| script.meta().description.clone()),
            error: saved.script.err().map(|error| error.to_string()),
        });
        Ok(saved.collect())
    }

    async fn find_script(&self, caller: &Caller, name: &str) -> Result<Script> {
        let (library, name, folder) = (self.library(caller), name.to_owned(), caller.folder().to_owned());
        blocking(move || library.find(&name, &folder)).await?
    }

    /// Starts a run and returns at once. The brief's prompt is not used.
    pub async fn run_workflow(
        &self,
        caller: &Caller,
        workflow: Workflow,
        brief: Brief,
        place: Place,
    ) -> Result<Id> {
        let script = self.find_script(caller, &workflow.script).await?;
        let (brief, program) = program(&script, workflow, brief)?;
        let mut args = program.args.clone().unwrap_or_default();
        args.sort_all_objects();
        let key_terms = brief.key_terms(&[("script", script.source()), ("args", &args.to_string())]);
        if let Some(known) = self.take_up_key(caller, &brief, &key_terms, place).await? {
            let run = self.store.read(move |tx| tx.agent(known)).await?;
            // A job that is started again must be able to get past a call that failed.
            if run.status == Status::Failed && !run.standing.failures.is_empty() {
                self.resume_agent(&run, brief.limits, vec![Entry::Program(program)], place).await?;
            }
            return Ok(known);
        }
        let catalog = self.catalog(caller, Vec::new()).await?;
        let mut draft = self.draft_run(&catalog, &brief, &script.meta().needs_tools).await?;
        subcontract_script::check(&self.pass(&draft.contract, caller.project(), &program)?).await?;
        draft.identity.key_terms = brief.key.is_some().then_some(key_terms);
        draft.entries.insert(0, Entry::Program(program));
        self.store_root(&catalog, &brief, draft, None, place).await
    }

    /// Runs the script on placeholders: no model is called and no command is run.
    pub async fn dry_run(&self, caller: &Caller, workflow: Workflow, brief: Brief) -> Result<DryRun> {
        let script = self.find_script(caller, &workflow.script).await?;
        let (brief, program) = program(&script, workflow, brief)?;
        let mut tools = Vec::from_iter(Tool::ALL.iter().map(ToString::to_string));
        // No server is started, so one that is there is taken to have what the script needs.
        if self.toolbox.has_custom_tools()
            || self.catalog(caller, Vec::new()).await?.settings.mcp.names().next().is_some()
        {
            tools.extend_from_slice(&script.meta().needs_tools);
        }
        let run = Run {
            args: program.args,
            allow_failures: program.allow_failures,
            budget: brief.limits.max_tokens,
            tools,
            ..Run::new(script, caller.folder().to_owned(), self.library(caller))
        };
        subcontract_script::check(&run).await?;
        let mut dry = subcontract_script::dry_run(run).await?;
        let mut catalogs = HashMap::new();
        for call in &mut dry.agents {
            if !catalogs.contains_key(&call.role_folders) {
                catalogs.insert(
                    call.role_folders.clone(),
                    self.catalog(caller, call.role_folders.clone()).await?,
                );
            }
            match planned_model(&catalogs[&call.role_folders], &brief.terms, &call.terms) {
                Ok(Some((model, warnings))) => {
                    call.terms.model = Some(model);
                    add_warnings(&mut dry.ending.progress.warnings, warnings);
                }
                Ok(None) => {}
                Err(error) => {
                    dry.ending.outcome =
                        Some(Outcome::failed(Reason::Script, format!("{}: {error}", call.label)));
                    break;
                }
            }
        }
        Ok(dry)
    }

    /// A run's contract is the ceiling and the defaults of its calls.
    async fn draft_run(&self, catalog: &Catalog, brief: &Brief, needs: &[String]) -> Result<Draft> {
        let outside = crate::resolve::RunTools::new(catalog, &brief.terms, needs)?;
        let mut terms = brief.terms.clone();
        if let Some(role) = terms.role.take() {
            terms.read_only |= catalog.roles.find(&role)?.read_only;
        }
        if let Some(tools) = crate::resolve::asked_tools(catalog, &terms)? {
            terms
                .deny_tools
                .extend(Tool::ALL.iter().filter(|tool| !tools.contains(tool)).map(ToString::to_string));
        }
        let limits = brief.limits.or(Limits {
            max_agents: catalog.settings.limits.max_agents.or(Some(MAX_AGENTS)),
            ..Limits::default()
        });
        let terms = Terms { tools: None, toolset: None, ..terms };
        let mut draft =
            self.draft_root(catalog, &Brief { terms, limits, ..brief.clone() }, None, Some(&outside)).await?;
        (draft.identity.kind, draft.identity.role) = (Kind::Run, "workflow".into());
        Ok(draft)
    }

    /// Goes on with an edited script. Only the calls that it changes are made again.
    pub async fn resume_with_script(
        &self,
        caller: &Caller,
        id: &str,
        script: &str,
        limits: Limits,
        place: Place,
    ) -> Result<Id> {
        let run = self.find(caller, id, Access::Act).await?;
        if run.kind != Kind::Run {
            return Err(Error::usage(format!(
                "{} is an agent, and only a workflow run has a script",
                run.id
            )));
        }
        crate::lineage::check_whole(&run)?;
        let (id, script) = (run.id, self.find_script(caller, script).await?);
        let records = self.store.read(move |tx| tx.records(id, 0..u64::MAX)).await?;
        let program = Program {
            file: script.file().into(),
            path: script.path().map(PathBuf::from),
            source: script.source().into(),
            ..program_of(&records)?
        };
        let contract = self.stored_contract(&run.contract).await?;
        subcontract_script::check(&self.pass(&contract, caller.project(), &program)?).await?;
        if self.present_status(&run).await? == Status::Interrupted {
            // Or calls that the new script no longer makes would start again.
            self.halt(&[id], Outcome::paused(Reason::User)).await?;
        }
        let run = self.store.read(move |tx| tx.agent(id)).await?;
        self.resume_agent(&run, limits, vec![Entry::Program(program)], place).await.map(|()| id)
    }

    /// `contract` is as stored, so that the script sees the same `cwd` on every machine. `files` is where the
    /// project can be read on this one.
    pub(crate) fn pass(&self, contract: &Contract, files: &Path, program: &Program) -> Result<Run> {
        let start = PathBuf::from_iter(files.components().chain(contract.folder.components()));
        let library = Library::new(&self.environment, files, &start).moved_from(&contract.project);
        let path = program.path.as_deref().map(|path| library.present_path(path));
        let script = Script::parse(&program.file, path, &program.source)?;
        let outside = contract.outside.iter().map(|tool| tool.own_name.clone());
        Ok(Run {
            args: program.args.clone(),
            allow_failures: program.allow_failures,
            tools: contract.authority.tools.iter().map(ToString::to_string).chain(outside).collect(),
            ..Run::new(script, contract.start_folder(), library)
        })
    }
}

/// The model that a call would get, with any warnings; `None` where no model is set up. An error is
/// one that would fail the real run.
fn planned_model(
    catalog: &Catalog,
    run: &Terms,
    call: &subcontract_script::Terms,
) -> Result<Option<(String, Vec<String>)>> {
    let role = catalog.roles.find(call.role.as_deref().or(run.role.as_deref()).unwrap_or("general"))?;
    call.schema.as_ref().map(crate::schema::check).transpose()?;
    let choose = |wish| catalog.settings.model(&catalog.environment, &wish);
    let parent = match choose(ModelWish { named: run.model.as_deref(), ..ModelWish::default() }) {
        Ok((parent, _)) => parent,
        Err(_) if run.model.is_none() => return Ok(None),
        Err(error) => return Err(error),
    };
    let wish = ModelWish {
        named: call.model.as_deref(),
        role: Some(role),
        parent: Some(&parent),
        lenient: true,
        ..ModelWish::default()
    };
    catalog
        .settings
        .model(&catalog.environment, &wish)
        .map(|(model, warnings)| Some((model.name(), warnings)))
}

/// Many calls have the same warning, and one line says it.
pub(crate) fn add_warnings(known: &mut Vec<String>, new: impl IntoIterator<Item = String>) {
    for warning in new {
        if known.len() < MAX_WARNINGS && !known.contains(&warning) {
            known.push(warning);
        }
    }
}

pub(crate) fn check_resumable(run: &subcontract_store::Agent) -> Result<()> {
    if run.kind == Kind::Run && run.standing.work.fate == Some(Fate::Discarded) {
        return Err(Error::conflict(format!("the files of {} were discarded, so it cannot go on", run.id))
            .hint("start a new run"));
    }
    Ok(())
}

/// The script that a run's journal names last.
pub(crate) fn program_of(records: &[subcontract_store::Record]) -> Result<Program> {
    let program = records.iter().rev().find_map(|record| match &record.entry {
        Entry::Program(program) => Some(program.clone()),
        _ => None,
    });
    program.ok_or_else(|| Error::system("the run's script cannot be read from its journal"))
}

fn program(script: &Script, workflow: Workflow, brief: Brief) -> Result<(Brief, Program)> {
    let Terms { schema, flow, council, role, .. } = &brief.terms;
    if schema.is_some() || flow.is_some() || council.is_some() {
        return Err(Error::usage("--schema, --flow and --council are terms of one agent, and not of a run")
            .hint("leave them out; a script gives each call its `schema`"));
    }
    workflow.args.iter().try_for_each(|args| crate::terms::check_nesting("the JSON of the args", args))?;
    if workflow.args.as_ref().is_some_and(|args| args.to_string().len() > MAX_ARGS_BYTES) {
        return Err(Error::usage(format!("the args are larger than {} MiB", MAX_ARGS_BYTES >> 20))
            .hint("put the material into files in the project, and pass their names"));
    }
    let program = Program {
        file: script.file().into(),
        path: script.path().map(PathBuf::from),
        source: script.source().into(),
        args: workflow.args,
        role: role.clone(),
        allow_failures: workflow.allow_failures,
    };
    let name = Some(script.meta().name.as_str()).filter(|name| !name.trim().is_empty()).unwrap_or("workflow");
    let brief = Brief { prompt: name.to_owned(), ..brief };
    brief.check().map(|()| (brief, program))
}
