//! One declaration of each operation gives its route, its OpenAPI description and the checks of its input.

use std::sync::{Arc, OnceLock};

use axum::extract::{Query, Request, State};
use axum::handler::Handler;
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use axum::{Router, routing};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};
use subcontract_core::{Context, Error, Result, text};
use subcontract_runtime::Problem;

use super::Site;
use super::output::Failure;

const FAILURES: [(u16, &str); 7] = [
    (400, "Bad input or configuration: nothing was started"),
    (401, "The token is missing or wrong"),
    (403, "The Host, the Origin, the project or the session is not allowed"),
    (404, "There is no such agent, run or key"),
    (409, "A conflict, a failed check, or terms beyond the server's: nothing changed"),
    (413, "The body is too large"),
    (500, "The store, the disk, git or the operating system failed"),
];

/// What a handler takes.
pub trait Input {
    fn describe(expected: &mut Expected);
}

/// What a handler gives, as an OpenAPI response's `content`.
pub trait Output {
    fn describe(schemas: &mut SchemaGenerator) -> Value;
}

/// A handler whose arguments and result describe themselves.
pub trait Signature<Arguments> {
    type Output: Output;
    fn describe(expected: &mut Expected);
}

macro_rules! signature {
    ($($argument:ident),*) => {
        impl<F, Done, O, $($argument: Input),*> Signature<($($argument,)*)> for F
        where
            F: Fn($($argument),*) -> Done,
            Done: Future<Output = Result<O, Failure>>,
            O: Output,
        {
            type Output = O;

            fn describe(expected: &mut Expected) {
                $($argument::describe(expected);)*
            }
        }
    };
}
signature!(A);
signature!(A, B);
signature!(A, B, C);

/// What an operation's requests may hold.
#[derive(Default)]
pub struct Expected {
    parameters: Vec<Value>,
    body: Option<Value>,
    validator: OnceLock<jsonschema::Validator>,
}

fn input_schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
    });
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

impl Expected {
    pub fn parameter(&mut self, place: &str, name: &str, mut schema: Value, is_required: bool) {
        // A parameter cannot be null: it is left out.
        for key in ["type", "enum"] {
            if let Some(Value::Array(choices)) = schema.get_mut(key) {
                choices.retain(|choice| !choice.is_null() && choice != "null");
            }
        }
        if let Some(Value::Array(types)) = schema.get_mut("type").filter(|types| types.get(1).is_none()) {
            schema["type"] = types.remove(0);
        }
        let description = schema.as_object_mut().and_then(|schema| schema.remove("description"));
        let mut parameter = json!({"name": name, "in": place, "required": is_required, "schema": schema});
        description.into_iter().for_each(|description| parameter["description"] = description);
        self.parameters.push(parameter);
    }

    pub fn query<T: JsonSchema>(&mut self) {
        let schema = input_schema::<T>();
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            self.parameter("query", name, field.clone(), false);
        }
    }

    pub fn body<T: JsonSchema>(&mut self) {
        let mut schema = input_schema::<T>();
        schema["additionalProperties"] = false.into();
        self.body = Some(schema);
    }

    /// Serde cannot name the field that is wrong within flattened terms, and the schema can.
    pub fn check_body(&self, body: &Value) -> Result<()> {
        let compile = || {
            jsonschema::validator_for(self.body.as_ref().expect("it takes a body")).expect("a derived schema")
        };
        self.validator.get_or_init(compile).validate(body).map_err(|error| {
            let place = match error.instance_path().as_str().trim_start_matches('/') {
                "" => "the body".to_owned(),
                field => format!("`{}`", text::head(field, 200)),
            };
            Error::usage(format!("{place} is wrong: {}", text::clip(&error.to_string(), 400)))
                .hint("/openapi.json describes the fields")
        })
    }

    /// A misspelt filter would otherwise give a wrong list without a word.
    fn check_query(&self, request: &Request) -> Result<()> {
        let known = self.parameters.iter().filter(|parameter| parameter["in"] == "query");
        let known = Vec::from_iter(known.filter_map(|parameter| parameter["name"].as_str()));
        let Query(given) =
            Query::<Vec<(String, String)>>::try_from_uri(request.uri()).or_usage(|| "bad query")?;
        match given.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            Some((name, _)) => Err(Error::usage(format!("unknown parameter `{}`", text::head(name, 200)))
                .hint(format!("this path takes: {}", known.join(", ")))),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Get,
    /// It is carried through even if the client hangs up, as is `Delete`.
    Post,
    /// A POST that ends when its client hangs up.
    Await,
    Delete,
}

pub struct Api {
    router: Router<Arc<Site>>,
    paths: Map<String, Value>,
    schemas: SchemaGenerator,
}

impl Api {
    pub fn new() -> Self {
        let settings = SchemaSettings::draft2020_12().for_serialize().with(|settings| {
            settings.definitions_path = "/components/schemas".into();
        });
        Self { router: Router::new(), paths: Map::new(), schemas: settings.into_generator() }
    }

    /// The handler's name is the operation's.
    pub fn add<H, T, A>(mut self, verb: Verb, path: &str, handler: H, summary: &str) -> Self
    where
        H: Handler<T, Arc<Site>> + Signature<A>,
        T: 'static,
    {
        let method = match verb {
            Verb::Get => Method::GET,
            Verb::Post | Verb::Await => Method::POST,
            Verb::Delete => Method::DELETE,
        };
        let mut expected = Expected::default();
        for name in path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}')) {
            expected.parameter("path", name, json!({"type": "string", "minLength": 1}), true);
        }
        <H as Signature<A>>::describe(&mut expected);
        let mut operation = json!({
            "operationId": std::any::type_name::<H>().rsplit("::").next(),
            "summary": summary,
            "parameters": expected.parameters,
            "responses": {"200": {"description": "Done", "content": H::Output::describe(&mut self.schemas)}},
        });
        for (status, _) in FAILURES {
            operation["responses"][status.to_string()] =
                json!({"$ref": format!("#/components/responses/{status}")});
        }
        if let Some(schema) = &expected.body {
            let is_required = schema.get("required").is_some();
            operation["requestBody"] =
                json!({"required": is_required, "content": {"application/json": {"schema": schema}}});
        }
        self.paths.entry(path).or_insert(json!({}))[method.as_str().to_lowercase()] = operation;
        let expected = Arc::new(expected);
        let checked = move |State(site): State<Arc<Site>>, request: Request| {
            answer(verb, expected, handler, site, request)
        };
        let filter = routing::MethodFilter::try_from(method).expect("a usual method");
        Self { router: self.router.route(path, routing::on(filter, checked)), ..self }
    }

    /// The routes, and their OpenAPI document.
    pub fn finish(mut self) -> (Router<Arc<Site>>, Arc<Value>) {
        let content = json!({"application/json": {"schema": self.schemas.subschema_for::<Problem>()}});
        let failure = |(status, about): (u16, &str)| {
            (status.to_string(), json!({"description": about, "content": content}))
        };
        let document = json!({
            "openapi": "3.1.0",
            "info": {"title": "Subcontract", "version": env!("CARGO_PKG_VERSION")},
            "security": [{"token": []}],
            "paths": self.paths,
            "components": {
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
                "responses": Map::from_iter(FAILURES.map(failure)),
                "schemas": self.schemas.take_definitions(true),
            },
        });
        (self.router, Arc::new(document))
    }
}

async fn answer<T>(
    verb: Verb,
    expected: Arc<Expected>,
    handler: impl Handler<T, Arc<Site>>,
    site: Arc<Site>,
    mut request: Request,
) -> Result<Response, Failure> {
    expected.check_query(&request)?;
    request.extensions_mut().insert(expected);
    if matches!(verb, Verb::Get | Verb::Await) {
        return Ok(handler.call(request, site).await);
    }
    let changing = Arc::clone(&site.changing).read_owned().await;
    let work = handler.call(request, site);
    let task = tokio::spawn(async move { (work.await, changing).0 });
    Ok(task.await.or_system(|| "an internal task failed")?.into_response())
}
