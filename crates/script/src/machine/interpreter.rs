//! QuickJS with the prelude in it, within the run's bounds.

use std::rc::Rc;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rquickjs::context::intrinsic;
use rquickjs::{Context, Ctx, Function, Module, Object, Persistent, Runtime, Value};
use serde::Serialize;
use serde_json::json;
use subcontract_core::{Effort, text};
use tokio::sync::mpsc::UnboundedSender;

use super::sources::Sources;
use super::watchdog::{self, Watchdog};
use super::{Delivery, Event, Remark, Turn};
use crate::Run;
use crate::history::Budget;

pub const STACK: usize = 4 << 20;
const MAX_REMARK: usize = 16 * 1024;
/// A row of results is cut short after this, since whoever waits has the patience for one.
const ROW_TIME: Duration = Duration::from_millis(10);

/// Each after those that it imports.
const PRELUDE: [(&str, &str); 7] = [
    ("checks.js", include_str!("../../prelude/checks.js")),
    ("determinism.js", include_str!("../../prelude/determinism.js")),
    ("options.js", include_str!("../../prelude/options.js")),
    ("flow.js", include_str!("../../prelude/flow.js")),
    ("helpers.js", include_str!("../../prelude/helpers.js")),
    ("globals.js", include_str!("../../prelude/globals.js")),
    ("main.js", include_str!("../../prelude/main.js")),
];

/// Without `performance` and `WeakRef`, which differ from one pass to the next.
type Intrinsics = (
    intrinsic::Date,
    intrinsic::Eval,
    intrinsic::RegExpCompiler,
    intrinsic::RegExp,
    intrinsic::Json,
    intrinsic::Proxy,
    intrinsic::MapSet,
    intrinsic::TypedArrays,
    intrinsic::Promise,
);

struct Interpreter {
    /// What `connect` in `main.js` returns.
    port: Persistent<Object<'static>>,
    context: Context,
    sources: Rc<Sources>,
    watchdog: Rc<Watchdog>,
}

pub fn serve(
    run: Run,
    budget: Option<Budget>,
    abandoned: Arc<AtomicBool>,
    inbox: &mpsc::Receiver<Vec<Delivery>>,
    outbox: &UnboundedSender<Turn>,
) {
    // A send fails only when nobody waits any more, and then the inbox is closed too.
    let interpreter = match Interpreter::new(run, abandoned) {
        Ok(interpreter) => interpreter,
        Err(error) => {
            let events = vec![Event::threw(format!("cannot start the interpreter: {error}"))];
            return drop(outbox.send(Turn { taken: 0, events }));
        }
    };
    let _ = outbox.send(Turn { taken: 0, events: interpreter.start(budget) });
    for row in inbox {
        let _ = outbox.send(interpreter.deliver(row));
    }
}

pub fn to_js<'js>(ctx: &Ctx<'js>, value: &impl Serialize) -> rquickjs::Result<Value<'js>> {
    ctx.json_parse(serde_json::to_vec(value).expect("it is JSON"))
}

fn method<'js>(port: &Object<'js>, name: &str) -> rquickjs::Result<Function<'js>> {
    port.get(name)
}

fn connect<'js>(ctx: &Ctx<'js>, sources: Rc<Sources>) -> rquickjs::Result<Object<'js>> {
    let mut modules = PRELUDE
        .iter()
        .map(|(name, source)| Module::declare(ctx.clone(), format!("prelude/{name}"), *source))
        .collect::<rquickjs::Result<Vec<_>>>()?;
    let (main, evaluated) = modules.pop().expect("there is a prelude").eval()?;
    evaluated.finish::<()>()?;
    let load = move |ctx: Ctx<'js>, how: String, text: String| sources.load(&ctx, &how, text);
    main.get::<_, Function>("connect")?.call((Function::new(ctx.clone(), load)?,))
}

impl Interpreter {
    fn new(run: Run, abandoned: Arc<AtomicBool>) -> rquickjs::Result<Self> {
        let runtime = Runtime::new()?;
        runtime.set_max_stack_size(STACK);
        let context = Context::custom::<Intrinsics>(&runtime)?;
        let watchdog = Rc::new(Watchdog::new(run.bounds.busy, abandoned));
        let sources = Rc::new(Sources::new(run));
        let port =
            context.with(|ctx| connect(&ctx, sources.clone()).map(|port| Persistent::save(&ctx, port)))?;

        let guard = watchdog.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || guard.should_interrupt())));
        let tracked = port.clone();
        runtime.set_host_promise_rejection_tracker(Some(Box::new(move |ctx, promise, reason, handled| {
            let track = || {
                method(&tracked.clone().restore(&ctx)?, "track")?.call::<_, ()>((promise, reason, handled))
            };
            // Only a bound that was just hit can fail this, and that is reported on its own.
            if track().is_err() {
                ctx.catch();
            }
        })));
        Ok(Self { port, context, sources, watchdog })
    }

    fn start(&self, budget: Option<Budget>) -> Vec<Event> {
        self.until_idle(|ctx, port| {
            let compiled = self.sources.compile(ctx, 0)?;
            let Some(budget) = budget else { return Ok(()) };
            let run = &self.sources.run;
            let mut setup =
                json!({ "budget": budget, "cwd": run.cwd.to_string_lossy(), "efforts": Effort::ALL });
            if let Some(args) = &run.args {
                setup["args"] = args.clone();
            }
            method(port, "start")?.call((compiled, to_js(ctx, &setup)?))
        })
    }

    fn deliver(&self, row: Vec<Delivery>) -> Turn {
        let (began, mut turn) = (Instant::now(), Turn { taken: 0, events: Vec::new() });
        for delivery in row {
            let events =
                self.until_idle(|ctx, port| method(port, "deliver")?.call((to_js(ctx, &delivery)?,)));
            // A new call's recorded result may be due before the rest of the row.
            let ends_row = events.iter().any(|event| matches!(event, Event::Call(_) | Event::Threw(_)));
            turn.taken += 1;
            turn.events.extend(events);
            if ends_row || began.elapsed() > ROW_TIME {
                break;
            }
        }
        turn
    }

    /// Does `act`, and lets the script run until it is idle.
    fn until_idle(
        &self,
        act: impl for<'js> FnOnce(&Ctx<'js>, &Object<'js>) -> rquickjs::Result<()>,
    ) -> Vec<Event> {
        let bounds = self.sources.run.bounds;
        self.context.runtime().set_memory_limit(bounds.memory);
        self.watchdog.reset();
        let thrown = self.context.with(|ctx| {
            let thrown = match self.port.clone().restore(&ctx).and_then(|port| act(&ctx, &port)) {
                Ok(()) => ctx.drain_jobs().err()?.into_value(&ctx).unwrap_or_else(|_| ctx.catch()),
                Err(_) => ctx.catch(),
            };
            Some(Persistent::save(&ctx, thrown))
        });

        // What the script did before it hit a bound is still to be told.
        self.context.runtime().set_memory_limit(bounds.memory.saturating_mul(2));
        let overran = self.watchdog.reset().then(|| watchdog::complaint(bounds.busy));
        let messages = self.context.with(|ctx| {
            let thrown = thrown.map(|thrown| thrown.restore(&ctx)).transpose()?;
            let port = self.port.clone().restore(&ctx)?;
            method(&port, "take")?.call::<_, Vec<String>>((Vec::from_iter(thrown), overran))
        });
        let messages = messages.unwrap_or_else(|_| {
            let message = "the script broke the interpreter, or ran out of memory";
            vec![json!({ "threw": { "message": message, "stack": "" } }).to_string()]
        });
        messages.into_iter().map(|message| self.event(&message)).collect()
    }

    fn event(&self, message: &str) -> Event {
        let mut event = serde_json::from_str(message)
            .unwrap_or_else(|error| Event::threw(format!("a value of the script cannot be stored: {error}")));
        match &mut event {
            Event::Call(request) => {
                request.place = self.sources.place(&request.place);
                request.role_folders = self.sources.role_folders(request.script);
            }
            Event::Warning(remark) | Event::Swallowed(remark) | Event::Threw(remark) => self.locate(remark),
            Event::Log(line) => *line = text::clip(line, MAX_REMARK).into_owned(),
            Event::Phase(_) | Event::Returned(_) => {}
        }
        event
    }

    fn locate(&self, remark: &mut Remark) {
        let memory = self.sources.run.bounds.memory >> 20;
        let hint = match remark.message.as_str() {
            "InternalError: out of memory" => format!("; a script may use {memory} MiB"),
            "RangeError: Maximum call stack size exceeded" => "; look for endless recursion".into(),
            message if message.starts_with("SyntaxError") && message.contains("export") => {
                "; only `export const meta` is exported, as the first statement".into()
            }
            _ => String::new(),
        };
        let place = self.sources.place(&remark.stack);
        remark.message = format!("{place}: {}{hint}", text::clip(&remark.message, MAX_REMARK));
    }
}

impl Drop for Interpreter {
    fn drop(&mut self) {
        // The tracker holds a value, and QuickJS aborts if one outlives its runtime.
        self.context.runtime().set_host_promise_rejection_tracker(None);
    }
}
