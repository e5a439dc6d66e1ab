//! What every provider demands of a history, whatever the wire format.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::reply::Reply;
use super::request::{Block, Reasoning, turns};
use super::{Request, digest};

const MAX_TOOL_NAME: usize = 64;

/// Checks all but reasoning state.
pub(super) fn check_form(request: &Request) -> Result<(), String> {
    if let Some(fault) = request.content.faults.first() {
        return Err(fault.clone());
    }
    if request.user_texts.is_empty() && request.images.is_empty() {
        return Err("there is no user message".to_owned());
    }
    let mut names = HashSet::new();
    for name in &request.tools {
        if !is_tool_name(name) || !names.insert(name) {
            return Err(format!("the tool name {name:?} is invalid or repeated"));
        }
    }
    check_calls(&request.content.blocks)
}

pub(super) fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn is_tool_name(text: &str) -> bool {
    is_identifier(text) && text.len() <= MAX_TOOL_NAME
}

fn check_calls(blocks: &[Block]) -> Result<(), String> {
    let (mut seen, mut open) = (HashSet::new(), Vec::new());
    let mut is_answering = false;
    for block in blocks {
        if !open.is_empty() && !matches!(block, Block::Result(_)) && (is_answering || !block.is_assistant()) {
            break;
        }
        is_answering = !block.is_assistant();
        match block {
            Block::Call(call) => {
                if call.id.is_empty() || !seen.insert(&call.id) {
                    return Err(format!("the call id {:?} is empty or repeated", call.id));
                }
                if !is_tool_name(&call.name) {
                    return Err(format!("call {} has the invalid name {:?}", call.id, call.name));
                }
                if serde_json::from_str::<Map<String, Value>>(&call.arguments).is_err() {
                    return Err(format!("the arguments of call {} are not a JSON object", call.id));
                }
                open.push(&call.id);
            }
            Block::Result(result) => match open.iter().position(|id| **id == result.call_id) {
                Some(position) => drop(open.remove(position)),
                None => return Err(format!("the result for {:?} has no open call", result.call_id)),
            },
            _ => {}
        }
    }
    open.first().map_or(Ok(()), |id| Err(format!("call {id} has no result directly after it")))
}

/// The digest of all that comes before a turn. Reasoning state is checked by itself, and left out.
#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub(super) struct Prefix(u64);

impl Prefix {
    pub fn of(blocks: &[Block]) -> Self {
        Self::default().and(blocks)
    }

    fn and(self, blocks: &[Block]) -> Self {
        let visible = blocks.iter().filter(|block| !matches!(block, Block::Reasoning(_)));
        visible.fold(self, |prefix, block| Self(digest((prefix, block))))
    }

    /// Binds a thought to this prefix.
    pub fn sign(self, thought: String) -> Reasoning {
        Reasoning { signature: format!("{:016x}{:016x}", self.0, digest((self, &thought))), thought }
    }

    fn verify(self, reasoning: &Reasoning) -> Result<(), &'static str> {
        let signer =
            reasoning.signature.get(..16).and_then(|hex| u64::from_str_radix(hex, 16).ok()).map(Self);
        match signer.filter(|signer| signer.sign(reasoning.thought.clone()) == *reasoning) {
            None => Err("was changed: its signature is invalid"),
            Some(signer) if signer != self => {
                Err("is bound to a different conversation: the prefix was changed")
            }
            Some(_) => Ok(()),
        }
    }
}

/// An assistant turn in a request.
pub(super) struct Turn {
    key: u64,
    has_reasoning: bool,
}

/// Checks the reasoning state that a request holds, and lists its assistant turns.
pub(super) fn check_reasoning(request: &Request) -> Result<Vec<Turn>, String> {
    let (mut prefix, mut found) = (Prefix::default(), Vec::new());
    for turn in turns(&request.content.blocks) {
        let (mut text, mut first_call, mut has_reasoning) = (String::new(), None, false);
        for (position, block) in turn.iter().enumerate() {
            match block {
                Block::Reasoning(reasoning) => {
                    let verdict =
                        if position == 0 { prefix.verify(reasoning) } else { Err("is out of order") };
                    verdict
                        .map_err(|fault| format!("the reasoning state of step {} {fault}", found.len()))?;
                    has_reasoning = true;
                }
                Block::Said(said) => text.push_str(said),
                Block::Call(call) => first_call = first_call.or(Some(&call.id)),
                _ => {}
            }
        }
        if turn[0].is_assistant() {
            found.push(Turn { key: turn_key(request, prefix, first_call.unwrap_or(&text)), has_reasoning });
        }
        prefix = prefix.and(turn);
    }
    Ok(found)
}

/// Under another prefix or model a turn has another key, so it may come without its reasoning state.
fn turn_key(request: &Request, prefix: Prefix, first_call_or_text: &str) -> u64 {
    digest((request.api, &request.model, prefix, first_call_or_text))
}

/// The turns that were issued with reasoning state, and must come back with it.
#[derive(Default)]
pub(super) struct Issued(HashSet<u64>);

impl Issued {
    pub fn add(&mut self, request: &Request, prefix: Prefix, reply: &Reply) {
        let identity = reply.calls.first().map_or(&reply.text, |call| &call.id);
        self.0.insert(turn_key(request, prefix, identity));
    }

    pub fn forget(&mut self, turns: &[Turn]) {
        for turn in turns {
            self.0.remove(&turn.key);
        }
    }

    pub fn check(&self, turns: &[Turn]) -> Result<(), String> {
        let dropped = turns.iter().position(|turn| !turn.has_reasoning && self.0.contains(&turn.key));
        dropped.map_or(Ok(()), |step| Err(format!("the reasoning state of step {step} was dropped")))
    }
}
