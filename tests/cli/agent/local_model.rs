//! A real model, over each API. Set `SUBCONTRACT_TEST_MODEL_URL` to a llama.cpp server's `/v1`.

use std::time::Duration;

use subcontract_testkit::{Api, skipped};

use super::events;
use crate::bare;

const ROLE: &str = "---\ndescription: Reads\ntools: read\ntemperature: 0\nmax_steps: 4\n---\n\
                    You answer questions about files.";

#[test]
fn a_real_model_calls_a_tool_and_answers_from_its_result() {
    let Ok(url) = std::env::var("SUBCONTRACT_TEST_MODEL_URL") else {
        return skipped("SUBCONTRACT_TEST_MODEL_URL is not set");
    };
    for api in Api::ALL {
        let cli = bare().config(&format!(
            "model = 'local/model'\nproviders.local = {{ api = '{}', base_url = '{url}' }}\n\
             models.'local/model' = {{ context = 4096, max_output = 100 }}",
            api.name()
        ));
        cli.project
            .write(".subcontract/agents/reader.md", ROLE)
            .write("word.txt", "The word is marmalade.\n");
        let run = cli.command(["run", "--role=reader", "--json", "Read the file word.txt"]);
        let output = run.timeout(Duration::from_secs(600)).run().success();
        let summary = output.json();
        let log = cli.run(["log", &output.id()]);
        assert!(!events(&cli, &output.id(), "result").is_empty(), "{api:?} called no tool\n{log}");
        assert!(summary["report"].as_str().unwrap().contains("marmalade"), "{api:?}\n{log}");
        assert!(summary["usage"]["input_tokens"].as_u64() > Some(0), "{output}");
        println!("{api:?}: {} {}", summary["report"], summary["usage"]);
    }
}
