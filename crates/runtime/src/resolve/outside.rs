//! Which MCP and custom tools an agent gets. Only a server that a name reaches is started.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use subcontract_config::{Role, outside_patterns};
use subcontract_core::{
    Authority, Contract, Error, Offer, OutsideAuthority, OutsideTool, Result, ToolPattern, ToolPatterns, text,
};

use super::Lineage;
use crate::Terms;
use crate::catalog::Catalog;

/// OpenAI refuses a request with over 128 tools, ours included.
const MAX_TOOLS: usize = 100;

/// What a run asks for. Its tools are its calls' defaults.
pub(crate) struct RunTools<'a> {
    /// From its terms, and then also the most that its calls may have.
    asked: Option<ToolPatterns>,
    /// For calls that name none.
    role: Option<&'a Role>,
    /// Words, each of which the script wants in a tool's name.
    needs: &'a [String],
}

impl<'a> RunTools<'a> {
    pub fn new(catalog: &'a Catalog, terms: &Terms, needs: &'a [String]) -> Result<Self> {
        let role = terms.role.as_deref().map(|role| catalog.roles.find(role)).transpose()?;
        Ok(Self { asked: asked(catalog, terms)?, role, needs })
    }
}

/// `None` where the terms leave the tools to the role.
pub(crate) fn asked(catalog: &Catalog, terms: &Terms) -> Result<Option<ToolPatterns>> {
    let listed = terms.tools.as_deref().map(outside_patterns);
    let named = terms.toolset.as_deref().map(|name| catalog.settings.toolset_patterns(name)).transpose()?;
    Ok(listed.into_iter().chain(named).reduce(|listed, named| &listed | &named))
}

pub(super) fn narrow(authority: &mut OutsideAuthority, terms: &Terms, lineage: Lineage) {
    authority.denied.extend(outside_patterns(&terms.deny_tools));
    if terms.deny_tools.iter().flat_map(|list| list.split(',')).any(|name| name.trim() == "*") {
        authority.denied.extend(ToolPattern::everything());
    }
    authority
        .only
        .extend(terms.outer_tools.iter().chain(lineage.run.and_then(|run| run.asked.as_ref())).cloned());
}

/// The agent's own, by name. `role` is `None` for a fork that keeps its source's.
pub(super) async fn tools(
    catalog: &Catalog,
    terms: &Terms,
    role: Option<&Role>,
    authority: &Authority,
    lineage: Lineage<'_>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Offer>> {
    let (asked, role, needs) = match lineage.run {
        Some(run) => (run.asked.clone(), run.role, run.needs),
        None => (asked(catalog, terms)?, role, &[][..]),
    };
    let mut within = authority.outside.clone();
    within.denied.extend(role.iter().flat_map(|role| role.other_denied.iter().cloned()));
    let mut choice =
        Choice { catalog, within, read_only: authority.read_only, chosen: BTreeMap::new(), warnings };
    choice.check_denials(terms);

    let inherited = Vec::from_iter(lineage.source.or(lineage.ceiling()).into_iter().flat_map(frozen));
    let takes_all = asked.is_none() && role.is_none_or(|role| role.tools.is_none());
    match (&asked, role) {
        (Some(asked), _) => choice.add_named(asked, true).await?,
        (None, Some(role)) => choice.add_named(&role.other_tools, false).await?,
        (None, None) => {}
    }
    // A frozen definition wins over the server's present one, so that a fork keeps its prefix.
    for offer in inherited {
        if takes_all || choice.chosen.contains_key(&offer.tool.name) {
            choice.add(offer);
        }
    }
    for word in needs.iter().filter(|_| takes_all).map(|word| word.to_lowercase()) {
        if !authority.tools.iter().any(|tool| tool.name().contains(&word)) {
            choice.add_needed(&word).await?;
        }
    }
    if choice.chosen.len() > MAX_TOOLS {
        let count = choice.chosen.len();
        return Err(Error::usage(format!("that is {count} MCP tools, and an agent may have {MAX_TOOLS}"))
            .hint("name single tools, as mcp__SERVER__TOOL"));
    }
    Ok(choice.chosen.into_values().collect())
}

fn frozen(contract: &Contract) -> impl Iterator<Item = Offer> {
    contract.outside.iter().filter_map(|tool| {
        let definition = contract.definitions.iter().find(|definition| definition.name == tool.name)?;
        Some(Offer { tool: tool.clone(), definition: definition.clone() })
    })
}

struct Choice<'a> {
    catalog: &'a Catalog,
    /// Its authority, less what its role denies.
    within: OutsideAuthority,
    read_only: bool,
    chosen: BTreeMap<String, Offer>,
    warnings: &'a mut Vec<String>,
}

/// What a server offers; or, for `None`, the embedder.
type Listing<'a> = (Option<&'a str>, Result<Vec<Offer>>);

impl<'a> Choice<'a> {
    fn sources(&self) -> impl Iterator<Item = Option<&'a str>> + use<'a> {
        let catalog = self.catalog;
        catalog.settings.mcp.names().map(Some).chain(catalog.toolbox.has_custom_tools().then_some(None))
    }

    async fn list(&self, patterns: &ToolPatterns) -> Vec<Listing<'a>> {
        let mut listings = Vec::new();
        for source in self.sources() {
            if self.within.reaches(source) && patterns.iter().any(|pattern| pattern.reaches(source)) {
                listings.push(list(self.catalog, source));
            }
        }
        join_all(listings).await
    }

    /// What an outside tool does cannot be thrown away, so a read-only agent gets none that may write.
    fn may_have(&self, tool: &OutsideTool) -> bool {
        self.within.allows(tool) && (tool.read_only || !self.read_only)
    }

    fn add(&mut self, offer: Offer) {
        if self.may_have(&offer.tool) {
            self.chosen.insert(offer.tool.name.clone(), offer);
        }
    }

    /// A name in the terms must exist. A role's need not: its file may have been written for another machine.
    async fn add_named(&mut self, patterns: &ToolPatterns, must_exist: bool) -> Result<()> {
        let (listings, mcp) = (self.list(patterns).await, &self.catalog.settings.mcp);
        let (mut missing, mut writers) = (Vec::new(), Vec::new());
        for pattern in patterns {
            let reached = Vec::from_iter(listings.iter().filter(|(source, _)| pattern.reaches(*source)));
            let failures = Vec::from_iter(reached.iter().filter_map(|(_, offers)| offers.as_ref().err()));
            let offers = Vec::from_iter(reached.iter().flat_map(|(_, offers)| offers.iter().flatten()));
            let matching =
                Vec::from_iter(offers.iter().copied().filter(|offer| pattern.matches(&offer.tool)));
            let exists = self.sources().any(|source| pattern.reaches(source));
            if let Some(failure) = failures.first().filter(|_| must_exist && !pattern.is_open()) {
                return Err((*failure).clone());
            }
            failures.iter().for_each(|failure| self.warn(format!("its tools were left out: {failure}")));
            if matching.is_empty() && failures.is_empty() && !(exists && reached.is_empty()) {
                if must_exist {
                    return Err(no_match(pattern, &offers, mcp.hint()));
                }
                missing.push(pattern);
            } else if failures.is_empty() && !matching.iter().any(|offer| self.within.allows(&offer.tool)) {
                self.warn(format!("`{pattern}` was left out: it is beyond this agent's authority"));
            } else if let Some(reason) = mcp.left_out().filter(|_| pattern.is_open()) {
                self.warn(reason.to_owned());
            }
            for offer in matching {
                if self.within.allows(&offer.tool) && !self.may_have(&offer.tool) {
                    writers.push(&offer.tool.name);
                }
                self.add(offer.clone());
            }
        }
        if !missing.is_empty() {
            self.warn(format!("no tool here matches {}; {}", text::list(&missing, 10), mcp.hint()));
        }
        if !writers.is_empty() {
            self.warn(format!(
                "the agent is read-only, so it goes without {}; `read_only` under [mcp] names tools that change nothing",
                text::list(&writers, 10)
            ));
        }
        Ok(())
    }

    /// With nothing to add, the script's own check refuses the run.
    async fn add_needed(&mut self, word: &str) -> Result<()> {
        let has_word = |offer: &Offer| offer.tool.own_name.to_lowercase().contains(word);
        if self.chosen.values().any(has_word) {
            return Ok(());
        }
        let mut obstacles = Vec::from_iter(self.catalog.settings.mcp.left_out().map(str::to_owned));
        for (_, offers) in self.list(&ToolPattern::everything()).await {
            match offers {
                Ok(offers) => offers.into_iter().filter(has_word).for_each(|offer| self.add(offer)),
                Err(failure) => obstacles.push(failure.to_string()),
            }
        }
        if !obstacles.is_empty() && !self.chosen.values().any(has_word) {
            return Err(Error::usage(format!(
                "the workflow needs a {word} tool, and {}",
                obstacles.join("; ")
            )));
        }
        obstacles.into_iter().for_each(|obstacle| self.warn(obstacle));
        Ok(())
    }

    /// A slip in a denial would leave the tool in.
    fn check_denials(&mut self, terms: &Terms) {
        for pattern in outside_patterns(&terms.deny_tools) {
            if !pattern.is_open() && !self.sources().any(|source| pattern.reaches(source)) {
                self.warn(format!("`{pattern}` is denied, but names no MCP server that there is"));
            }
        }
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

async fn list<'a>(catalog: &Catalog, source: Option<&'a str>) -> Listing<'a> {
    (source, catalog.toolbox.offers(&catalog.settings.mcp, catalog.caller.project(), source).await)
}

fn no_match(pattern: &ToolPattern, offers: &[&Offer], hint: String) -> Error {
    let names = Vec::from_iter(offers.iter().map(|offer| &offer.tool.name));
    Error::usage(format!("no tool matches `{pattern}`")).hint(match names.is_empty() {
        false => format!("use any of: {}", text::list(&names, 50)),
        true if pattern.reaches(None) => "only a program that embeds Subcontract has custom tools".into(),
        true => hint,
    })
}
