//! What must be true whatever happened. `user.rs` checks that halted work stays quiet.

use std::collections::BTreeMap;

use subcontract_core::{Call, Entry, Id, Reason, Speaker, Status};
use subcontract_testkit::{Price, Request, Usage, Value};

use crate::history::{History, Life};
use crate::model::FOLDERS;
use crate::user::User;
use crate::world::World;

pub fn check(world: &World, user: &User, history: &History) {
    let violations = world.server.take_violations();
    assert!(violations.is_empty(), "the strict model refused requests: {violations:?}");
    for life in history.lives() {
        it_is_at_rest(life);
        each_request_was_journaled_and_none_repeats_an_answer(life);
        its_history_only_grows(life);
        its_usage_is_the_sum_and_covers_the_bill(history, life);
        its_authority_only_narrows(world, history, life);
    }
    no_budget_was_exceeded(user, history);
    mail_arrives_once_and_in_order(user, history);
    the_users_mail_comes_before_the_next_step(user, history);
}

fn it_is_at_rest(Life { agent, account, unread, .. }: &Life) {
    let (id, status) = (agent.id, agent.status);
    assert!(status.is_at_rest(), "{id} is still {status}");
    assert!(
        status != Status::Failed || agent.reason == Some(Reason::Provider),
        "{id} failed by itself: {:?}",
        agent.standing.error
    );
    assert!((account.in_flight, account.reserved_tokens) == (0, 0), "{id} still holds a reservation");
    assert!(status != Status::Completed || unread.is_empty(), "{id} completed with mail unread");
}

fn each_request_was_journaled_and_none_repeats_an_answer(life: &Life) {
    let (id, mut step, mut allowed) = (life.agent.id, life.shared_steps, BTreeMap::<usize, usize>::new());
    let mut told = Vec::new();
    for entry in life.entries() {
        match entry {
            Entry::Requested { .. } => *allowed.entry(step).or_default() += 1,
            Entry::Told { by: Speaker::User | Speaker::Agent(_), text } => told.push(text),
            Entry::Replied { reply, .. } => {
                let is_answered = |request: &&Request| reply.text == format!("reply {}", request.number);
                let request = life.requests.iter().find(is_answered).expect("a reply to another's request");
                assert!(request.step == step, "step {step} of {id} answers {request:?}");
                let heard = request.user_texts.iter().filter(|text| told.contains(text));
                let heard = Vec::from_iter(heard.filter(|text| letter_in(text).is_some()));
                told.retain(|text| letter_in(text).is_some());
                assert!(heard == told, "the model of {id} heard {heard:?}, not {told:?}");
                step += 1;
            }
            _ => {}
        }
    }
    for request in &life.requests {
        let left = allowed.entry(request.step).or_default();
        assert!(*left > 0, "{id} sent {request:?} more often than its journal says");
        *left -= 1;
    }
}

fn its_history_only_grows(life: &Life) {
    // A request that was abandoned may reach the model after a later one.
    let mut requests = Vec::from_iter(&life.requests);
    requests.sort_by_key(|request| (request.step, request.user_texts.len()));
    for pair in requests.windows(2) {
        assert!(
            pair[1].extends(pair[0]),
            "in {}, {:?} does not extend {:?}",
            life.agent.id,
            pair[1],
            pair[0]
        );
    }
}

fn its_usage_is_the_sum_and_covers_the_bill(history: &History, Life { agent, account, .. }: &Life) {
    let (id, below) = (agent.id, || history.subtree(agent.id));
    let charges = Vec::from_iter(below().flat_map(Life::entries).filter_map(|entry| entry.settlement()?));
    let tokens: u64 = charges.iter().map(|usage| usage.tokens()).sum();
    let cost: u64 = charges.iter().map(|usage| usage.cost.unwrap_or_default().0).sum();
    let shown = (account.requests, account.spent.tokens(), account.spent.cost.unwrap_or_default().0);
    assert!(shown == (charges.len() as u64, tokens, cost), "the usage of {id} is not the sum: {shown:?}");
    let billed: Usage = below().flat_map(|life| &life.requests).map(|request| request.billed).sum();
    let is_right =
        if account.spent.estimated { billed.tokens() <= tokens } else { billed.tokens() == tokens };
    assert!(is_right, "{id} shows {tokens} tokens, and was billed for {}", billed.tokens());
}

fn no_budget_was_exceeded(user: &User, history: &History) {
    for (root, budgets) in &user.budgets {
        let ends = budgets.iter().skip(1).map(|(seen, _)| *seen).chain([usize::MAX]);
        for ((_, limits), end) in budgets.iter().zip(ends) {
            let requests = history.subtree(*root).flat_map(|life| &life.requests);
            let bills = requests.filter(|request| request.number < end).map(|request| request.billed);
            let bills = Vec::from_iter(bills.filter(|billed| billed.tokens() > 0));
            let billed: Usage = bills.iter().copied().sum();
            let holds = Some(billed.tokens()) <= limits.max_tokens
                && Some(billed.usd(Price::DEFAULT)) <= limits.max_cost.map(|cost| cost.usd())
                && Some(bills.len() as u64) <= limits.max_requests;
            assert!(holds, "{root} was billed {billed:?} in {} requests, under {limits:?}", bills.len());
        }
    }
}

fn its_authority_only_narrows(world: &World, history: &History, life: &Life) {
    let (id, own) = (life.agent.id, &life.contract.authority);
    let origin = |life: &&Life| life.agent.parent.or(life.agent.forked_from).map(|id| &history.0[&id]);
    let narrowings = world.script.narrowings.lock().unwrap();
    for above in std::iter::successors(Some(life), origin) {
        let ceiling = &above.contract.authority;
        let is_within = own.tools.is_subset(&ceiling.tools)
            && own.read_only >= ceiling.read_only
            && own.in_place <= ceiling.in_place
            && !own.network;
        assert!(is_within, "{id} has more authority than {}", above.agent.id);
        let narrowing = narrowings[above.jobs().next().unwrap()];
        let is_closed =
            |folder: &&str| narrowing.cannot_write || narrowing.folder.is_some_and(|open| open != *folder);
        for folder in FOLDERS.into_iter().filter(is_closed) {
            let has_written = life.jobs().any(|job| world.caller.project().join(folder).join(job).exists());
            assert!(!has_written, "{id} wrote in {folder}, which {} may not", above.agent.id);
        }
    }
}

fn letter_in(text: &str) -> Option<&str> {
    text.lines().find(|line| line.starts_with("letter "))
}

/// What the agent was told that it has sent, and to whom.
fn sent_by(life: &Life) -> Vec<(Id, String)> {
    let (mut sent, mut calls): (_, &[Call]) = Default::default();
    for entry in life.entries() {
        match entry {
            Entry::Replied { reply, .. } => calls = &reply.calls,
            Entry::CallFinished { call, result } if calls[*call].name == "send" && !result.failed => {
                let arguments: Value = calls[*call].arguments.as_ref().unwrap().parse().unwrap();
                let ids = result.text.lines().find_map(|line| line.strip_prefix("Sent to ")).unwrap();
                let text = arguments["text"].as_str().unwrap();
                let recipients = ids.trim_end_matches('.').split(", ").map(|id| id.parse().unwrap());
                Vec::extend(&mut sent, recipients.map(|id| (id, text.to_owned())));
            }
            _ => {}
        }
    }
    sent
}

fn mail_arrives_once_and_in_order(user: &User, history: &History) {
    let from_user = user.letters.iter().map(|sent| (sent.to, sent.text.clone())).collect();
    let from_agents = history.lives().map(|life| (Speaker::Agent(life.agent.id), sent_by(life)));
    for (sender, sent) in from_agents.chain([(Speaker::User, from_user)]) {
        for life in history.lives() {
            let id = life.agent.id;
            let told = life.entries().filter_map(|entry| match entry {
                Entry::Told { by, text } => Some((by, text)),
                _ => None,
            });
            let all = told.chain(life.unread.iter().map(|letter| (&letter.by, &letter.text)));
            let got =
                Vec::from_iter(all.filter(|(by, _)| **by == sender).filter_map(|(_, text)| letter_in(text)));
            let mut due = Vec::from_iter(sent.iter().filter(|(to, _)| *to == id).map(|(_, text)| &**text));
            // For each question, one of its parent's letters may have become the answer.
            let mut answers = if life.agent.parent.map(Speaker::Agent) == Some(sender.clone()) {
                questions(life)
            } else {
                0
            };
            due.retain(|text| {
                got.contains(text) || answers.checked_sub(1).map(|left| answers = left).is_none()
            });
            assert!(got == due, "{sender:?} sent {due:?} to {id}, which got {got:?}");
        }
    }
}

fn questions(life: &Life) -> usize {
    let asks = |entry: &Entry| match entry {
        Entry::Replied { reply, .. } => reply.calls.iter().filter(|call| call.name == "ask").count(),
        _ => 0,
    };
    life.entries().map(asks).sum()
}

fn the_users_mail_comes_before_the_next_step(user: &User, history: &History) {
    for sent in &user.letters {
        let records = history.0[&sent.to].records.iter();
        let mut before = records
            .take_while(|record| !matches!(&record.entry, Entry::Told { text, .. } if *text == sent.text));
        let is_late = before
            .any(|record| record.position >= sent.length && matches!(record.entry, Entry::Requested { .. }));
        assert!(!is_late, "{} took a step without {}", sent.to, sent.text);
    }
}
