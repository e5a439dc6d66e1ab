//! The outside tools that this process can run: MCP servers' and its own.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};
use subcontract_config::Mcp;
use subcontract_core::{Contract, Environment, Error, Id, Offer, OutsideTool, Result, ToolResult, text};
use subcontract_model::Client;
use subcontract_tools::mcp::{Server, Servers};

use crate::{CustomTool, Place};

pub(crate) struct Toolbox {
    environment: Arc<Environment>,
    servers: Servers,
    /// By name in lower case, which is how terms name them.
    custom: BTreeMap<String, CustomTool>,
}

/// A tool that nothing stands in the way of.
pub(crate) enum Ready<'a> {
    Mcp(Server),
    Custom(&'a CustomTool),
}

impl Toolbox {
    pub fn new(environment: &Arc<Environment>, tools: impl IntoIterator<Item = CustomTool>) -> Result<Self> {
        let mut custom = BTreeMap::new();
        for tool in tools {
            if let Some(twin) = custom.insert(tool.offer.tool.name.to_ascii_lowercase(), tool) {
                return Err(Error::usage(format!(
                    "two custom tools are named `{}`",
                    twin.offer.tool.own_name
                )));
            }
        }
        let client = Client::new(environment);
        let servers = Servers::new(Arc::clone(environment), move |url| client.http(url));
        Ok(Self { environment: Arc::clone(environment), servers, custom })
    }

    pub fn has_custom_tools(&self) -> bool {
        !self.custom.is_empty()
    }

    /// A server's tools, for which it is started; or, for `None`, the custom ones.
    pub async fn offers(&self, mcp: &Mcp, project: &Path, server: Option<&str>) -> Result<Vec<Offer>> {
        let Some(server) = server else {
            return Ok(self.custom.values().map(|tool| tool.offer.clone()).collect());
        };
        let mut offers = self.connect(mcp, project, server).await?.offers().to_vec();
        offers.iter_mut().for_each(|offer| offer.tool.read_only |= mcp.is_read_only(&offer.tool));
        Ok(offers)
    }

    pub fn needs_approval(&self, mcp: &Mcp, tool: &OutsideTool) -> bool {
        match tool.server {
            Some(_) => !mcp.allows(tool),
            None => self.custom(tool).is_ok_and(|custom| custom.needs_approval),
        }
    }

    pub async fn ready(&self, mcp: &Mcp, project: &Path, tool: &OutsideTool) -> Result<Ready<'_>> {
        match &tool.server {
            Some(server) => self.connect(mcp, project, server).await.map(Ready::Mcp),
            None => self.custom(tool).map(Ready::Custom),
        }
    }

    /// Where an agent under this contract can be driven. Custom tools are code of this process, and of no worker.
    pub fn place_for(&self, contract: &Contract, wanted: Place) -> Result<Place> {
        let custom = Vec::from_iter(contract.outside.iter().filter(|tool| tool.server.is_none()));
        let lacking =
            Vec::from_iter(custom.iter().filter(|tool| self.custom(tool).is_err()).map(|tool| &tool.name));
        if !lacking.is_empty() {
            return Err(Error::usage(format!(
                "it has custom tools that this program lacks: {}",
                text::list(&lacking, 5)
            ))
            .hint("only the program that embeds Subcontract with those tools can go on with it"));
        }
        Ok(if custom.is_empty() { wanted } else { Place::Here })
    }

    /// For new work, which a caller who asks for a worker expects to outlive this process.
    pub fn check_place(&self, contract: &Contract, wanted: Place) -> Result<()> {
        if self.place_for(contract, wanted)? != wanted {
            return Err(
                Error::usage("an agent with custom tools cannot be detached").hint("use `Place::Here`")
            );
        }
        Ok(())
    }

    fn custom(&self, tool: &OutsideTool) -> Result<&CustomTool> {
        let found = self.custom.get(&tool.name.to_ascii_lowercase());
        found.ok_or_else(|| Error::usage(format!("this program lacks the custom tool `{}`", tool.own_name)))
    }

    async fn connect(&self, mcp: &Mcp, project: &Path, server: &str) -> Result<Server> {
        let server = mcp.server(server, &self.environment, project)?;
        self.servers.connect(&server).await.map_err(Error::usage)
    }
}

impl Ready<'_> {
    pub async fn call(&self, agent: Id, tool: &OutsideTool, arguments: Map<String, Value>) -> ToolResult {
        match self {
            Self::Mcp(server) => server.call(&tool.own_name, arguments).await,
            Self::Custom(custom) => custom.call(agent, arguments.into()).await,
        }
    }
}
