//! Journals in, decisions out.

use serde_json::{Value, json};

use crate::{Action, Contract, Entry, Outcome, Purpose, Reason, State, Usage};

fn contract() -> Contract {
    let endpoint = json!({
        "provider": "local", "api": "chat", "base_url": "", "max_completion_tokens": false,
        "idle_timeout": {"secs": 1, "nanos": 0},
    });
    let authority = json!({
        "tools": [], "read_only": false, "scope": crate::Scope::default(), "in_place": true, "network": false,
        "no_sandbox": false, "allow_read": [], "allow_write": [], "approvals": "deny",
    });
    serde_json::from_value(json!({
        "role": "general", "system": "", "definitions": [], "tools": [], "authority": authority,
        "model": {"endpoint": endpoint, "id": "model", "context": 10_000},
        "integrate": false, "project": "/project", "folder": "", "workspace": {},
    }))
    .unwrap()
}

fn entry(stored: Value) -> Entry {
    serde_json::from_str(&stored.to_string()).unwrap()
}

fn reply(text: &str, tools: &[&str], stop: &str, input: u64) -> Entry {
    let calls = Vec::from_iter(tools.iter().map(|tool| json!({"id": tool, "name": tool, "arguments": "{}"})));
    let usage = Usage { input: Some(input), output: Some(1), ..Usage::default() };
    entry(json!({"replied": {"reply": {"text": text, "calls": calls, "stop": stop}, "usage": usage}}))
}

fn says(text: &str) -> Entry {
    reply(text, &[], "end", 1)
}

fn calls(tools: &[&str]) -> Entry {
    reply("", tools, "tool_calls", 1)
}

fn finished(call: usize) -> Entry {
    entry(json!({"call_finished": {"call": call, "result": {"text": "result"}}}))
}

fn failed(class: &str) -> Entry {
    entry(json!({"request_failed": {"failure": {"class": class, "message": "no"}}}))
}

fn requested() -> Entry {
    Entry::Requested { purpose: Purpose::Step, reserved: Usage::default() }
}

/// The entries that the machine records by itself after `journal`, and then its action.
fn decisions(max_steps: u32, journal: &[Entry], halt: Option<&Outcome>) -> String {
    let (mut state, mut made) = (State::default(), Vec::new());
    state.apply(&entry(json!({"assigned": {"prompt": "Go", "limits": {"max_steps": max_steps}}})));
    journal.iter().for_each(|entry| state.apply(entry));
    let last = loop {
        match state.next(&contract(), halt) {
            Action::Record(entry) => {
                state.apply(&entry);
                let stored = serde_json::to_value(entry).unwrap();
                made.extend(stored.as_object().unwrap().keys().cloned());
            }
            Action::Request(request) => break format!("{:?}", request.purpose),
            Action::Call(calls) => {
                break format!("Call {:?}", Vec::from_iter(calls.iter().map(|call| call.0)));
            }
            Action::Rest(outcome) => break format!("{} {}", outcome.status, outcome.reason.unwrap()),
            other => break format!("{other:?}"),
        }
    };
    made.push(last);
    made.join(", ")
}

#[test]
fn each_journal_leads_to_its_action() {
    let step = || calls(&["read", "grep", "edit", "glob"]);
    let compacted = Entry::Compacted { text: "Summary".into(), usage: Usage::default() };
    let full = || reply("", &["read"], "tool_calls", 8500);
    for (journal, expected) in [
        (vec![], "Step"),
        (vec![requested()], "request_lost, Step"),
        (vec![says("Done.")], "Conclude"),
        (vec![says(" ")], "rejected, Step"),
        (vec![reply("Half", &[], "length", 1)], "told, Step"),
        (vec![reply("No.", &[], "refusal", 1)], "failed refusal"),
        (vec![step()], "Call [0, 1]"),
        (vec![step(), finished(0), finished(1)], "Call [2]"),
        (vec![full()], "Call [0]"),
        (vec![full(), finished(0)], "Summary"),
        (vec![full(), finished(0), compacted], "Step"),
        (vec![failed("overflow")], "failed provider"),
        (vec![calls(&["read"]), finished(0), failed("overflow")], "Summary"),
        (vec![failed("retry"); 8], "Step"),
        (vec![failed("retry"); 9], "failed provider"),
        (vec![failed("unreachable"); 3], "failed provider"),
        (vec![failed("reasoning")], "Step"),
        (vec![failed("reasoning"); 2], "failed provider"),
        (vec![failed("quota")], "paused quota"),
        (vec![failed("auth")], "failed provider"),
    ] {
        assert_eq!(decisions(9, &journal, None), expected, "{journal:?}");
    }
}

#[test]
fn the_last_step_is_announced_and_never_completes() {
    let first = [calls(&["read"]), finished(0)];
    assert_eq!(decisions(2, &first, None), "told, Step");
    assert_eq!(decisions(2, &[says("Done.")], None), "Conclude");
    assert_eq!(decisions(2, &[&first[..], &[says("Done.")]].concat(), None), "paused steps");
}

#[test]
fn a_halt_comes_before_all_but_the_charge_for_a_lost_request() {
    let pause = Outcome::paused(Reason::User);
    assert_eq!(decisions(9, &[calls(&["edit"])], Some(&pause)), "paused user");
    assert_eq!(decisions(9, &[requested()], Some(&pause)), "request_lost, paused user");
}
