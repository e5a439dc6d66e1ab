//! An embedder's own tools.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use subcontract_core::{Error, Id, Offer, OutsideTool, Result, ToolDefinition, ToolResult};

use crate::schema;

const MAX_NAME_BYTES: usize = 56;

/// A tool that runs in the embedding program, outside the sandbox. Terms, roles and the model call it
/// `custom__NAME`. Hand it to [`Runtime::with_tools`](crate::Runtime::with_tools).
pub struct CustomTool {
    pub(crate) offer: Offer,
    pub(crate) needs_approval: bool,
    schema: Value,
    run: Box<dyn Fn(CustomCall) -> BoxFuture<'static, ToolResult> + Send + Sync>,
}

/// One call of a [`CustomTool`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CustomCall {
    /// The agent that makes it.
    pub agent: Id,
    /// They meet the tool's schema.
    pub arguments: Value,
}

impl CustomTool {
    /// `schema` is the JSON Schema of its arguments. `run` is called at most once for each call that
    /// the model makes, even across a crash, and its future is dropped if the agent is cancelled.
    pub fn new<F: Future<Output = ToolResult> + Send + 'static>(
        name: &str,
        description: &str,
        schema: Value,
        run: impl Fn(CustomCall) -> F + Send + Sync + 'static,
    ) -> Result<Self> {
        let full_name = OutsideTool::full_name(None, name);
        let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
        if !is_plain || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            return Err(Error::usage(format!("`{name}` is not a valid tool name"))
                .hint(format!("use up to {MAX_NAME_BYTES} ASCII letters, digits, `-` and `_`")));
        }
        schema::check(&schema)?;
        let definition = ToolDefinition {
            name: full_name.clone(),
            description: description.into(),
            parameters: schema::parameters(&schema),
        };
        let tool = OutsideTool { name: full_name, server: None, own_name: name.into(), read_only: false };
        let run = Box::new(move |call| run(call).boxed());
        Ok(Self { offer: Offer { tool, definition }, needs_approval: false, schema, run })
    }

    /// Says that it changes nothing, so that read-only agents may have it.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.offer.tool.read_only = true;
        self
    }

    /// Makes each call wait in the inbox until it is approved.
    #[must_use]
    pub fn with_approval(self) -> Self {
        Self { needs_approval: true, ..self }
    }

    pub(crate) async fn call(&self, agent: Id, arguments: Value) -> ToolResult {
        let arguments = match schema::output(&self.schema, arguments) {
            Ok(arguments) => arguments,
            Err(problems) => return ToolResult::failed(problems.replacen("the result", "the call", 1)),
        };
        let run = AssertUnwindSafe(async { (self.run)(CustomCall { agent, arguments }).await });
        let broke = |_| ToolResult::failed("The tool broke down, and the outcome of this call is unknown.");
        run.catch_unwind().await.unwrap_or_else(broke)
    }
}
