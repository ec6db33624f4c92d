//! A route together with its description.

use std::sync::Arc;

use axum::{
    handler::Handler,
    routing::{self, MethodRouter},
};
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::shapes::Refusal;
use crate::{
    server::{Context, Routes, body_limit::limited},
    wire::API,
};

const JSON: &str = "application/json";

type Shape = fn(&mut SchemaGenerator) -> Schema;

pub struct Operation {
    method: &'static str,
    path: &'static str,
    handler: MethodRouter<Arc<Context>>,
    /// What needs no generator.
    described: Value,
    headers: Vec<Value>,
    query: Option<Shape>,
    body: Option<Shape>,
    reply: (&'static str, Shape),
}

impl Operation {
    pub fn get<T: 'static>(path: &'static str, handler: impl Handler<T, Arc<Context>>) -> Self {
        Self::new("get", path, routing::get(handler))
    }

    pub fn post<T: 'static>(path: &'static str, handler: impl Handler<T, Arc<Context>>) -> Self {
        Self::new("post", path, routing::post(handler))
    }

    fn new(method: &'static str, path: &'static str, handler: MethodRouter<Arc<Context>>) -> Self {
        let (described, headers, reply) = (json!({}), Vec::new(), (JSON, Value::json_schema as Shape));
        Self { method, path, handler, described, headers, query: None, body: None, reply }
    }

    pub fn about(mut self, id: &str, summary: &str, needs: &str) -> Self {
        self.described["operationId"] = id.into();
        self.described["summary"] = summary.into();
        self.described["description"] = format!("Needs {needs}.").into();
        self
    }

    pub fn header(mut self, name: &str, meaning: &str) -> Self {
        let schema = json!({"type": "string"});
        self.headers.push(json!({"in": "header", "name": name, "description": meaning, "schema": schema}));
        self
    }

    pub fn query<T: JsonSchema>(self) -> Self {
        Self { query: Some(T::json_schema), ..self }
    }

    pub fn takes<T: JsonSchema>(self, max_bytes: usize) -> Self {
        let handler = limited(self.handler, max_bytes);
        Self { body: Some(SchemaGenerator::subschema_for::<T>), handler, ..self }
    }

    pub fn returns<T: JsonSchema>(self) -> Self {
        Self { reply: (JSON, SchemaGenerator::subschema_for::<T>), ..self }
    }

    pub fn streams(self, media_type: &'static str) -> Self {
        Self { reply: (media_type, String::json_schema), ..self }
    }

    pub fn or_no_content(mut self, when: &str) -> Self {
        self.described["responses"]["204"] = json!({"description": when});
        self
    }

    pub fn route(routes: Routes, operation: Self) -> Routes {
        routes.route(operation.path, operation.handler)
    }

    fn describe(&self, schemas: &mut SchemaGenerator) -> Value {
        let mut described = self.described.clone();
        let variables = self.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let in_path = variables
            .map(|name| json!({"in": "path", "name": name, "required": true, "schema": {"type": "string"}}));
        let in_query = self.query.map(|shape| query_parameters(&shape(schemas))).unwrap_or_default();
        described["parameters"] = in_path.chain(in_query).chain(self.headers.clone()).collect();
        if let Some(shape) = self.body {
            described["requestBody"] =
                json!({"required": true, "content": {JSON: {"schema": shape(schemas)}}});
        }
        let (media_type, shape) = self.reply;
        described["responses"]["200"] =
            json!({"description": "Success.", "content": {media_type: {"schema": shape(schemas)}}});
        described["responses"]["default"] = json!({"$ref": "#/components/responses/Refusal"});
        described
    }
}

fn query_parameters(query: &Schema) -> Vec<Value> {
    let is_required = |name: &str| {
        query.get("required").and_then(Value::as_array).is_some_and(|names| names.contains(&name.into()))
    };
    let fields = query.get("properties").and_then(Value::as_object).into_iter().flatten();
    let parameter = |(name, schema): (&String, &Value)| json!({"in": "query", "name": name, "required": is_required(name), "schema": schema});
    fields.map(parameter).collect()
}

pub fn document(operations: &[Operation]) -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let (mut schemas, mut paths) = (settings.into_generator(), Map::new());
    for operation in operations {
        paths.entry(operation.path).or_insert(Value::Null)[operation.method] =
            operation.describe(&mut schemas);
    }
    let refusal = json!({
        "description": "A refusal. A request that cannot be parsed, or is too long, gets plain text.",
        "headers": {"Retry-After": {"description": "Seconds, with 429 and 503.", "schema": {"type": "integer"}}},
        "content": {
            JSON: {"schema": schemas.subschema_for::<Refusal>()},
            "text/plain": {"schema": {"type": "string"}},
        },
    });
    let mut document = json!({
        "openapi": "3.1.0",
        "info": {"title": "aedile", "version": "v1"},
        "servers": [{"url": API}],
        "security": [{"token": []}, {"certificate": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}, "certificate": {"type": "mutualTLS"}},
            "responses": {"Refusal": refusal},
            "schemas": schemas.take_definitions(true),
        },
    });
    document.sort_all_objects();
    document
}
