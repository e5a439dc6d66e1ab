//! Calls of MCP and custom tools. What they do can be neither confined nor undone.

use std::sync::Arc;

use serde_json::{Map, Value};
use subcontract_config::{Mcp, Settings};
use subcontract_core::{Approvals, Intent, OpenCall, OutsideTool, Result, ToolResult, text};
use subcontract_store::Answer;

use super::Driver;
use super::calls::broken_arguments;
use super::shell::PAUSE_GRACE;
use crate::runtime::blocking;

const UNKNOWN: &str =
    "its outcome is unknown. It was not made again: check what it did before you repeat it.";

impl Driver {
    pub(super) async fn call_outside(
        &mut self,
        number: usize,
        tool: &OutsideTool,
        open: OpenCall,
    ) -> Result<()> {
        let Some(mut result) = self.outside_result(number, tool, open).await? else { return Ok(()) };
        result.text = text::clip(&result.text, self.output_limit(1)).into_owned();
        self.finish_call(number, result);
        // Until this is stored, a crash would make a known outcome unknown.
        self.commit().await
    }

    /// `None` on a halt that came before the call was sent.
    async fn outside_result(
        &mut self,
        number: usize,
        tool: &OutsideTool,
        open: OpenCall,
    ) -> Result<Option<ToolResult>> {
        let name = &tool.name;
        if open.intent.is_some() {
            return Ok(Some(ToolResult::failed(format!(
                "This call was interrupted by a crash, and {UNKNOWN}"
            ))));
        }
        if !tool.read_only && !self.phase_may_write() {
            return Ok(Some(ToolResult::denied(format!(
                "`{name}` is not allowed in a phase that may not write."
            ))));
        }
        let arguments = open.call.arguments.as_deref().ok_or_else(broken_arguments);
        let arguments: Map<String, Value> = match arguments.and_then(subcontract_tools::arguments) {
            Ok(arguments) => arguments,
            Err(result) => return Ok(Some(result)),
        };
        let not_sent = |error| Ok(Some(ToolResult::failed(format!("The call was not sent: {error}"))));
        let mcp = match self.present_servers(tool).await {
            Ok(mcp) => mcp,
            Err(error) => return not_sent(error),
        };
        let toolbox = Arc::clone(&self.runtime.toolbox);
        if toolbox.needs_approval(&mcp, tool) {
            // These are the arguments as they will be sent: the model's own text could hold a key twice.
            let question = format!("Call {name}, outside the sandbox: {}", Value::from(arguments.clone()));
            match self.approval(&self.call_id(&open.call), name, question).await? {
                None => return Ok(None),
                Some(Answer::Approved) => {}
                Some(_) => return Ok(Some(self.unapproved(tool))),
            }
        }
        let ready = tokio::select! {
            ready = toolbox.ready(&mcp, &self.contract.project, tool) => ready,
            () = self.control.halted() => return Ok(None),
        };
        let ready = match ready {
            Ok(ready) => ready,
            Err(error) => return not_sent(error),
        };
        let time_left = self.time_left().await?.unwrap_or(std::time::Duration::MAX);
        if !self.start_call(number, Intent::Outside).await? {
            return Ok(None);
        }
        let cut_off = |cause| ToolResult::failed(format!("This call was cut off by {cause}, and {UNKNOWN}"));
        Ok(Some(tokio::select! {
            result = tokio::time::timeout(time_left, ready.call(self.agent.id, tool, arguments)) => {
                result.unwrap_or_else(|_| cut_off("the time limit"))
            }
            () = self.control.halted_with_grace(PAUSE_GRACE) => cut_off("a pause or a cancel"),
        }))
    }

    /// Read for each call, so that a permission or a trust that is taken back counts at once.
    async fn present_servers(&self, tool: &OutsideTool) -> Result<Mcp> {
        if tool.server.is_none() {
            return Ok(Mcp::default());
        }
        let (environment, contract) = (Arc::clone(&self.runtime.environment), Arc::clone(&self.contract));
        Ok(blocking(move || Settings::load(&environment, &contract.project)).await??.mcp)
    }

    fn unapproved(&self, tool: &OutsideTool) -> ToolResult {
        let could_be_allowed = tool.server.is_some() && self.contract.authority.approvals == Approvals::Deny;
        let remedy =
            if could_be_allowed { " (`allow` under [mcp] in the configuration allows it)" } else { "" };
        ToolResult::denied(format!("Approval to call `{}` was denied{remedy}.", tool.name))
    }
}
