//! The three verbs that the stock Agones role grants: list, watch and patch.

use std::time::Duration;

use futures_util::{Stream, StreamExt};
use http::header::CONTENT_TYPE;
use kube::Client;
use kube::core::WatchEvent;
use outrigger_gameserver::{GameServer, Outcome};
use outrigger_k8s::{describe, never_left};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

const REQUEST_DEADLINE: Duration = Duration::from_secs(30);
const MAX_CAUSE: usize = 500;

#[derive(Clone)]
pub struct Api {
    client: Client,
    collection: String,
    name: String,
}

/// The result of a list by name.
#[derive(Deserialize)]
pub struct Listing {
    metadata: ListMetadata,
    items: Vec<GameServer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListMetadata {
    resource_version: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", describe(.0.as_ref()))]
    Kube(Box<kube::Error>),
    #[error("no reply within {0:?}")]
    Timeout(Duration),
}

impl Error {
    /// The HTTP status, if the API server itself gave this error.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Kube(error) if let kube::Error::Api(status) = &**error => Some(status.code),
            _ => None,
        }
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Kube(error.into())
    }
}

impl Listing {
    /// The version to watch from, and the object if it exists.
    pub fn into_parts(self) -> (String, Option<GameServer>) {
        (self.metadata.resource_version, self.items.into_iter().next())
    }
}

impl Api {
    pub fn new(client: Client, namespace: &str, name: &str) -> Self {
        let collection =
            format!("/apis/agones.dev/v1/namespaces/{}/gameservers", escape(namespace));
        Self { client, collection, name: escape(name) }
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// With no `resourceVersion` in the query, a list is a consistent read.
    pub async fn list(&self) -> Result<Listing, Error> {
        self.request(http::Request::get(self.selection()).body(Vec::new())).await
    }

    pub async fn watch(
        &self,
        version: &str,
        lifetime: Duration,
    ) -> Result<impl Stream<Item = Result<WatchEvent<GameServer>, Error>> + use<>, Error> {
        let uri = format!(
            "{}&watch=true&allowWatchBookmarks=true&resourceVersion={}&timeoutSeconds={}",
            self.selection(),
            escape(version),
            lifetime.as_secs()
        );
        let request = http::Request::get(uri).body(Vec::new()).map_err(kube::Error::HttpError)?;
        Ok(self.client.request_events(request).await?.map(|event| Ok(event?)))
    }

    pub async fn read(&self) -> Outcome {
        match self.list().await.map(Listing::into_parts) {
            Ok((_, Some(object))) => Outcome::Object(object.into()),
            Ok((_, None)) => Outcome::Missing,
            Err(error) => Outcome::Failed(error.to_string()),
        }
    }

    pub async fn patch(&self, patch: String) -> Outcome {
        let request = http::Request::patch(format!("{}/{}", self.collection, self.name))
            .header(CONTENT_TYPE, "application/merge-patch+json")
            .body(patch.into_bytes());
        self.request(request).await.map_or_else(failed_patch, Outcome::Object)
    }

    async fn request<T: DeserializeOwned>(
        &self,
        request: http::Result<http::Request<Vec<u8>>>,
    ) -> Result<T, Error> {
        let reply = self.client.request_text(request.map_err(kube::Error::HttpError)?);
        let text = tokio::time::timeout(REQUEST_DEADLINE, reply)
            .await
            .map_err(|_| Error::Timeout(REQUEST_DEADLINE))??;
        Ok(serde_json::from_str(&text).map_err(kube::Error::SerdeError)?)
    }

    fn selection(&self) -> String {
        format!("{}?fieldSelector=metadata.name%3D{}", self.collection, self.name)
    }
}

fn escape(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn failed_patch(error: Error) -> Outcome {
    let mut cause = error.to_string();
    cause.truncate(cause.floor_char_boundary(MAX_CAUSE));
    match error {
        Error::Kube(error) => match *error {
            kube::Error::Api(status) => by_status(status.code, &status.message, cause),
            error if never_left(&error) => Outcome::Failed(cause),
            _ => Outcome::Unknown(cause),
        },
        Error::Timeout(_) => Outcome::Unknown(cause),
    }
}

fn by_status(code: u16, message: &str, cause: String) -> Outcome {
    // Admission can deny with any code. A plain 403 is RBAC, which someone may yet put right.
    let is_denied =
        ["denied the request", "denied request"].iter().any(|text| message.contains(text));
    let is_too_large =
        ["request is too large", "larger than max"].iter().any(|text| message.contains(text));
    match code {
        409 if !is_denied => Outcome::Conflict,
        400 | 413 | 422 => Outcome::Refused(cause),
        400..500 if is_denied && code != 429 => Outcome::Refused(cause),
        500 if is_too_large => Outcome::Refused(cause),
        404 => Outcome::Missing,
        401 | 403 | 429 => Outcome::Failed(cause),
        _ => Outcome::Unknown(cause),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_api_error_reads_as_its_message() {
        let status = serde_json::from_str(r#"{"code": 403, "message": "no entry"}"#).unwrap();
        assert_eq!(Error::from(kube::Error::Api(status)).to_string(), "no entry (HTTP 403)");
    }

    #[test]
    fn only_a_verdict_on_the_content_drops_a_change() {
        let outcome = |code, message| format!("{:?}", by_status(code, message, String::new()));
        for (code, message, expected) in [
            (409, "the object has been modified", "Conflict"),
            (422, "is invalid", "Refused"),
            (403, "admission webhook \"x\" denied the request: no", "Refused"),
            (403, "User \"x\" cannot patch resource", "Failed"),
            (500, "etcdserver: request is too large", "Refused"),
            (500, "failed calling webhook", "Unknown"),
            (504, "Timeout: request did not complete", "Unknown"),
            (429, "too many requests", "Failed"),
            (404, "not found", "Missing"),
        ] {
            assert!(outcome(code, message).starts_with(expected), "{code} {message}");
        }
    }
}
