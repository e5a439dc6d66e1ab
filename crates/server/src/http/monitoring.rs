//! For load balancers and Prometheus.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use futures_util::future::try_join_all;
use serde_json::json;
use subcontract_runtime::Metrics;

use super::output::Failure;
use super::site::Site;

/// A shared store that is away makes every request wait.
const PATIENCE: Duration = Duration::from_secs(5);

/// Each sample's further labels, and its value. An unknown value is left out.
type Samples = Vec<(String, Option<f64>)>;

struct Family {
    name: &'static str,
    help: &'static str,
    samples: fn(&Metrics) -> Samples,
}

const FAMILIES: [Family; 7] = [
    Family {
        name: "agents",
        help: "Agents and runs, by their status",
        samples: |metrics| {
            let labels = |(kind, status): &(_, _)| format!(",kind=\"{kind}\",status=\"{status}\"");
            metrics.agents.iter().map(|(key, count)| (labels(key), Some(*count as f64))).collect()
        },
    },
    Family {
        name: "unclaimed_agents",
        help: "Agents and runs that wait for a worker of the fleet",
        samples: |metrics| count(metrics.unclaimed),
    },
    Family {
        name: "requests_in_flight",
        help: "Requests that hold a reservation",
        samples: |metrics| count(metrics.requests_in_flight),
    },
    Family { name: "steps_total", help: "Replies in the journals", samples: |metrics| count(metrics.steps) },
    Family {
        name: "requests_total",
        help: "Billed requests",
        samples: |metrics| count(metrics.usage.requests),
    },
    Family {
        name: "tokens_total",
        help: "Billed tokens; input includes the cached",
        samples: |Metrics { usage, .. }| {
            let kinds = [
                ("input", usage.input_tokens),
                ("cached", usage.cached_tokens),
                ("output", usage.output_tokens),
            ];
            kinds
                .map(|(kind, tokens)| (format!(",kind=\"{kind}\""), tokens.map(|tokens| tokens as f64)))
                .into()
        },
    },
    Family {
        name: "cost_usd_total",
        help: "The cost of the priced requests",
        samples: |metrics| vec![(String::new(), metrics.usage.cost_usd)],
    },
];

fn count(number: u64) -> Samples {
    vec![(String::new(), Some(number as f64))]
}

/// Anyone may ask, so it names no cause.
pub async fn health(State(site): State<Arc<Site>>) -> impl IntoResponse {
    match tokio::time::timeout(PATIENCE, site.projects[0].runtime.reach_store()).await {
        Ok(Ok(())) => (StatusCode::OK, Json(json!({"status": "ok"}))),
        _ => (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"status": "the store does not answer"}))),
    }
}

pub async fn metrics(State(site): State<Arc<Site>>) -> Result<impl IntoResponse, Failure> {
    let projects =
        try_join_all(site.projects.iter().map(|served| served.runtime.metrics(&served.caller))).await?;
    let mut text = String::new();
    for Family { name, help, samples } in FAMILIES {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(text, "# HELP subcontract_{name} {help}.\n# TYPE subcontract_{name} {kind}");
        for metrics in &projects {
            let project = metrics.project.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            for (labels, value) in
                samples(metrics).into_iter().filter_map(|(labels, value)| Some((labels, value?)))
            {
                let _ = writeln!(text, "subcontract_{name}{{project=\"{project}\"{labels}}} {value}");
            }
        }
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
