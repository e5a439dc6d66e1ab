//! The start of every request under one contract, held once for all the agents that share it.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use subcontract_core::{Contract, Model};

use crate::warmth::Warmth;
use crate::{family, lock, wire};

static SHARED: Mutex<BTreeMap<u64, Weak<Prefix>>> = Mutex::new(BTreeMap::new());

pub(crate) struct Prefix {
    pub(crate) model: Model,
    /// The body up to where the first message goes: the model's id, the tools, the system prompt.
    pub(crate) head: Bytes,
    pub(crate) has_tools: bool,
    /// `None` where the prefix is too short to be cached.
    pub(crate) warmth: Option<Warmth>,
}

impl Prefix {
    pub(crate) fn of(contract: &Contract) -> Arc<Self> {
        let model = &contract.model;
        let head = wire::of(model).head(contract);
        let mut hasher = DefaultHasher::new();
        (&head, &model.endpoint.base_url, model.effort).hash(&mut hasher);
        let key = hasher.finish();
        let mut shared = lock(&SHARED);
        let known = shared.get(&key).and_then(Weak::upgrade);
        if let Some(known) = known.filter(|known| known.head == head && known.model == *model) {
            return known;
        }
        // Tool schemas run to about three bytes a token, prose to four.
        let cacheable = head.len() / 3 >= family::cache_minimum(&model.id);
        let prefix = Arc::new(Self {
            model: model.clone(),
            head: head.into_bytes().into_boxed_slice().into(),
            has_tools: !contract.definitions.is_empty(),
            warmth: cacheable.then(Warmth::default),
        });
        shared.retain(|_, prefix| prefix.strong_count() > 0);
        shared.insert(key, Arc::downgrade(&prefix));
        prefix
    }
}
