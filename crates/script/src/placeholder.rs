//! Makes up a value in the shape of a JSON Schema.

use serde_json::{Map, Value};

pub const TEXT: &str = "placeholder";

/// Past this depth only what is required is filled in, which ends a schema that refers to itself.
const FULL_DEPTH: usize = 8;
const MAX_DEPTH: usize = 40;
const MAX_VALUES: usize = 10_000;
/// Of the keywords that are copied and the strings that are made, either of which a list multiplies.
const MAX_BYTES: usize = 8 << 20;

/// Booleans are true and lists have an item, so that a script goes on to its later calls.
/// `pattern`, `not` and conditions are not followed.
pub fn placeholder(schema: &Value) -> Value {
    Maker { root: schema, left: MAX_VALUES, bytes: 0 }.value(schema, 0, 0)
}

struct Maker<'a> {
    root: &'a Value,
    left: usize,
    bytes: usize,
}

type Keywords = Map<String, Value>;

impl Maker<'_> {
    /// `variant` tells the items of one list apart.
    fn value(&mut self, schema: &Value, depth: usize, variant: usize) -> Value {
        let mut keywords = Keywords::new();
        self.gather(schema, depth, &mut keywords);
        // A schema such as `true` has no keywords, and its value counts all the same.
        self.left = self.left.saturating_sub(usize::from(!schema.is_object()));
        if depth > MAX_DEPTH || self.left == 0 {
            return Value::Null;
        }
        if let Some(value) = keywords.get("const") {
            return value.clone();
        }
        if let Some(Value::Array(values)) = keywords.get("enum") {
            return values.get(variant).or(values.first()).cloned().unwrap_or_default();
        }
        match kind(&keywords, depth) {
            "object" => self.object(&keywords, depth, variant),
            "array" => self.array(&keywords, depth),
            "integer" => number(&keywords, true, variant),
            "number" => number(&keywords, false, variant),
            "boolean" => true.into(),
            "null" => Value::Null,
            _ => {
                let text = string(&keywords, variant);
                self.count(text.len());
                text.into()
            }
        }
    }

    fn count(&mut self, bytes: usize) {
        self.bytes += bytes;
        if self.bytes > MAX_BYTES {
            self.left = 0;
        }
    }

    /// Lays the schema, what it refers to and one of its alternatives over each other.
    fn gather(&mut self, schema: &Value, depth: usize, into: &mut Keywords) {
        let Some(keywords) = schema.as_object().filter(|_| depth <= MAX_DEPTH && self.left > 0) else {
            return;
        };
        self.left -= 1;
        for (name, value) in
            keywords.iter().filter(|(name, _)| !matches!(name.as_str(), "$defs" | "definitions"))
        {
            self.count(value.to_string().len());
            match (name.as_str(), into.get_mut(name), value) {
                ("properties", Some(Value::Object(known)), Value::Object(more)) => known.extend(more.clone()),
                ("required", Some(Value::Array(known)), Value::Array(more)) => known.extend(more.clone()),
                (_, None, _) => drop(into.insert(name.clone(), value.clone())),
                _ => {}
            }
        }
        let list = |name: &str| schema[name].as_array().map_or(&[][..], Vec::as_slice);
        let wants_null = depth > FULL_DEPTH;
        let alternatives = ["anyOf", "oneOf"].into_iter().filter_map(|name| {
            list(name).iter().find(|option| (option["type"] == "null") == wants_null).or(list(name).first())
        });
        let target = schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
        for part in target.into_iter().chain(list("allOf")).chain(alternatives) {
            self.gather(part, depth + 1, into);
        }
    }

    fn object(&mut self, keywords: &Keywords, depth: usize, variant: usize) -> Value {
        let properties = keywords.get("properties").and_then(Value::as_object);
        let optional = properties.filter(|_| depth <= FULL_DEPTH).into_iter().flatten();
        let optional = optional.filter(|(_, schema)| **schema != false).map(|(name, _)| name.as_str());
        let required = keywords.get("required").and_then(Value::as_array).into_iter().flatten();
        let mut object = Map::new();
        for name in optional.chain(required.filter_map(Value::as_str)) {
            let schema =
                properties.and_then(|known| known.get(name)).or(keywords.get("additionalProperties"));
            object
                .entry(name)
                .or_insert_with(|| self.value(schema.unwrap_or(&Value::Null), depth + 1, variant));
        }
        object.into()
    }

    fn array(&mut self, keywords: &Keywords, depth: usize) -> Value {
        let items = keywords.get("items").unwrap_or(&Value::Null);
        let first = keywords.get("prefixItems").unwrap_or(items).as_array().map_or(&[][..], Vec::as_slice);
        let length =
            length(keywords, "minItems", "maxItems", first.len().max(usize::from(depth <= FULL_DEPTH)));
        (0..length.min(self.left))
            .map(|index| self.value(first.get(index).unwrap_or(items), depth + 1, index))
            .collect()
    }
}

fn kind(keywords: &Keywords, depth: usize) -> &str {
    let has = |names: [&str; 2]| names.iter().any(|name| keywords.contains_key(*name));
    match keywords.get("type") {
        Some(Value::String(name)) => name,
        Some(Value::Array(names)) => {
            let fitting = names.iter().find(|name| (*name == "null") == (depth > FULL_DEPTH));
            fitting.or(names.first()).and_then(Value::as_str).unwrap_or_default()
        }
        _ if has(["properties", "required"]) => "object",
        _ if has(["items", "prefixItems"]) => "array",
        _ if has(["minimum", "maximum"]) => "number",
        _ => "string",
    }
}

fn length(keywords: &Keywords, least: &str, most: &str, wanted: usize) -> usize {
    let bound =
        |name| keywords.get(name).and_then(Value::as_u64).map(|bound| bound.min(MAX_VALUES as u64) as usize);
    wanted.max(bound(least).unwrap_or(0)).min(bound(most).unwrap_or(usize::MAX))
}

fn string(keywords: &Keywords, variant: usize) -> String {
    let text = match keywords.get("format").and_then(Value::as_str) {
        Some("date-time") => "2000-01-01T00:00:00Z".into(),
        Some("date") => "2000-01-01".into(),
        Some("email") => "placeholder@example.com".into(),
        Some("uri" | "url") => "https://example.com/".into(),
        Some("uuid") => "00000000-0000-4000-8000-000000000000".into(),
        _ if variant > 0 => format!("{variant} {TEXT}"),
        _ => TEXT.to_owned(),
    };
    text.chars().cycle().take(length(keywords, "minLength", "maxLength", text.len())).collect()
}

fn number(keywords: &Keywords, whole: bool, variant: usize) -> Value {
    let get = |name: &str| keywords.get(name).and_then(Value::as_f64);
    let (minimum, above, maximum, below) =
        (get("minimum"), get("exclusiveMinimum"), get("maximum"), get("exclusiveMaximum"));
    let fits = |number: &f64| {
        minimum.is_none_or(|bound| *number >= bound)
            && above.is_none_or(|bound| *number > bound)
            && maximum.is_none_or(|bound| *number <= bound)
            && below.is_none_or(|bound| *number < bound)
    };
    let step = get("multipleOf").filter(|step| *step > 0.0).unwrap_or(1.0);
    let (low, high) = (minimum.or(above), maximum.or(below));
    let near = [Some(step), low, high].into_iter().flatten().flat_map(|bound| {
        [variant as f64, 0.0, 1.0, -1.0].map(|steps| ((bound / step).ceil() + steps) * step)
    });
    let middle = low.zip(high).filter(|_| !whole).map(|(low, high)| f64::midpoint(low, high));
    let number = near.chain(middle).find(fits).unwrap_or(step);
    if number.fract() == 0.0 { (number as i64).into() } else { number.into() }
}
