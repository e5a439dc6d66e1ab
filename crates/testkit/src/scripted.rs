//! The scripted model as tests use it: whatever goes wrong fails the test.

use std::ops::Deref;

use crate::{Answer, Gate, Request, Server, TIMEOUT};

/// A [`Server`] that fails its test, when it is dropped, if any request broke a provider's rules.
pub struct ScriptedModel(Server);

impl ScriptedModel {
    pub fn new(script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Self(Server::start(script).expect("the scripted model could not start"))
    }

    /// Answers every conversation by its step. The last answer repeats.
    pub fn steps(answers: impl IntoIterator<Item = Answer>) -> Self {
        let answers = Vec::from_iter(answers);
        Self::new(move |request| request.by_step(answers.iter().cloned()))
    }

    /// Answers in the order in which requests arrive. The last answer repeats.
    pub fn in_order(answers: impl IntoIterator<Item = Answer>) -> Self {
        let answers = Vec::from_iter(answers);
        Self::new(move |request| answers[request.number.min(answers.len() - 1)].clone())
    }

    /// Counts from 0.
    #[track_caller]
    pub fn request(&self, number: usize) -> Request {
        let Some(request) = self.find_request(number) else {
            panic!("there is no request {number}; the model got {:#?}", self.requests());
        };
        request
    }

    #[track_caller]
    pub fn last_request(&self) -> Request {
        self.request(self.request_count().saturating_sub(1))
    }

    /// The requests of the agents whose first prompt holds these words.
    pub fn requests_for(&self, words: &str) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.prompt.contains(words)).collect()
    }
}

impl Deref for ScriptedModel {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.0
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        let violations = self.take_violations();
        if !violations.is_empty() {
            crate::fail_unless_failing(&format!(
                "the scripted model refused requests:\n{}",
                violations.join("\n")
            ));
        }
    }
}

impl Gate {
    /// Blocks until `count` requests have arrived in all.
    #[track_caller]
    pub fn wait_for(&self, count: usize) {
        if let Err(error) = self.try_wait_for(count, TIMEOUT) {
            panic!("{error}");
        }
    }
}
