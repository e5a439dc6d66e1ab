//! A child's result, as its parent is told it.

use subcontract_core::budget::Account;
use subcontract_core::{Status, ToolResult, text};
use subcontract_store::Agent;

/// `budget` is the parent's accounts. The report is cut to `bytes`, from `offset` on.
pub fn for_parent(
    child: &Agent,
    account: &Account,
    budget: &[Account],
    offset: usize,
    bytes: usize,
) -> ToolResult {
    let standing = &child.standing;
    let body = match (&standing.output, child.status.is_at_rest()) {
        (_, false) => "It is still at work: `wait` gives its report.".to_owned(),
        (Some(output), true) => output.to_string(),
        (None, true) => standing.report.clone().unwrap_or_else(|| "It gave no report.".into()),
    };
    let name = child.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let reason = child.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    let mut footer = vec![format!("agent {}{name}: {}{reason}", child.id, child.status)];
    if child.status.is_at_rest() {
        footer.extend(standing.error.as_ref().map(|error| format!("error: {}", text::clip(error, 600))));
        footer.extend((child.status != Status::Completed).then(|| "the result is partial".into()));
    }
    let spent = Some(account.spent).filter(|spent| !spent.unreported);
    footer.push(format!(
        "{} steps, {} tool calls, {:.1}s, {} tokens, cost {}",
        child.steps,
        child.tool_calls,
        account.elapsed.as_secs_f64(),
        spent.map_or("unknown".into(), |spent| spent.tokens().to_string()),
        spent.and_then(|spent| spent.cost).map_or("unknown".into(), |cost| cost.to_string()),
    ));
    let changes = text::list(&standing.work.changes, 20);
    footer.push(match standing.work.is_pending() {
        _ if changes.is_empty() => "no changed files".into(),
        true => format!("changed files, not yours until you `integrate`: {changes}"),
        false => format!("changed files: {changes}"),
    });
    footer.extend(
        standing.warnings.iter().take(3).map(|warning| format!("warning: {}", text::head(warning, 200))),
    );
    let left = [
        budget.iter().filter_map(Account::cost_left).min().map(|cost| cost.to_string()),
        budget.iter().filter_map(Account::tokens_left).min().map(|tokens| format!("{tokens} tokens")),
        budget.iter().filter_map(Account::requests_left).min().map(|requests| format!("{requests} requests")),
    ];
    footer.push(format!("budget left: {}", Vec::from_iter(left.into_iter().flatten()).join(", ")));
    let text =
        format!("{}\n\n[{}]", text::page(&body, offset, bytes, "`wait` for this agent"), footer.join("; "));
    ToolResult { failed: matches!(child.status, Status::Failed | Status::Cancelled), ..ToolResult::ok(text) }
}
