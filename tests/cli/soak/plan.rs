//! Random work, and a model that carries it out.

use std::collections::BTreeMap;

use fastrand::Rng;
use subcontract_testkit::{Answer, Request, Value, json};

pub const NO_SPACE: &str = "No space left on device";
/// Each file starts as this line, before which every edit puts its mark. So a repeat would match again.
pub const LAST_LINE: &str = "last";

type Step = Vec<(&'static str, Value)>;

/// Something that leaves a mark, which is a line of its own in a file.
#[derive(Clone)]
pub struct Mark {
    pub text: String,
    pub file: String,
}

#[derive(Clone, Default)]
pub struct Plan {
    /// By name.
    pub agents: BTreeMap<String, Vec<Step>>,
    pub edits: Vec<Mark>,
    pub commands: Vec<Mark>,
    /// A run's; a tree has none.
    pub script: Option<String>,
    /// Outside the project, so that it shows a command whose workspace is gone.
    tally: String,
    seed: u64,
}

pub fn prompt(name: &str) -> String {
    format!("Be {name}")
}

/// A child's prompt follows what it is told of its parent's, and notices may follow that.
pub fn name_in(prompt: &str) -> &str {
    prompt.lines().rev().find_map(|line| line.strip_prefix("Be ")).expect("the prompt names no agent")
}

impl Plan {
    pub const ROOT: &str = "root";

    pub fn tree(random: &mut Rng, tally: String) -> Self {
        let mut plan = Self { tally, seed: random.u64(..), ..Self::default() };
        plan.add_agent(Self::ROOT, Self::ROOT, 2, random);
        plan
    }

    /// Lanes side by side. In each, an agent, a command and another agent change the same files in turn.
    pub fn run(random: &mut Rng, tally: String) -> Self {
        let mut plan = Self { tally, seed: random.u64(..), ..Self::default() };
        let mut lanes = Vec::new();
        for lane in (0..random.usize(2..4)).map(|number| format!("lane{number}")) {
            let [first, second] = ["a", "b"].map(|letter| {
                let name = format!("{lane}{letter}");
                plan.add_agent(&name, &lane, random.usize(..2), random);
                json!(prompt(&name))
            });
            let command = json!(plan.command(&lane));
            lanes.push(format!(
                "async () => {{ await agent({first}); const ran = await exec({command}); await agent({second}); return ran }}"
            ));
        }
        Self { script: Some(format!("return parallel([{}])", lanes.join(",\n"))), ..plan }
    }

    fn add_agent(&mut self, name: &str, file: &str, levels: usize, random: &mut Rng) {
        let mut steps = vec![vec![self.edit(file)]];
        if levels > 0 {
            let children =
                Vec::from_iter((0..random.usize(1..=levels + 1)).map(|number| format!("{name}-{number}")));
            let background = random.bool();
            let task = |child: &String| {
                ("task", json!({"prompt": prompt(child), "name": child, "background": background}))
            };
            steps.push(children.iter().map(task).collect());
            if background {
                steps.extend([vec![self.edit(file)], vec![("wait", json!({"ids": children}))]]);
            }
            steps.push(children.iter().map(|child| ("integrate", json!({"id": child}))).collect());
            children.iter().for_each(|child| self.add_agent(child, child, random.usize(..levels), random));
        }
        for _ in 0..random.usize(1..4) {
            let call = |_| match random.bool() {
                true => self.edit(file),
                false => ("bash", json!({"command": self.command(file)})),
            };
            let step = (0..2).map(call).collect();
            steps.push(step);
        }
        self.agents.insert(name.into(), steps);
    }

    fn edit(&mut self, file: &str) -> (&'static str, Value) {
        let (text, file) = (format!("edit-{:03}", self.edits.len()), format!("{file}.txt"));
        let arguments =
            json!({"path": file, "old_string": LAST_LINE, "new_string": format!("{text}\n{LAST_LINE}")});
        self.edits.push(Mark { text, file });
        ("edit", arguments)
    }

    fn command(&mut self, file: &str) -> String {
        let (text, file) = (format!("command-{:03}", self.commands.len()), format!("{file}.log"));
        let command = format!("echo {text} >> '{}' && echo {text} >> {file} && echo ran {text}", self.tally);
        self.commands.push(Mark { text, file });
        command
    }

    /// It believes what it is told: it repeats a call that met a full disk, but never a command.
    pub fn answer(&self, request: &Request) -> Answer {
        let name = name_in(&request.prompt);
        let is_open = |(tool, arguments): &&(&str, Value)| {
            !request.calls.iter().zip(&request.results).any(|(call, result)| {
                call.name == *tool
                    && serde_json::from_str::<Value>(&call.arguments).is_ok_and(|given| given == *arguments)
                    && (*tool == "bash" || !result.text.contains(NO_SPACE))
            })
        };
        let mut open =
            self.agents[name].iter().map(|step| Vec::from_iter(step.iter().filter(is_open).cloned()));
        let answer = open.find(|calls| !calls.is_empty()).map_or(Answer::text("Done."), Answer::calls);
        let seed = name
            .bytes()
            .fold(self.seed ^ request.step as u64, |seed, byte| seed.rotate_left(7) ^ u64::from(byte));
        match Rng::with_seed(seed).u8(..20) {
            0 => answer.clone().drops().then(answer),
            1 => Answer::hang_up().then(answer),
            _ => answer,
        }
    }
}
