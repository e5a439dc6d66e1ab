//! What a provider does with a request, apart from HTTP: record it, judge it, answer it, bill it.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use super::answer::{Delivery, Ending, Problem, Stop};
use super::cache::{Access, Cache};
use super::reply::Reply;
use super::request::Record;
use super::rules::{self, Issued, Prefix, Turn};
use super::wire::Events;
use super::{Answer, Request, lock};

pub(super) type Script = Arc<dyn Fn(&Request) -> Answer + Send + Sync>;

pub(super) struct Provider {
    pub script: Mutex<Script>,
    pub books: Mutex<Books>,
}

#[derive(Default)]
pub(super) struct Books {
    pub records: Vec<Record>,
    pub violations: Vec<String>,
    pub in_flight: usize,
    pub peak_in_flight: usize,
    pub cache: Cache,
    attempts: HashMap<u64, usize>,
    issued: Issued,
}

/// All that is needed to respond.
pub(super) struct Plan {
    pub answer: Answer,
    pub events: Events,
    /// To be written once the response begins.
    pub cache: Option<Access>,
}

impl Provider {
    pub fn plan(&self, record: Record) -> Plan {
        let request = self.admit(record);
        let (answer, turns) = self.ask_script(&request).unwrap_or_else(|violation| {
            lock(&self.books).violations.push(format!("{violation}, in {request:?}"));
            (Answer::error(400, violation), Vec::new())
        });
        let mut plan = Plan { answer, events: Events::default(), cache: None };
        match &plan.answer.delivery {
            Delivery::Error(Problem::StaleReasoning) => lock(&self.books).issued.forget(&turns),
            Delivery::Stream(Ending::Error(_))
                if plan.answer.text.is_empty() && plan.answer.calls.is_empty() => {}
            Delivery::Stream(_) => self.generate(&request, &mut plan),
            Delivery::Error(_) | Delivery::Raw { .. } | Delivery::HangUp => {}
        }
        plan
    }

    fn admit(&self, mut record: Record) -> Request {
        let mut request = Request::read(0, record.clone());
        let conversation = request.conversation();
        let mut books = lock(&self.books);
        record.attempt = *books.attempts.entry(conversation).and_modify(|attempt| *attempt += 1).or_default();
        (request.number, request.attempt) = (books.records.len(), record.attempt);
        books.records.push(record);
        request
    }

    fn ask_script(&self, request: &Request) -> Result<(Answer, Vec<Turn>), String> {
        rules::check_form(request)?;
        let turns = rules::check_reasoning(request)?;
        lock(&self.books).issued.check(&turns)?;
        let script = lock(&self.script).clone();
        let answer = catch_unwind(AssertUnwindSafe(|| script(request))).map_err(|panic| {
            let message =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            format!("the script panicked: {}", message.unwrap_or("no message"))
        })?;
        Ok((answer.for_attempt(request.attempt), turns))
    }

    /// Bills before anything is sent, so that a request that is abandoned counts in full.
    fn generate(&self, request: &Request, plan: &mut Plan) {
        let (access, prefix) = (Access::of(request), Prefix::of(&request.content.blocks));
        let input = lock(&self.books).cache.read(&access);
        let reply = Reply::new(&plan.answer, request, prefix, input);
        request.api.wire().write(request, &reply, &mut plan.events);
        plan.cache = Some(access);
        let mut books = lock(&self.books);
        books.records[request.number].billed = reply.usage;
        if reply.reasoning.is_some() && reply.stop == Stop::End && !reply.says_nothing() {
            books.issued.add(request, prefix, &reply);
        }
    }
}

/// Counts a request as in flight for as long as it lives.
pub(super) struct InFlight(Arc<Provider>);

impl InFlight {
    pub fn begin(provider: &Arc<Provider>) -> Self {
        let mut books = lock(&provider.books);
        books.in_flight += 1;
        books.peak_in_flight = books.peak_in_flight.max(books.in_flight);
        Self(provider.clone())
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        lock(&self.0.books).in_flight -= 1;
    }
}
