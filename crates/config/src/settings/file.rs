//! The sections of one `config.toml`. A new section gets a field here and a rule in `overlay`.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32, NonZeroU64};

use serde::Deserialize;
use subcontract_core::{Api, Effort};
use toml::Spanned;
use toml::de::{DeTable, Deserializer};

use super::executors::ExecutorSection;
use super::keys::refuse_keys;
use super::mcp::McpSection;
use super::sharing::{FleetSection, StoreSection};
use super::values::{
    BaseUrl, Dollars, ModelChoice, ModelName, Name, Parsed, Span, Tier, Tools, UpTo, VariableName,
};
use crate::text::Flaw;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    pub model: Option<Spanned<Parsed<ModelChoice>>>,
    pub executor: Option<Spanned<Name>>,
    pub executors: BTreeMap<Spanned<Name>, ExecutorSection>,
    pub orchestrate: Option<bool>,
    pub providers: BTreeMap<Spanned<Name>, ProviderSection>,
    pub models: BTreeMap<Spanned<Parsed<ModelName>>, ModelSection>,
    pub tiers: BTreeMap<Parsed<Tier>, Spanned<Parsed<ModelName>>>,
    pub profiles: BTreeMap<Name, Profile>,
    pub roles: BTreeMap<Name, RoleSection>,
    pub toolsets: BTreeMap<Name, Tools>,
    pub mcp: McpSection,
    pub limits: LimitsSection,
    pub workspace: WorkspaceSection,
    pub store: Option<StoreSection>,
    pub fleet: Option<FleetSection>,
}

impl File {
    pub fn parse(text: &str) -> Result<Self, Flaw> {
        let table = DeTable::parse(text).map_err(|error| Flaw::from_toml(text, &error))?;
        refuse_keys(text, table.get_ref())?;
        Self::deserialize(Deserializer::from(table)).map_err(|error| Flaw::from_toml(text, &error))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct ProviderSection {
    pub api: Option<Parsed<Api>>,
    pub base_url: Option<Parsed<BaseUrl>>,
    pub key_env: Option<Parsed<VariableName>>,
    pub idle_timeout: Option<Span>,
    pub max_completion_tokens: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct ModelSection {
    pub context: Option<NonZeroU64>,
    pub max_output: Option<NonZeroU64>,
    pub images: Option<bool>,
    pub price: Option<PriceSection>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `input` and `output`")]
pub(super) struct PriceSection {
    pub input: Dollars,
    pub cached: Option<Dollars>,
    pub cache_write: Option<Dollars>,
    pub output: Dollars,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct Profile {
    pub model: Option<Spanned<Parsed<ModelChoice>>>,
    pub effort: Option<Parsed<Effort>>,
    pub temperature: Option<UpTo<2>>,
    pub top_p: Option<UpTo<1>>,
    pub max_output: Option<NonZeroU64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct RoleSection {
    pub profile: Option<Spanned<Name>>,
    pub model: Option<Spanned<Parsed<ModelChoice>>>,
    pub effort: Option<Parsed<Effort>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct LimitsSection {
    pub max_steps: Option<NonZeroU32>,
    pub max_cost: Option<Dollars>,
    pub max_tokens: Option<NonZeroU64>,
    pub max_requests: Option<NonZeroU64>,
    pub max_time: Option<Span>,
    pub max_agents: Option<u32>,
    pub max_depth: Option<u32>,
    pub concurrency: Option<NonZeroU32>,
    pub roots: Option<NonZeroU32>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct WorkspaceSection {
    pub include: Vec<String>,
    pub env: Vec<Parsed<VariableName>>,
    pub host_ports: Vec<NonZeroU16>,
    pub setup: Option<String>,
}
