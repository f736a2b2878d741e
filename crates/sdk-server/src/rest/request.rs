//! Putting a request message together from the path, the query and the body.

use axum::body::Body;
use outrigger_gameserver::Refusal;
use outrigger_proto::{Route, Rpc};
use serde_json::{Map, Value, json};

use crate::calls::{bad_json, check_list_fields};

/// The same as for a gRPC message.
const MAX_BODY: usize = 4 << 20;

pub type Object = Map<String, Value>;

pub async fn receive(body: Body) -> Result<bytes::Bytes, Refusal> {
    axum::body::to_bytes(body, MAX_BODY).await.map_err(|cause| {
        Refusal::InvalidArgument(format!("cannot read a body of at most 4 MiB: {cause}"))
    })
}

/// The request message as JSON.
pub async fn read(
    route: &Route,
    variable: String,
    query: Option<&str>,
    body: Body,
) -> Result<Value, Refusal> {
    // Read even where it has no use (Unity sends one with each GET), to keep the connection.
    let bytes = receive(body).await?;
    let mut message = match route.body {
        "" => Value::Object(Object::new()),
        "*" => first_object(&bytes)?.into(),
        field => {
            let body = first_object(&bytes)?;
            let mut message = json!({});
            if route.rpc == Rpc::UpdateList {
                message["update_mask"] = list_mask(query, &body)?.into();
            }
            message[field] = body.into();
            message
        }
    };
    if let Some(path) = route.variable() {
        *path.split('.').fold(&mut message, |parent, field| &mut parent[field]) = variable.into();
    }
    Ok(message)
}

/// What follows the object is ignored, as Agones ignores it.
fn first_object(bytes: &[u8]) -> Result<Object, Refusal> {
    let first = serde_json::Deserializer::from_slice(bytes).into_iter().next();
    first.transpose().map(Option::unwrap_or_default).map_err(bad_json)
}

fn list_mask(query: Option<&str>, body: &Object) -> Result<String, Refusal> {
    let keys: Vec<String> = body.keys().cloned().collect();
    check_list_fields(&keys)?;
    let given: Vec<String> = form_urlencoded::parse(query.unwrap_or_default().as_bytes())
        .filter(|(name, mask)| matches!(&**name, "updateMask" | "update_mask") && !mask.is_empty())
        .map(|(_, mask)| mask.into_owned())
        .collect();
    Ok(if given.is_empty() { keys } else { given }.join(","))
}
