use std::fmt::Display;

use subcontract_core::{Kind, Money, Result, text};
use subcontract_runtime::{Details, LimitsSummary, Summary, UsageSummary};

use crate::app::App;
use crate::output::Exit;
use crate::render::{self, count, number};
use crate::screen;

const MAX_CHILDREN: usize = 100;
const LABEL_WIDTH: usize = 12;

/// Show the status, contract, usage, children and changes of an agent or a run
#[derive(clap::Args)]
pub struct Show {
    #[arg(required_unless_present = "key", conflicts_with = "key")]
    id: Option<String>,
    /// Find it by the key that it was started with
    #[arg(long)]
    key: Option<String>,
}

impl Show {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let id = match &self.key {
            Some(key) => app.runtime.id_of_key(&app.caller, key).await?,
            None => app.runtime.id(&app.caller, &self.id.unwrap_or_default()).await?,
        };
        let details = app.runtime.details(id).await?;
        let shown =
            if app.json { &[] } else { &details.children[..details.children.len().min(MAX_CHILDREN)] };
        let children = app.runtime.summaries(shown.to_vec()).await?;
        app.print(&details, |details| describe(details, &children))
    }
}

/// Labelled lines. One with no value is left out.
#[derive(Default)]
struct Sheet(String);

impl Sheet {
    fn field(&mut self, label: &str, value: impl Display) {
        self.verbatim(
            label,
            &screen::wrap(&value.to_string(), screen::room(std::io::stdout(), LABEL_WIDTH), 0),
        );
    }

    /// For what may be copied, such as a path or a command.
    fn verbatim(&mut self, label: &str, value: &str) {
        if !value.is_empty() {
            let value = value.trim_end().replace('\n', &format!("\n{:LABEL_WIDTH$}", ""));
            self.0 += &format!("{label:<LABEL_WIDTH$}{value}\n");
        }
    }

    fn list(&mut self, label: &str, values: impl IntoIterator<Item: Display>) {
        self.field(label, text::list(&Vec::from_iter(values), 50));
    }
}

fn describe(details: &Details, children: &[Summary]) -> String {
    let (summary, mut sheet) = (&details.summary, Sheet::default());
    sheet.field(summary.kind.name(), summary.id);
    sheet.field("task", &summary.title);
    sheet.field("status", render::status(summary));
    sheet.list("error", &summary.error);
    sheet.list("waiting on", summary.waiting_on);
    sheet.verbatim("to watch", details.attach.as_deref().unwrap_or_default());
    sheet.field("started", &summary.created_at);
    sheet.verbatim("project", &details.project.to_string_lossy());
    sheet.list("session", &summary.session);
    sheet.list("key", &summary.key);
    sheet.list("owner", &summary.owner);
    sheet.list("parent", summary.parent);
    sheet.list("siblings", &details.siblings);
    sheet.list("forked from", summary.forked_from);
    if let Some(context) = &details.context {
        sheet.field("progress", context.status);
        sheet.field("host key", &context.host_key);
        sheet.list("child", &context.child);
        return format!("{}\n{}\n\n{}", sheet.0, context.contract, render::result(summary))
            .trim_end()
            .to_owned();
    }
    describe_contract(&mut sheet, details);
    if summary.kind == Kind::Agent {
        let (steps, calls) = (count(summary.steps, "step"), count(details.tool_calls, "tool call"));
        sheet.field("work", format!("{steps}, {calls}, {}", count(details.messages, "message")));
    }
    sheet.field("time", render::seconds(details.seconds));
    sheet.field("usage", usage(&summary.usage));
    if details.assignments.len() > 1 {
        let own =
            render::lines(&details.assignments, |own| format!("{}: {}", own.assignment, usage(&own.usage)));
        sheet.field("assignments", own);
    }
    sheet.field("phases", phases(details));
    if !children.is_empty() {
        sheet.field("children", super::list::table(children, LABEL_WIDTH));
        let more = details.children.len() - children.len();
        sheet.list(
            "",
            (more > 0).then(|| format!("and {more} more: `subcontract list --parent {}`", summary.id)),
        );
    }
    sheet.list("base", &summary.base);
    sheet.list(if summary.integrated { "integrated" } else { "changes" }, &summary.changes);
    sheet.list("apart", &summary.apart);
    sheet.list("kept", &summary.kept);
    sheet.verbatim("kept in", &details.kept_folder.clone().unwrap_or_default().to_string_lossy());
    sheet.field("failures", render::failures(&summary.failures).join("\n"));
    sheet.field("warnings", summary.warnings.join("\n"));
    // The summary has them only once the run is at rest.
    let logs = details.progress.as_ref().map_or(&summary.logs, |progress| &progress.logs);
    sheet.field("log", logs.join("\n"));
    format!("{}\n{}", sheet.0, render::result(summary)).trim_end().to_owned()
}

fn describe_contract(
    sheet: &mut Sheet,
    Details { summary, contract, limits, tags, context_keys, .. }: &Details,
) {
    sheet.field("role", &summary.role);
    sheet.field("model", &summary.model);
    sheet.list("effort", contract.effort);
    sheet.list("tools", &contract.tools);
    sheet.field("may change", if contract.read_only { "nothing".into() } else { contract.scope.to_string() });
    let flags =
        [("in place", contract.in_place), ("network", contract.network), ("no sandbox", contract.no_sandbox)];
    let paths = [("read", &contract.allow_read), ("write", &contract.allow_write)];
    let paths = paths
        .iter()
        .flat_map(|(verb, paths)| paths.iter().map(move |path| format!("{verb} {}", path.display())));
    sheet.list(
        "loosened",
        flags.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| name.to_string()).chain(paths),
    );
    sheet.verbatim("check", contract.check.as_deref().unwrap_or_default());
    sheet.list("lock", &contract.lock);
    sheet.list("council", &contract.council);
    sheet.list("tags", tags);
    sheet.list("context", context_keys);
    let LimitsSummary {
        max_steps,
        max_cost,
        max_tokens,
        max_requests,
        max_seconds,
        max_agents,
        max_depth,
        ..
    } = *limits;
    let limits = [
        max_steps.map(|steps| count(steps, "step")),
        max_cost.map(|usd| Money::from_usd(usd).to_string()),
        max_tokens.map(|tokens| count(tokens, "token")),
        max_requests.map(|requests| count(requests, "request")),
        max_seconds.map(render::seconds),
        max_agents.map(|agents| count(agents, "agent")),
        max_depth.map(|depth| format!("depth {depth}")),
    ];
    sheet.list("limits", limits.into_iter().flatten());
}

fn usage(usage: &UsageSummary) -> String {
    let cached =
        usage.cached_tokens.map(|cached| format!(" ({} cached)", number(Some(cached)))).unwrap_or_default();
    let (input, output) = (number(usage.input_tokens), number(usage.output_tokens));
    format!(
        "{}, {input} tokens in{cached}, {output} out, cost {}",
        count(usage.requests, "request"),
        render::cost(usage)
    )
}

fn phases(details: &Details) -> String {
    let Some(run) = &details.progress else {
        return render::lines(&details.phases, |phase| {
            let took = phase.duration_ms.map(|time| render::seconds(time as f64 / 1e3)).unwrap_or_default();
            format!("{:<18} {:<11} {took}", phase.name, phase.status)
        });
    };
    render::lines(&run.phases, |phase| {
        format!(
            "{phase}: {}",
            count(run.calls.iter().filter(|call| call.phase.as_ref() == Some(phase)).count(), "call")
        )
    })
}
