//! Lays one file over the settings so far. Whatever could send a key elsewhere, start a program
//! or loosen a guard passes through the gate. Sections are taken apart field by field, so that a
//! new field does not compile until it has a rule.

use std::collections::BTreeMap;
use std::fmt::Display;

use subcontract_core::{Limits, Money};
use toml::Spanned;

use super::Settings;
use super::executors::ExecutorSection;
use super::file::{
    File, LimitsSection, ModelSection, Profile, ProviderSection, RoleSection, WorkspaceSection,
};
use super::providers::keyless_endpoint;
use super::values::{ModelChoice, ModelName, Name, Parsed, Tools};
use crate::text::{Flaw, joined, printable};

pub(super) struct Overlay<'a> {
    settings: &'a mut Settings,
    text: &'a str,
    trusted: bool,
    /// What needs trust, whether or not it has it.
    guarded: Vec<String>,
}

impl<'a> Overlay<'a> {
    /// Returns a line for each thing in the file that needs trust.
    pub fn lay(settings: &'a mut Settings, text: &'a str, trusted: bool) -> Result<Vec<String>, Flaw> {
        let File {
            model,
            executor,
            executors,
            orchestrate,
            providers,
            models,
            tiers,
            profiles,
            roles,
            toolsets,
            mcp,
            limits,
            workspace,
            store: _,
            fleet: _,
        } = File::parse(text)?;
        let mut overlay = Self { settings, text, trusted, guarded: Vec::new() };
        for (name, section) in providers {
            overlay.provider(&name, section)?;
        }
        for (name, section) in models {
            overlay.model_facts(&name, section)?;
        }
        if let Some(model) = model
            && (overlay.is_usable(&model)? || overlay.settings.model.is_none())
        {
            overlay.settings.model = Some(model.into_inner().0);
        }
        for (Parsed(tier), name) in tiers {
            if overlay.has_provider(&name.get_ref().0, name.span().start)?
                || !overlay.settings.tiers.contains_key(&tier)
            {
                overlay.settings.tiers.insert(tier, name.into_inner().0);
            }
        }
        overlay.executors(executor, executors)?;
        overlay.profiles(profiles)?;
        overlay.roles(roles)?;
        overlay.toolsets(toolsets);
        mcp.lay(&mut overlay.settings.mcp, text, |what| {
            overlay.guarded.push(printable(what));
            trusted
        })?;
        overlay.orchestrate(orchestrate);
        overlay.limits(limits);
        overlay.workspace(workspace);
        Ok(overlay.guarded)
    }

    fn gate(&mut self, what: impl Display) -> bool {
        self.guarded.push(printable(what));
        self.trusted
    }

    fn provider(&mut self, name: &Spanned<Name>, section: ProviderSection) -> Result<(), Flaw> {
        let ProviderSection { api, base_url, key_env, idle_timeout, max_completion_tokens } = section;
        let (api, base_url) = (api.map(|api| api.0), base_url.map(|Parsed(url)| url.0));
        let flaw = |message: &str| Flaw::at(self.text, name.span().start, message);
        let Name(name) = name.get_ref();
        if name.is_empty() || name.contains(|letter: char| letter == '/' || letter.is_control()) {
            return Err(flaw("a provider's name is one word, without `/`"));
        }
        let mut endpoint = match (self.settings.providers.get(name), api, &base_url) {
            (Some(known), ..) => known.clone(),
            (None, Some(api), Some(base_url)) => keyless_endpoint(name, api, base_url.clone()),
            _ => {
                return Err(flaw("a new provider needs `base_url`, and `api`: chat, responses or anthropic"));
            }
        };
        endpoint.api = api.unwrap_or(endpoint.api);
        endpoint.base_url = base_url.unwrap_or(endpoint.base_url);
        endpoint.key_env = key_env.map(|Parsed(variable)| variable.0).or(endpoint.key_env);
        endpoint.idle_timeout = idle_timeout.map_or(endpoint.idle_timeout, |span| span.0);
        endpoint.max_completion_tokens = max_completion_tokens.unwrap_or(endpoint.max_completion_tokens);

        let key = endpoint.key_env.as_ref().map(|key| format!(" and the key in {key}")).unwrap_or_default();
        if self.gate(format_args!("providers.{name}: sends prompts{key} to {}", endpoint.base_url)) {
            self.settings.key_variables.extend(endpoint.key_env.clone());
            self.settings.providers.insert(name.clone(), endpoint);
        } else {
            self.settings.untrusted_providers.insert(name.clone());
        }
        Ok(())
    }

    /// False for a provider that waits for trust; an error for one that is defined nowhere.
    fn has_provider(&self, name: &ModelName, offset: usize) -> Result<bool, Flaw> {
        match self.settings.endpoint(&name.provider) {
            Ok(_) => Ok(true),
            Err(_) if self.settings.untrusted_providers.contains(&name.provider) => Ok(false),
            Err(error) => Err(Flaw::at(self.text, offset, error.to_string())),
        }
    }

    fn is_usable(&self, choice: &Spanned<Parsed<ModelChoice>>) -> Result<bool, Flaw> {
        match &choice.get_ref().0 {
            ModelChoice::Tier(_) => Ok(true),
            ModelChoice::Exact(name) => self.has_provider(name, choice.span().start),
        }
    }

    fn model_facts(&mut self, name: &Spanned<Parsed<ModelName>>, section: ModelSection) -> Result<(), Flaw> {
        let ModelSection { context, max_output, images, price } = section;
        self.has_provider(&name.get_ref().0, name.span().start)?;
        let Parsed(name) = name.get_ref();
        // A false price would defeat the cost limit.
        let price = price.filter(|price| {
            let (input, output) = (price.input.0, price.output.0);
            self.gate(format_args!("models.\"{name}\".price: counts ${input} in and ${output} out"))
        });
        let known = self.settings.models.entry(name.clone()).or_default();
        *known = ModelSection {
            context: context.or(known.context),
            max_output: max_output.or(known.max_output),
            images: images.or(known.images),
            price: price.or(known.price),
        };
        Ok(())
    }

    fn executors(
        &mut self,
        default: Option<Spanned<Name>>,
        sections: BTreeMap<Spanned<Name>, ExecutorSection>,
    ) -> Result<(), Flaw> {
        for (name, section) in sections {
            let (offset, Name(name)) = (name.span().start, name.into_inner());
            let executor = section.over(&name, self.settings.find_executor(&name));
            let executor = executor.map_err(|message| Flaw::at(self.text, offset, message))?;
            let command = [&executor.terminal.prefix[..], &executor.command].concat().join(" ");
            let given = joined(executor.env.iter().chain(&executor.login));
            if self
                .gate(format_args!("executors.{name}: runs `{command}` with the network and with [{given}]"))
            {
                self.settings.executors.insert(executor.name.clone(), executor);
            }
        }
        if let Some(name) = default
            && self.gate(format_args!("executor: hands all work to {}", name.get_ref().0))
        {
            let executor = self.settings.executor(&name.get_ref().0);
            let executor =
                executor.map_err(|error| Flaw::at(self.text, name.span().start, error.to_string()))?;
            self.settings.default_executor = executor.map(|executor| executor.name);
        }
        Ok(())
    }

    fn profiles(&mut self, profiles: BTreeMap<Name, Profile>) -> Result<(), Flaw> {
        for (name, Profile { model, effort, temperature, top_p, max_output }) in profiles {
            model.as_ref().map(|model| self.is_usable(model)).transpose()?;
            let known = self.settings.profiles.entry(name).or_default();
            *known = Profile {
                model: model.or(known.model.take()),
                effort: effort.or(known.effort),
                temperature: temperature.or(known.temperature),
                top_p: top_p.or(known.top_p),
                max_output: max_output.or(known.max_output),
            };
        }
        Ok(())
    }

    fn roles(&mut self, roles: BTreeMap<Name, RoleSection>) -> Result<(), Flaw> {
        for (Name(name), RoleSection { profile, model, effort }) in roles {
            model.as_ref().map(|model| self.is_usable(model)).transpose()?;
            if let Some(profile) = &profile
                && let Err(error) = self.settings.profile(&profile.get_ref().0)
            {
                return Err(Flaw::at(self.text, profile.span().start, error.to_string()));
            }
            let known = self.settings.roles.entry(crate::roles::identity(&name)).or_default();
            *known = RoleSection {
                profile: profile.or(known.profile.take()),
                model: model.or(known.model.take()),
                effort: effort.or(known.effort),
            };
        }
        Ok(())
    }

    fn toolsets(&mut self, toolsets: BTreeMap<Name, Tools>) {
        for (Name(name), tools) in toolsets {
            let mut added = Vec::new();
            if let Some(known) = self.settings.toolsets.get(&name) {
                added.extend(tools.0.difference(&known.0).map(ToString::to_string));
                added.extend(tools.1.difference(&known.1).map(ToString::to_string));
            }
            if added.is_empty() || self.gate(format_args!("toolsets.{name}: adds {}", joined(&added))) {
                self.settings.toolsets.insert(name, tools);
            }
        }
    }

    fn orchestrate(&mut self, wanted: Option<bool>) {
        let Some(wanted) = wanted else { return };
        if wanted || !self.settings.orchestrate || self.gate("orchestrate: gives the root all its tools") {
            self.settings.orchestrate = wanted;
        }
    }

    fn limits(&mut self, section: LimitsSection) {
        let LimitsSection {
            max_steps,
            max_cost,
            max_tokens,
            max_requests,
            max_time,
            max_agents,
            max_depth,
            concurrency,
            roots,
        } = section;
        let now = self.settings.limits.or(Limits::DEFAULT);
        let time = |span| humantime::format_duration(span).to_string();
        let accepted = Limits {
            max_steps: self.limit("max_steps", max_steps.map(u32::from), now.max_steps, plain),
            max_cost: self.limit("max_cost", max_cost.map(Money::from), now.max_cost, plain),
            max_tokens: self.limit("max_tokens", max_tokens.map(u64::from), now.max_tokens, plain),
            max_requests: self.limit("max_requests", max_requests.map(u64::from), now.max_requests, plain),
            max_time: self.limit("max_time", max_time.map(|span| span.0), now.max_time, time),
            max_agents: self.limit("max_agents", max_agents, now.max_agents, plain),
            max_depth: self.limit("max_depth", max_depth, now.max_depth, plain),
            concurrency: self.limit("concurrency", concurrency.map(u32::from), now.concurrency, plain),
        };
        self.settings.limits = accepted.or(self.settings.limits);
        if let Some(roots) = self.limit("roots", roots.map(u32::from), Some(self.settings.roots), plain) {
            self.settings.roots = roots;
        }
    }

    /// Anyone may lower a limit.
    fn limit<T: Copy + Ord>(
        &mut self,
        name: &str,
        wanted: Option<T>,
        now: Option<T>,
        show: fn(T) -> String,
    ) -> Option<T> {
        wanted.filter(|wanted| match now.filter(|now| wanted > now) {
            Some(now) => self.gate(format_args!("limits.{name}: raises {} to {}", show(now), show(*wanted))),
            None => true,
        })
    }

    fn workspace(&mut self, section: WorkspaceSection) {
        let WorkspaceSection { include, env, host_ports, setup } = section;
        let include =
            self.additions("include: shows agents", include.iter().map(|path| path.trim().to_owned()));
        let env = self.additions("env: gives commands", env.into_iter().map(|Parsed(variable)| variable.0));
        let ports = self.additions("host_ports: lets commands reach", host_ports.into_iter().map(u16::from));
        let setup = setup.filter(|command| self.gate(format_args!("workspace.setup: runs `{command}`")));
        let workspace = &mut self.settings.workspace;
        append(&mut workspace.include, include);
        append(&mut workspace.env, env);
        append(&mut workspace.host_ports, ports);
        workspace.setup = setup.or(workspace.setup.take()).filter(|command| !command.trim().is_empty());
    }

    fn additions<T: Display>(&mut self, what: &str, items: impl Iterator<Item = T>) -> Vec<T> {
        let items: Vec<T> = items.collect();
        let passes = !items.is_empty() && self.gate(format_args!("workspace.{what} {}", joined(&items)));
        if passes { items } else { Vec::new() }
    }
}

fn plain(value: impl Display) -> String {
    value.to_string()
}

fn append<T: PartialEq>(list: &mut Vec<T>, items: Vec<T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
