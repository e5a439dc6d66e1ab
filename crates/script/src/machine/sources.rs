//! Compiles the scripts of a run, and finds their own lines in the engine's stack traces.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;

use rquickjs::context::EvalOptions;
use rquickjs::{Ctx, Exception, Object};
use subcontract_core::Result;

use crate::{Run, Script};

/// What stack traces call a script, before its number.
const MARK: &str = "workflow#";

/// The globals are parameters of an outer function, so that a script can declare the same names, and a
/// nested workflow has its own. This is one line, and the script starts on the next.
const OPENING: &str = "(function ({ agent, args, budget, checkpoint, completenessCheck, console, cwd, exec, gate, \
    judgePanel, log, loopUntilDry, orchestrate, parallel, phase, pipeline, process, retry, verify, workflow }) { \
    return async function () {\n";
const CLOSING: &str = "\n}; })";

pub struct Sources {
    pub run: Run,
    /// The run's own script is the first.
    scripts: RefCell<Vec<Script>>,
    /// By the script's number. Finding them asks the file system.
    role_folders: RefCell<HashMap<usize, Vec<PathBuf>>>,
}

impl Sources {
    pub fn new(run: Run) -> Self {
        Self { scripts: RefCell::new(vec![run.script.clone()]), role_folders: RefCell::default(), run }
    }

    /// For `workflow()`. `how` is `name`, `path` or `source`.
    pub fn load<'js>(&self, ctx: &Ctx<'js>, how: &str, text: String) -> rquickjs::Result<Object<'js>> {
        let Run { library, cwd, script, .. } = &self.run;
        let found = match how {
            "name" => library.named(&text),
            "path" => library.nested(&text, cwd, script),
            _ => Script::parse("inline workflow", None, text),
        };
        let script = or_throw(ctx, found)?;
        let mut scripts = self.scripts.borrow_mut();
        let known = scripts.iter().position(|known| *known == script);
        let number = known.unwrap_or_else(|| {
            scripts.push(script);
            scripts.len() - 1
        });
        drop(scripts);
        self.compile(ctx, number)
    }

    /// Gives the prelude's `Compiled`.
    pub fn compile<'js>(&self, ctx: &Ctx<'js>, number: usize) -> rquickjs::Result<Object<'js>> {
        let script = self.scripts.borrow()[number].clone();
        or_throw(ctx, script.meta().check_tools(&self.run.tools))?;
        let mut options = EvalOptions::default();
        options.strict = true;
        options.filename = Some(format!("{MARK}{number}"));
        let bind: rquickjs::Value =
            ctx.eval_with_options(format!("{OPENING}{}{CLOSING}", script.body()), options)?;
        let compiled = Object::new(ctx.clone())?;
        compiled.set("number", number)?;
        compiled.set("meta", super::interpreter::to_js(ctx, script.meta())?)?;
        compiled.set("bind", bind)?;
        Ok(compiled)
    }

    pub fn role_folders(&self, number: usize) -> Vec<PathBuf> {
        let find = || self.scripts.borrow().get(number).map(Script::role_folders).unwrap_or_default();
        self.role_folders.borrow_mut().entry(number).or_insert_with(find).clone()
    }

    /// `FILE:LINE:COLUMN` of the innermost frame that is in a script, or else the run's file.
    pub fn place(&self, stack: &str) -> String {
        let scripts = self.scripts.borrow();
        let place = stack.lines().find_map(|frame| {
            let mut numbers =
                frame.rsplit_once(MARK)?.1.trim_end_matches(')').split(':').map(str::parse::<usize>);
            let mut next = || numbers.next()?.ok();
            Some(scripts.get(next()?)?.place(next()?.saturating_sub(1), next()?))
        });
        place.unwrap_or_else(|| self.run.script.file().to_owned())
    }
}

fn or_throw<T>(ctx: &Ctx<'_>, result: Result<T>) -> rquickjs::Result<T> {
    result.map_err(|error| Exception::throw_message(ctx, &error.to_string()))
}
