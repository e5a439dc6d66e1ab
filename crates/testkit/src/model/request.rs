//! A request, in a form that is the same for every API.

use std::fmt;
use std::time::Instant;

use bytes::Bytes;
use hyper::HeaderMap;
use serde_json::Value;

use super::usage::tokens;
use super::{Answer, Api, Usage, digest};

const MAX_IMAGE_TOKENS: u64 = 1600;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
    /// Only Anthropic's format has this flag: in the others it is always false.
    pub failed: bool,
    pub images: Vec<Image>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Reasoning {
    pub thought: String,
    pub signature: String,
}

/// One piece of a prompt. Providers read a prompt as a flat list of these.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Block {
    Tool { name: String, definition: String },
    System(String),
    User(String),
    Image(Image),
    Result(ToolResult),
    Reasoning(Reasoning),
    Said(String),
    Call(Call),
}

impl Block {
    pub fn is_assistant(&self) -> bool {
        matches!(self, Self::Reasoning(_) | Self::Said(_) | Self::Call(_))
    }

    pub fn tokens(&self) -> u64 {
        let of_image = |image: &Image| tokens(image.base64.len()).min(MAX_IMAGE_TOKENS);
        match self {
            Self::Tool { definition: text, .. }
            | Self::System(text)
            | Self::User(text)
            | Self::Said(text)
            | Self::Reasoning(Reasoning { thought: text, .. }) => tokens(text.len()),
            Self::Image(image) => of_image(image),
            Self::Result(result) => {
                tokens(result.text.len()) + result.images.iter().map(of_image).sum::<u64>()
            }
            Self::Call(call) => tokens(call.name.len() + call.arguments.len()),
        }
    }
}

/// What a wire format reads from a body.
#[derive(Clone, Debug, Default)]
pub(super) struct Prompt {
    pub blocks: Vec<Block>,
    /// For each cache mark, how many blocks it covers.
    pub marks: Vec<usize>,
    pub max_output: Option<u64>,
    /// The ways in which the body breaks its format's rules.
    pub faults: Vec<String>,
}

impl Prompt {
    pub fn require(&mut self, holds: bool, fault: &str) {
        if !holds {
            self.faults.push(fault.to_owned());
        }
    }
}

/// What is kept of a request. The rest is read from it on demand, which keeps long runs small.
#[derive(Clone)]
pub(super) struct Record {
    pub api: Api,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub arrived: Instant,
    pub attempt: usize,
    pub billed: Usage,
}

#[derive(Clone)]
pub struct Request {
    pub api: Api,
    pub model: String,
    pub system: String,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    /// All that the user said before the first assistant turn.
    pub prompt: String,
    pub user_texts: Vec<String>,
    /// The last user text or tool result.
    pub last_text: String,
    /// Every call in the history.
    pub calls: Vec<Call>,
    /// Every tool result in the history.
    pub results: Vec<ToolResult>,
    /// Every image, in a result or not.
    pub images: Vec<Image>,
    /// How many assistant turns the history has.
    pub step: usize,
    pub input_tokens: u64,
    pub max_output: Option<u64>,
    pub cache_key: Option<String>,
    /// How many requests came before this one.
    pub number: usize,
    /// How often the same conversation was sent before.
    pub attempt: usize,
    pub arrived: Instant,
    /// Zero until the script has answered.
    pub billed: Usage,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub json: Value,
    pub(super) content: Prompt,
}

impl Request {
    pub(super) fn read(number: usize, record: Record) -> Self {
        let Record { api, headers, body, arrived, attempt, billed } = record;
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        let mut content = Prompt::default();
        content.require(json.is_object(), "the body is not a JSON object");
        content.require(json["model"].is_string(), "`model` is required");
        content.require(json["stream"] == true, "the scripted model only streams: `stream` must be true");
        api.wire().read(&json, &headers, &mut content);
        let mut request = Self {
            api,
            model: json["model"].as_str().unwrap_or_default().to_owned(),
            system: String::new(),
            tools: Vec::new(),
            prompt: String::new(),
            user_texts: Vec::new(),
            last_text: String::new(),
            calls: Vec::new(),
            results: Vec::new(),
            images: Vec::new(),
            step: 0,
            input_tokens: content.blocks.iter().map(Block::tokens).sum(),
            max_output: content.max_output,
            cache_key: json["prompt_cache_key"].as_str().map(str::to_owned),
            number,
            attempt,
            arrived,
            billed,
            headers,
            body,
            json,
            content: Prompt::default(),
        };
        for turn in turns(&content.blocks) {
            request.step += usize::from(turn[0].is_assistant());
            turn.iter().for_each(|block| request.show(block));
        }
        Self { content, ..request }
    }

    fn show(&mut self, block: &Block) {
        match block {
            Block::Tool { name, .. } => self.tools.push(name.clone()),
            Block::System(text) => add_paragraph(&mut self.system, text),
            Block::User(text) => {
                if self.step == 0 {
                    add_paragraph(&mut self.prompt, text);
                }
                self.user_texts.push(text.clone());
                self.last_text.clone_from(text);
            }
            Block::Image(image) => self.images.push(image.clone()),
            Block::Result(result) => {
                self.images.extend_from_slice(&result.images);
                self.results.push(result.clone());
                self.last_text.clone_from(&result.text);
            }
            Block::Call(call) => self.calls.push(call.clone()),
            Block::Reasoning(_) | Block::Said(_) => {}
        }
    }

    /// The answer for this step. Past the end of the list, its last.
    pub fn by_step(&self, answers: impl IntoIterator<Item = Answer>) -> Answer {
        answers.into_iter().take(self.step + 1).last().unwrap_or_default()
    }

    /// The results of the last assistant turn's calls.
    pub fn last_results(&self) -> &[ToolResult] {
        let since = self.content.blocks.iter().rev().take_while(|block| !block.is_assistant());
        &self.results[self.results.len() - since.filter(|block| matches!(block, Block::Result(_))).count()..]
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }

    /// Whether the system prompt, a user text or a tool result holds these words.
    pub fn mentions(&self, words: &str) -> bool {
        let results = self.results.iter().map(|result| &result.text);
        self.user_texts.iter().chain(results).chain([&self.system]).any(|text| text.contains(words))
    }

    /// Whether it begins with all of `earlier`: tools, system prompt and history. Cache marks may move.
    pub fn extends(&self, earlier: &Self) -> bool {
        self.content.blocks.starts_with(&earlier.content.blocks)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The API key, from the header that this API uses.
    pub fn key(&self) -> Option<&str> {
        match self.api {
            Api::Anthropic => self.header("x-api-key"),
            Api::Responses | Api::Chat => self.header("authorization")?.strip_prefix("Bearer "),
        }
    }

    pub(super) fn conversation(&self) -> u64 {
        digest((self.api, &self.model, &self.content.blocks))
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { number, step, prompt, last_text, .. } = self;
        write!(
            formatter,
            "request {number} (step {step}, prompt {:?}",
            prompt.chars().take(200).collect::<String>()
        )?;
        write!(formatter, ", last text {:?})", last_text.chars().take(200).collect::<String>())
    }
}

/// Runs of the assistant's blocks, and of everyone else's.
pub(super) fn turns(blocks: &[Block]) -> impl Iterator<Item = &[Block]> {
    blocks.chunk_by(|left, right| left.is_assistant() == right.is_assistant())
}

fn add_paragraph(text: &mut String, paragraph: &str) {
    if !text.is_empty() {
        text.push_str("\n\n");
    }
    text.push_str(paragraph);
}
