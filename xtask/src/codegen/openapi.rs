//! The OpenAPI description of the REST routes.

use anyhow::{Context, bail};
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};
use serde_json::{Map, Value, json};

use super::schema::{Route, Schema, comment};

/// OpenAPI gives the format `int64` no meaning on a string.
const INT64: &str = "^-?[0-9]{1,19}$";

pub fn generate(schema: &Schema) -> anyhow::Result<Vec<u8>> {
    let mut schemas = Schemas::default();
    let mut paths = json!({});
    for route in &schema.routes {
        let path = match route.variable() {
            Some(variable) => route.path.replace(variable, parameter_name(variable)),
            None => route.path.clone(),
        };
        paths[path][&route.verb] = operation(route, &mut schemas)?;
    }
    schemas.0.insert("Error".into(), error_schema());
    let document = json!({
        "openapi": "3.0.3",
        "info": {
            "title": "Outrigger sidecar",
            "description": "Generated from proto/ by `cargo xtask codegen`.",
            "version": env!("CARGO_PKG_VERSION"),
            "license": {"name": "Apache-2.0"},
        },
        "servers": [{
            "url": "http://localhost:{port}",
            "variables": {"port": {"default": "9358", "description": "AGONES_SDK_HTTP_PORT"}},
        }],
        "paths": paths,
        "components": {"schemas": schemas.0},
    });
    Ok(format!("{document:#}\n").into_bytes())
}

fn parameter_name(variable: &str) -> &str {
    variable.rsplit('.').next().unwrap_or(variable)
}

fn operation(route: &Route, schemas: &mut Schemas) -> anyhow::Result<Value> {
    let method = &route.method;
    let content = |schema: Value| json!({"application/json": {"schema": schema}});
    let mut reply = schemas.reference(&method.output())?;
    let mut about_reply = "The result.";
    if method.is_server_streaming() {
        reply = json!({"type": "object", "properties": {"result": reply}});
        about_reply = "One object per line, or per text frame after a WebSocket upgrade.";
    }
    let error = json!({"$ref": "#/components/schemas/Error"});
    let mut operation = json!({
        "operationId": method.name(),
        "tags": [method.parent_file().package_name()],
        "description": comment(&method.parent_file(), method.path()),
        "responses": {
            "200": {"description": about_reply, "content": content(reply)},
            "default": {"description": "A refusal.", "content": content(error)},
        },
    });
    if method.is_server_streaming() {
        operation["x-streaming"] = json!(["chunked", "websocket"]);
    }

    let mut parameters = Vec::new();
    if let Some(variable) = route.variable() {
        let name = parameter_name(variable);
        let schema = json!({"type": "string"});
        parameters.push(json!({"name": name, "in": "path", "required": true, "schema": schema}));
    }
    let input = method.input();
    let body = match route.body.as_str() {
        "" => None,
        "*" => Some(schemas.reference(&input)?),
        name => {
            for field in input.fields().filter(|field| field.name() != name) {
                let schema = schemas.field(&field)?;
                parameters
                    .push(json!({"name": field.json_name(), "in": "query", "schema": schema}));
            }
            let field = input.get_field_by_name(name).context("a route's body names no field")?;
            Some(schemas.value(&field.kind())?)
        }
    };
    if let Some(body) = body {
        // An empty body means `{}`, but it is no ping.
        let required = method.is_client_streaming();
        operation["requestBody"] = json!({"required": required, "content": content(body)});
    }
    if !parameters.is_empty() {
        operation["parameters"] = parameters.into();
    }
    Ok(operation)
}

/// The messages that some route refers to.
#[derive(Default)]
struct Schemas(Map<String, Value>);

impl Schemas {
    fn reference(&mut self, message: &MessageDescriptor) -> anyhow::Result<Value> {
        let name = message.full_name();
        if !self.0.contains_key(name) {
            let mut properties = Map::new();
            for field in message.fields() {
                properties.insert(field.name().into(), self.field(&field)?);
            }
            let description = comment(&message.parent_file(), message.path());
            let schema =
                json!({"type": "object", "description": description, "properties": properties});
            self.0.insert(name.into(), schema);
        }
        Ok(json!({"$ref": format!("#/components/schemas/{name}")}))
    }

    fn field(&mut self, field: &FieldDescriptor) -> anyhow::Result<Value> {
        let mut schema = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let value = self.value(&entry.map_entry_value_field().kind())?;
                json!({"type": "object", "additionalProperties": value})
            }
            kind if field.is_list() => json!({"type": "array", "items": self.value(&kind)?}),
            kind => self.value(&kind)?,
        };
        if schema.get("$ref").is_some() {
            // OpenAPI 3.0 ignores the siblings of a reference.
            schema = json!({"type": "object", "nullable": true, "allOf": [schema]});
        }
        let description = comment(&field.parent_file(), field.path());
        if !description.is_empty() {
            schema["description"] = description.into();
        }
        Ok(schema)
    }

    fn value(&mut self, kind: &Kind) -> anyhow::Result<Value> {
        Ok(match kind {
            Kind::String => json!({"type": "string"}),
            Kind::Bool => json!({"type": "boolean"}),
            Kind::Int32 => json!({"type": "integer", "format": "int32"}),
            Kind::Int64 => json!({"type": "string", "format": "int64", "pattern": INT64}),
            Kind::Message(message) => match message.full_name() {
                "google.protobuf.Int64Value" => {
                    json!({"type": "string", "format": "int64", "pattern": INT64, "nullable": true})
                }
                "google.protobuf.FieldMask" => json!({"type": "string"}),
                _ => self.reference(message)?,
            },
            other => bail!("{other:?} has no OpenAPI mapping yet"),
        })
    }
}

fn error_schema() -> Value {
    json!({
        "type": "object",
        "description": "Why a call was refused.",
        "required": ["code", "message", "details"],
        "properties": {
            "code": {"type": "integer", "format": "int32", "description": "The gRPC status code."},
            "message": {"type": "string"},
            "details": {"type": "array", "items": {"type": "object"}},
        },
    })
}
