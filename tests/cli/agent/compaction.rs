//! A context that fills up.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use subcontract_testkit::{Answer, Api, Cli, Request, ScriptedModel};

use super::{events, newest, read};
use crate::cli;

const BRIEF: &str = "Read each page.\n  Keep  this «exactly».";
const PAGES: usize = 12;
const WINDOW: u64 = 8000;

fn is_summary(request: &Request) -> bool {
    request.tools.is_empty()
}

/// Reads page after page, and refuses what does not fit its window.
fn reader() -> ScriptedModel {
    let next = AtomicUsize::new(0);
    ScriptedModel::new(move |request| match request {
        _ if request.input_tokens > WINDOW => Answer::overflow(),
        _ if is_summary(request) => Answer::text("Some pages were read."),
        _ => match next.fetch_add(1, Ordering::Relaxed) {
            page @ ..PAGES => read(&format!("{page}.txt")),
            _ => Answer::text("Done."),
        },
    })
}

fn with_pages(cli: Cli) -> Cli {
    for page in 0..PAGES {
        cli.project.write(format!("{page}.txt"), format!("Page {page}.\n{}", "word ".repeat(700)));
    }
    cli
}

#[test]
fn a_full_context_is_summarised_and_the_brief_stays_verbatim() {
    for (api, is_known) in Api::ALL.into_iter().flat_map(|api| [(api, true), (api, false)]) {
        let model = reader();
        let cli = with_pages(if is_known { cli(&model).context(WINDOW) } else { cli(&model) }).api(api);

        let id = cli.run(["run", BRIEF, "--read-only", "--json"]).success().json_has("/report", "Done.").id();

        let (requests, last) = (model.requests(), model.last_request());
        assert!(last.prompt.contains(BRIEF) && last.prompt.contains("Some pages were read."));
        assert!(last.prompt.contains("[call] read") && last.prompt.contains("[result]"));
        assert_eq!(requests.iter().all(|request| request.input_tokens <= WINDOW), is_known);
        assert_eq!(
            HashSet::<_>::from_iter(requests.iter().map(|request| &request.body)).len(),
            requests.len()
        );
        let summaries = requests.iter().filter(|request| is_summary(request)).count();
        assert!((1..PAGES / 2).contains(&summaries), "{summaries} summaries");
        assert_eq!(events(&cli, &id, "compacted").len(), summaries);
        assert_eq!(events(&cli, &id, "result").len(), PAGES, "nothing is deleted");
        cli.run(["continue", &id, "And now?"]).success();
    }
}

#[test]
fn a_stored_summary_is_not_asked_for_again_after_a_crash() {
    let mut crashes_after_summary = 0;
    for nth in 2.. {
        let model = ScriptedModel::new(|request| match request {
            _ if is_summary(request) => Answer::text("The README was read."),
            _ if request.mentions("<summary>") => Answer::text("Done."),
            _ => read("README.md").input_tokens(WINDOW - 500),
        });
        let cli = cli(&model).context(WINDOW);
        if !cli.command(["run", BRIEF, "--read-only"]).crash_at("commit-after", nth).run().crashed() {
            break;
        }
        let id = super::newest_id(&cli);
        crashes_after_summary += events(&cli, &id, "compacted").len();
        cli.run(["resume", &id]).success().stdout_has("Done.");
        assert_eq!(model.requests().iter().filter(|request| is_summary(request)).count(), 1);
    }
    assert!(crashes_after_summary > 0);
}

#[test]
fn prompt_and_output_cap_together_fit_a_small_window() {
    let model = reader();
    with_pages(cli(&model).context(WINDOW)).run(["run", BRIEF]).success();
    for request in model.requests() {
        assert!(request.input_tokens + request.max_output.unwrap() <= WINDOW, "{request:?}");
    }
}

#[test]
fn one_huge_line_is_clipped_to_the_window() {
    let model = ScriptedModel::steps([read("huge.json"), Answer::text("Done.")]);
    let cli = cli(&model).context(WINDOW);
    cli.project.write("huge.json", "x".repeat(5 << 20));
    cli.run(["run", "Look", "--read-only"]).success();
    assert!(model.request(1).input_tokens < WINDOW && model.request(1).last_text.contains("column"));
}

#[test]
fn an_overflow_that_no_summary_can_mend_fails() {
    let model = ScriptedModel::steps([Answer::overflow()]);
    cli(&model).run(["run", "Go", "--json"]).exits(1).json_has("/reason", "provider");
    assert_eq!(model.request_count(), 1);

    let model = ScriptedModel::in_order([read("README.md"), Answer::overflow()]);
    cli(&model).run(["run", "Go", "--json"]).exits(1).json_has("/reason", "provider");
    let bodies = HashSet::<_>::from_iter(model.requests().into_iter().map(|request| request.body));
    assert!(bodies.len() == model.request_count() && bodies.len() <= 6);
}

#[test]
fn a_server_that_silently_drops_history_is_noticed() {
    let model = ScriptedModel::new(|request| {
        let answer =
            if request.step < 4 { read(&format!("{}.txt", request.step)) } else { Answer::text("Done.") };
        answer.input_tokens(4096)
    });
    let cli = with_pages(cli(&model).api(Api::Chat));
    cli.run(["run", BRIEF]).success().stderr_has("context size of about 4096");
    assert_eq!(newest(&cli)["warnings"].as_array().unwrap().len(), 1);
}
