//! The five built-in workflows.

use subcontract_testkit::{Answer, Output, json};

use super::lab::{Lab, answer_in_shape};

/// On a branch with one commit, and one uncommitted file.
fn with_changes() -> Lab {
    let lab = Lab::new("");
    lab.model.set_script(answer_in_shape);
    let project = &lab.cli.project;
    project.git(["switch", "--quiet", "--create", "topic"]);
    project.write("committed.rs", "fn on_the_branch() {}\n").commit("Add");
    project.write("README.md", "# Project\nnot yet committed\n").write("new.rs", "fn new() {}\n");
    lab
}

fn run(lab: &Lab, name: &str, flags: &[&str]) -> Output {
    let has_sandbox = lab.cli.run(["doctor", "--json"]).json()["sandbox"]["tier"] != "none";
    let unconfined = if has_sandbox { &[][..] } else { &["--no-sandbox"] };
    lab.cli.run([&["workflow", "run", name, "--json"], flags, unconfined].concat())
}

#[track_caller]
fn is_whole(run: Output) -> Output {
    run.success()
        .json_has("/output/complete", true)
        .json_has("/warnings", json!([]))
        .json_has("/changes", json!([]))
}

#[test]
fn code_review_takes_a_range() {
    let lab = with_changes();
    is_whole(run(&lab, "code-review", &["--args", r#""main...HEAD""#]))
        .json_has("/output/findings/0/verdict", "confirmed");
    let finder = lab.model.request(0);
    assert!(
        finder.prompt.contains("+fn on_the_branch")
            && !finder.prompt.contains("not yet")
            && !finder.offers("edit")
    );
    assert_eq!(lab.model.request_count(), 6);
}

#[test]
fn without_a_range_the_reviews_take_the_uncommitted_changes() {
    let lab = with_changes();
    is_whole(run(&lab, "code-review", &[]));
    let prompt = lab.model.request(0).prompt;
    assert!(
        prompt.contains("+not yet committed")
            && prompt.contains("new.rs")
            && !prompt.contains("on_the_branch"),
        "{prompt}"
    );
    is_whole(run(&lab, "adversarial-review", &[]));
    let prompt = lab.model.last_request().prompt;
    assert!(
        prompt.contains("README.md") && prompt.contains("new.rs") && !prompt.contains("committed.rs"),
        "{prompt}"
    );
    assert_eq!(lab.model.request_count(), 6 + 12);
}

#[test]
fn a_review_works_in_a_read_only_run_and_names_a_bad_range() {
    let lab = with_changes();
    is_whole(run(&lab, "code-review", &["--read-only"]));
    assert!(lab.model.request(0).prompt.contains("+not yet committed"));
    run(&lab, "code-review", &["--args", r#""nowhere..HEAD""#]).exits(1).stdout_has("cannot read the range");
}

#[test]
fn a_review_whose_finders_all_failed_does_not_look_clean() {
    let lab = with_changes();
    lab.model.set_script(|_| Answer::error(400, "The model is out of order."));
    let failed =
        run(&lab, "code-review", &["--allow-failures"]).exits(1).stdout_has("nothing was reviewed").json();
    assert_eq!(failed["failures"].as_array().unwrap().len(), 5);
}

#[test]
fn the_audit_and_the_perspectives_reach_their_reports() {
    let lab = with_changes();
    is_whole(run(&lab, "codebase-audit", &[])).json_has("/output/report", "A finding.");
    assert_eq!(lab.asked().len(), 4);
    is_whole(run(&lab, "multi-perspective", &["--args", r#""Tabs?""#]))
        .json_has("/output/report", "A finding.");
    assert_eq!(lab.asked().len(), 6);
}

#[test]
fn deep_research_refuses_to_start_without_a_search_tool() {
    let lab = with_changes();
    run(&lab, "deep-research", &["--network", "--args", r#""Why?""#])
        .exits(2)
        .stderr_has("needs a search tool");
    lab.asked_nothing();
}

#[test]
fn a_misspelt_range_does_not_give_a_review_of_something_else() {
    let lab = with_changes();
    for name in ["code-review", "adversarial-review"] {
        run(&lab, name, &["--args", r#"{"rnage": "main...HEAD"}"#])
            .exits(1)
            .stdout_has("`rnage` is not one of");
    }
    lab.asked_nothing();
}
