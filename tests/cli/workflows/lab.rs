//! A project, and a model that does as its prompt says.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use subcontract_testkit::{
    Answer, Cli, Gate, Invocation, Output, Request, Running, ScriptedModel, Value, eventually, json,
};

pub const SCRIPT: &str = "../flow.js";
/// Every run of a test has this key, so that it can be found before its id is printed.
const KEY: &str = "the-run";

type Exceptions = HashMap<(String, usize), Option<Answer>>;

pub struct Lab {
    pub cli: Cli,
    pub model: ScriptedModel,
    exceptions: Arc<Mutex<Exceptions>>,
    gates: Arc<Mutex<HashMap<(String, usize), Gate>>>,
    counted: Mutex<usize>,
}

/// The last line of the first prompt: actions, parted by `; `.
pub fn order(request: &Request) -> &str {
    request.prompt.lines().last().unwrap_or_default()
}

/// One step an action. The report is what the last action read, or else the order in capitals.
pub fn obey(request: &Request) -> Answer {
    let call = |action: &str| match action.split_once(' ')? {
        ("write", rest) => {
            let (path, content) = rest.split_once(' ')?;
            Some(Answer::call("write", json!({"path": path, "content": format!("{content}\n")})))
        }
        ("read", path) => Some(Answer::call("read", json!({"path": path}))),
        ("bash", command) => Some(Answer::call("bash", json!({"command": command}))),
        ("report", value) => Some(Answer::raw_call("report", value)),
        _ => None,
    };
    let report = match request.calls.last().zip(request.results.last()) {
        Some((call, result)) if call.name != "write" => result.text.clone(),
        _ => order(request).to_uppercase(),
    };
    request.by_step(order(request).split("; ").filter_map(call).chain([Answer::text(report)]))
}

impl Lab {
    pub fn new(script: &str) -> Self {
        let exceptions = Arc::<Mutex<Exceptions>>::default();
        let gates = Arc::<Mutex<HashMap<_, Gate>>>::default();
        let (known_exceptions, known_gates) = (exceptions.clone(), gates.clone());
        let model = ScriptedModel::new(move |request| {
            let step = (order(request).to_owned(), request.step);
            let exception = known_exceptions.lock().unwrap().get(&step).cloned().flatten();
            let answer = exception.unwrap_or_else(|| obey(request));
            match known_gates.lock().unwrap().get(&step) {
                Some(gate) => answer.held(gate),
                None => answer,
            }
        });
        let lab = Self { cli: crate::cli(&model), model, exceptions, gates, counted: Mutex::new(0) };
        lab.edit(script);
        lab
    }

    pub fn with(self, change: impl FnOnce(Cli) -> Cli) -> Self {
        Self { cli: change(self.cli), ..self }
    }

    /// A script without `meta` gets one, on the line on which it starts.
    pub fn edit(&self, script: &str) {
        let meta = if script.starts_with("export") { "" } else { "export const meta = {name: 'flow'}; " };
        self.cli.scratch.write("flow.js", format!("{meta}{script}"));
    }

    pub fn answer(&self, order: &str, step: usize, answer: Answer) {
        self.exceptions.lock().unwrap().insert((order.to_owned(), step), Some(answer));
    }

    pub fn fail(&self, order: &str, step: usize) {
        self.answer(order, step, Answer::error(400, "The model is out of order."));
    }

    pub fn mend(&self) {
        self.exceptions.lock().unwrap().clear();
    }

    pub fn hold(&self, order: &str, step: usize) -> Gate {
        let gate = Gate::new();
        self.gates.lock().unwrap().insert((order.to_owned(), step), gate.clone());
        gate
    }

    pub fn command(&self, flags: &[&str]) -> Invocation {
        self.cli.command([&["workflow", "run", SCRIPT, "--json", "--key", KEY], flags].concat())
    }

    #[track_caller]
    pub fn run(&self, flags: &[&str]) -> Output {
        self.command(flags).run()
    }

    pub fn start(&self, flags: &[&str]) -> Running {
        self.command(flags).start()
    }

    #[track_caller]
    pub fn show(&self) -> Output {
        self.cli.run(["show", "--json", "--key", KEY])
    }

    /// A command that takes the run's id.
    pub fn on_run(&self, verb: &str, flags: &[&str]) -> Invocation {
        self.cli.command([&[verb, &self.show().success().id(), "--json"], flags].concat())
    }

    #[track_caller]
    pub fn resume(&self, flags: &[&str]) -> Output {
        self.on_run("resume", flags).run()
    }

    #[track_caller]
    pub fn resume_edited(&self, script: &str) -> Output {
        self.edit(script);
        self.resume(&["--script", SCRIPT])
    }

    /// Waits until the run has recorded the ends of this many calls.
    #[track_caller]
    pub fn until_ended(&self, count: usize) {
        eventually(&format!("{count} calls have ended"), || {
            let shown = self.show().json();
            let calls = shown["progress"]["calls"].as_array().into_iter().flatten();
            calls.filter(|call| call["state"] != "unfinished").count() >= count
        });
    }

    /// The requests since this was last called, sorted, as `ORDER#STEP`.
    pub fn asked(&self) -> Vec<String> {
        let requests = self.model.requests();
        let first = std::mem::replace(&mut *self.counted.lock().unwrap(), requests.len());
        let mut asked = Vec::from_iter(
            requests[first..].iter().map(|request| format!("{}#{}", order(request), request.step)),
        );
        asked.sort();
        asked
    }

    #[track_caller]
    pub fn asked_nothing(&self) {
        assert_eq!(self.asked(), [""; 0]);
    }
}

/// Whether some text in this JSON list holds these words.
pub fn lists(list: &Value, words: &str) -> bool {
    list.as_array().into_iter().flatten().any(|item| item.to_string().contains(words))
}

/// A small value that meets the schema of the request's `report` tool, or else a text.
pub fn answer_in_shape(request: &Request) -> Answer {
    let mut tools = request.json["tools"].as_array().into_iter().flatten();
    match tools.find(|tool| tool["name"] == "report") {
        Some(report) => Answer::call("report", example(&report["input_schema"])),
        None => Answer::text("A finding."),
    }
}

fn example(schema: &Value) -> Value {
    if let Some(first) = schema["enum"].get(0) {
        return first.clone();
    }
    match schema["type"].as_str() {
        Some("object") => {
            let properties = schema["properties"].as_object().into_iter().flatten();
            Value::Object(properties.map(|(name, schema)| (name.clone(), example(schema))).collect())
        }
        Some("array") => {
            vec![example(&schema["items"]); schema["minItems"].as_u64().unwrap_or(1).max(1) as usize].into()
        }
        Some("number" | "integer") => 1.into(),
        Some("boolean") => true.into(),
        _ => "example".into(),
    }
}
