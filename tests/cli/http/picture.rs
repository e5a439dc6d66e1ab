//! The picture of the page in the manual.

use std::time::Duration;

use subcontract_testkit::{Answer, Gate, Request, ScriptedModel, json};

use super::browser::Browser;
use super::{Served, write};
use crate::cli;

const RETRY: &str = "export async function deliver(hook, send) {\n  const response = await send(hook);\n  \
                     if (!response.ok) throw new Error(\"not delivered\");\n  return response;\n}\n";
const RETRYING: &str = "export async function deliver(hook, send) {\n  for (let attempt = 0; attempt < 6; attempt++) {\n    \
                        const response = await send(hook);\n    if (response.ok) return response;\n    \
                        await backoff(attempt);\n  }\n  throw new Error(\"not delivered\");\n}\n";

fn tasks(tasks: &[(&str, &str)]) -> Answer {
    Answer::calls(
        tasks.iter().map(|(role, task)| ("task", json!({"role": role, "prompt": task, "description": task}))),
    )
}

fn script(request: &Request, hold: &Gate) -> Answer {
    let grep = || Answer::call("grep", json!({"pattern": "deliver", "path": "src"}));
    let read = || Answer::call("read", json!({"path": "src/deliver.js"}));
    let test = || Answer::call("bash", json!({"command": "sh test.sh"}));
    let done = || Answer::text("Done.");
    let steps = match request.prompt.lines().last().unwrap_or_default() {
        "Make webhook delivery survive outages" => vec![
            tasks(&[
                ("explore", "Map the delivery path"),
                ("explore", "Find what is retried today"),
                ("plan", "Design the retry policy"),
            ]),
            tasks(&[
                ("general", "Retry with backoff"),
                ("general", "Add a dead-letter queue"),
                ("general", "Document the policy"),
            ]),
        ],
        "Retry with backoff" => vec![
            grep().and_text("I will start from the callers."),
            read(),
            write("src/deliver.js", RETRYING).and_text(
                "One failed response loses the hook. It should try again, and wait longer each time.",
            ),
            test(),
            Answer::text("Delivery is now tried six times, with exponential backoff. The tests pass."),
        ],
        "Add a dead-letter queue" => vec![
            read(),
            tasks(&[
                ("general", "Write the migration"),
                ("general", "Add a replay command"),
                ("explore", "Review the schema"),
            ]),
        ],
        "Write the migration" => vec![
            grep(),
            Answer::call("bash", json!({"command": "npm install --save-dev pg-mem", "network": true})),
        ],
        "Add a replay command" => {
            vec![read(), grep(), write("src/replay.js", RETRY), test(), done().held(hold)]
        }
        "Document the policy" => vec![read(), write("docs/retries.md", "# Retries\n"), done()],
        "Design the retry policy" => vec![grep(), read(), read(), done()],
        _ => vec![grep(), read(), done()],
    };
    let seed = (request.prompt.len() * 7 + request.step * 13) as u64 % 10;
    let answer = request
        .by_step(steps)
        .input_tokens(6000 + 2500 * request.step as u64)
        .output_tokens(300 + 170 * seed);
    answer.after(Duration::from_millis(500 + 150 * seed))
}

#[test]
#[ignore = "it rewrites docs/images/page.png, and puts further views into target/tmp"]
fn take_the_picture() {
    let hold = Gate::new();
    let held = hold.clone();
    let model = ScriptedModel::new(move |request| script(request, &held));
    let cli = cli(&model);
    let Some(browser) = Browser::start(&cli) else { return };
    cli.project
        .write("src/deliver.js", RETRY)
        .write("test.sh", "sleep 1; echo 14 passed\n")
        .commit("Deliver");
    let served = Served::start(&cli, &[]);
    let earlier =
        ["Why is the checkout test flaky?", "List the unused feature flags", "Review the rate limiter"];
    for id in earlier.map(|prompt| served.spawn(json!({"prompt": prompt, "role": "explore"}))) {
        served.wait(&id);
    }
    let root = served.spawn(json!({"prompt": "Make webhook delivery survive outages"}));
    hold.wait_for(1);
    let tree = served.get(&format!("/v1/agents/{root}/tree")).ok();
    let shown =
        tree["agents"].as_array().unwrap().iter().find(|agent| agent["title"] == "Retry with backoff");
    browser.open(served.told("page"));
    browser.click(&format!("#row-{}", shown.unwrap()["id"].as_str().unwrap()));
    browser.sees("#transcript", "The tests pass.");
    browser.sees(".row:last-child .lane .model", "");
    let save = |folder: &str, name: &str| {
        let decode =
            cli.scratch.program("sh", ["-c", r#"base64 -d > "$0""#, &format!("{folder}/{name}.png")]);
        decode.stdin(browser.screenshot()).run().success();
    };
    browser.resize(1440, 720);
    save(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/images"), "page");
    browser.prefer("dark");
    browser.click("#changes-tab");
    browser.sees("#files ins", "backoff");
    save(env!("CARGO_TARGET_TMPDIR"), "dark");
    browser.resize(480, 1500);
    browser.click("#contract-tab");
    browser.sees("#contract", "max steps");
    save(env!("CARGO_TARGET_TMPDIR"), "narrow");
}
