//! Choosing an agent's model.

use subcontract_core::{Api, Effort, Endpoint, Environment, Error, Model, Price, Rates, Result};

use super::Settings;
use super::file::{PriceSection, Profile};
use super::foreign_models::ForeignModel;
use super::providers::{BUILT_IN, built_in_tier};
use super::values::{ModelChoice, ModelName, Tier};
use crate::Role;
use crate::text::{joined, printable};

/// What is known of the model that an agent should get, in falling precedence.
#[derive(Default)]
pub struct ModelWish<'a> {
    pub named: Option<&'a str>,
    pub effort: Option<Effort>,
    pub role: Option<&'a Role>,
    pub parent: Option<&'a Model>,
    /// `named` came from a script or a model, and maps as in role files.
    pub lenient: bool,
}

impl Settings {
    /// The model, with only the facts that the configuration gives, and any warnings.
    pub fn model(&self, environment: &Environment, wish: &ModelWish) -> Result<(Model, Vec<String>)> {
        let preferences = self.preferences(wish)?;
        let mut chooser = Chooser { settings: self, environment, parent: wish.parent, warnings: Vec::new() };
        let mut model = match first(&preferences, |preference| preference.model.as_ref()) {
            Some(Wanted::Strict(choice)) => chooser.strict(choice)?,
            Some(Wanted::Lenient(name)) => chooser.lenient(name)?,
            None => chooser.usual()?,
        };
        model.effort = first(&preferences, |preference| preference.effort).or(model.effort);
        model.temperature = first(&preferences, |preference| preference.temperature).or(model.temperature);
        model.top_p = first(&preferences, |preference| preference.top_p).or(model.top_p);
        let cap = first(&preferences, |preference| preference.max_output);
        model.max_output = cap.into_iter().chain(model.max_output).min();
        Ok((model, chooser.warnings))
    }

    /// The caller's, then `[roles.X]` and its profile, then the role file and its profile.
    fn preferences<'a>(&self, wish: &ModelWish<'a>) -> Result<Vec<Preference<'a>>> {
        let named = match wish.named {
            Some(name) if !wish.lenient => Some(Wanted::Strict(name.parse().map_err(|hint: &str| {
                Error::usage(format!("unknown model `{}`", printable(name))).hint(hint)
            })?)),
            name => name.and_then(Wanted::lenient),
        };
        let mut preferences = vec![Preference { model: named, effort: wish.effort, ..Preference::default() }];
        let Some(role) = wish.role else { return Ok(preferences) };
        let section = self.roles.get(&crate::roles::identity(&role.name)).cloned().unwrap_or_default();
        preferences
            .push((&Profile { model: section.model, effort: section.effort, ..Profile::default() }).into());
        if let Some(name) = &section.profile {
            preferences.push(self.profile(&name.get_ref().0)?.into());
        }
        preferences.push(Preference {
            model: role.model.as_deref().and_then(Wanted::lenient),
            effort: role.effort,
            temperature: role.temperature,
            top_p: role.top_p,
            max_output: None,
        });
        if let Some(name) = role.profile.as_ref().filter(|_| section.profile.is_none()) {
            let in_role = |error: Error| Error {
                message: format!("{}: {}", printable(&role.source), error.message),
                ..error
            };
            preferences.push(self.profile(name).map_err(in_role)?.into());
        }
        Ok(preferences)
    }
}

enum Wanted<'a> {
    Strict(ModelChoice),
    Lenient(&'a str),
}

impl<'a> Wanted<'a> {
    fn lenient(name: &'a str) -> Option<Self> {
        let name = name.trim();
        let is_open = ["", "inherit", "default", "auto"].iter().any(|open| name.eq_ignore_ascii_case(open));
        (!is_open).then_some(Self::Lenient(name))
    }
}

#[derive(Default)]
struct Preference<'a> {
    model: Option<Wanted<'a>>,
    effort: Option<Effort>,
    temperature: Option<f64>,
    top_p: Option<f64>,
    max_output: Option<u64>,
}

impl From<&Profile> for Preference<'_> {
    fn from(profile: &Profile) -> Self {
        Self {
            model: profile.model.as_ref().map(|model| Wanted::Strict(model.get_ref().0.clone())),
            effort: profile.effort.map(|effort| effort.0),
            temperature: profile.temperature.map(|temperature| temperature.0),
            top_p: profile.top_p.map(|top_p| top_p.0),
            max_output: profile.max_output.map(u64::from),
        }
    }
}

fn first<'a, T>(
    preferences: &'a [Preference<'a>],
    field: impl Fn(&'a Preference<'a>) -> Option<T>,
) -> Option<T> {
    preferences.iter().find_map(field)
}

struct Chooser<'a> {
    settings: &'a Settings,
    environment: &'a Environment,
    parent: Option<&'a Model>,
    warnings: Vec<String>,
}

impl Chooser<'_> {
    fn strict(&mut self, choice: &ModelChoice) -> Result<Model> {
        let tier = match choice {
            ModelChoice::Exact(name) => return self.exact(name),
            ModelChoice::Tier(tier) => *tier,
        };
        if let Some(name) = self.tier(tier) {
            return self.exact(&name);
        }
        let model = self.usual()?;
        self.warnings.push(format!("no {tier} model is set under [tiers], so {} is used", model.name()));
        Ok(model)
    }

    fn lenient(&mut self, name: &str) -> Result<Model> {
        if let Ok(tier) = name.parse() {
            return self.strict(&ModelChoice::Tier(tier));
        }
        let foreign = ForeignModel::read(name);
        let as_written = [name.parse().ok(), foreign.exact];
        if let Some(model) = as_written.iter().flatten().find_map(|exact| self.exact(exact).ok()) {
            return Ok(model);
        }
        let makers = foreign.maker.zip(foreign.tier).and_then(|(maker, tier)| built_in_tier(maker, tier));
        let model = match makers.and_then(|name| self.exact(&name).ok()) {
            Some(model) if foreign.is_family => return Ok(model),
            Some(model) => model,
            None => match foreign.tier.and_then(|tier| self.tier(tier)) {
                Some(name) => self.exact(&name)?,
                None => self.usual()?,
            },
        };
        let name = printable(subcontract_core::text::head(name, 200));
        self.warnings.push(format!("the model `{name}` is not available here, so {} is used", model.name()));
        Ok(model)
    }

    /// The model of an agent that asks for none.
    fn usual(&self) -> Result<Model> {
        if let Some(parent) = self.parent {
            return Ok(parent.clone());
        }
        let name = match &self.settings.model {
            Some(ModelChoice::Exact(name)) => Some(name.clone()),
            Some(ModelChoice::Tier(tier)) => self.tier(*tier),
            None => self.tier(Tier::Medium),
        };
        self.exact(&name.ok_or_else(|| self.no_model())?)
    }

    /// A tier that is not configured stays with the provider in use: local work never moves to a cloud.
    fn tier(&self, tier: Tier) -> Option<ModelName> {
        if let Some(name) = self.settings.tiers.get(&tier) {
            return Some(name.clone());
        }
        let configured = match &self.settings.model {
            Some(ModelChoice::Exact(name)) => Some(name),
            _ => self.settings.tiers.get(&Tier::Medium),
        };
        let provider =
            self.parent.map(|parent| &parent.endpoint.provider).or(configured.map(|name| &name.provider));
        match provider {
            Some(provider) => built_in_tier(provider, tier),
            None => BUILT_IN.iter().filter_map(|known| built_in_tier(known.name, tier)).find(|name| {
                self.settings.endpoint(&name.provider).is_ok_and(|it| self.missing_key(it).is_none())
            }),
        }
    }

    fn missing_key<'a>(&self, endpoint: &'a Endpoint) -> Option<&'a str> {
        endpoint.key_env.as_deref().filter(|variable| self.environment.variable(variable).is_none())
    }

    fn exact(&self, name: &ModelName) -> Result<Model> {
        let endpoint = self.settings.endpoint(&name.provider)?;
        if let Some(variable) = self.missing_key(endpoint).filter(|_| !self.settings.keys_are_elsewhere) {
            return Err(Error::usage(format!("{name} needs a key, and {variable} is not set"))
                .hint(format!("set {variable}, or choose another model with --model")));
        }
        let facts = self.settings.models.get(name).copied().unwrap_or_default();
        Ok(Model {
            endpoint: endpoint.clone(),
            id: name.id.clone(),
            context: facts.context.map(u64::from),
            max_output: facts.max_output.map(u64::from),
            price: facts.price.map(|section| price(section, endpoint.api)),
            images: facts.images,
            effort: None,
            temperature: None,
            top_p: None,
        })
    }

    fn no_model(&self) -> Error {
        let variables =
            BUILT_IN.iter().filter_map(|known| self.settings.providers[known.name].key_env.as_ref());
        Error::usage("no model is set up").hint(format!(
            "do one of these:\n  \
             {}set a provider's key: {}\n  \
             use a model that Ollama serves: --model ollama/NAME\n  \
             name any other server under [providers], and set `model`, in {}\n  \
             see it work without a model: subcontract demo",
            super::executors::offers(self.environment),
            joined(variables),
            self.settings.user_file.display(),
        ))
    }
}

/// A cache rate that was left out is taken at its dearest, so that the cost limit holds.
fn price(section: PriceSection, api: Api) -> Price {
    let input = section.input.0;
    let write_surcharge = if api == Api::Anthropic { 1.25 } else { 1.0 };
    let base = Rates {
        input,
        cached: section.cached.map_or(input, |rate| rate.0),
        cache_write: section.cache_write.map_or(input * write_surcharge, |rate| rate.0),
        output: section.output.0,
    };
    Price { base, tiers: Vec::new() }
}
