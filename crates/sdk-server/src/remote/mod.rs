//! The subcommands: each is one request to a running local sidecar.

mod bodies;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use axum::body::Body;
use http::header::{CONTENT_TYPE, HOST};
use http::{Request, StatusCode};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::config::{Command, Target};
use crate::{console, net};

const RETRY: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REPLY: usize = 16 << 20;

struct Failure {
    message: String,
    /// Whether nothing happened, and might later.
    may_pass: bool,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { message, may_pass: false }
    }
}

/// Prints the server on standard output, and warnings or the error on standard error.
pub async fn run(command: &Command) -> ExitCode {
    // A closed pipe, as after `| head`, undoes nothing.
    let complain = |kind, text: &str| drop(writeln!(io::stderr(), "{kind}: {}", printable(text)));
    match send(command).await {
        Ok(reply) => {
            let warnings = reply["warnings"].as_array().into_iter().flatten();
            warnings.filter_map(Value::as_str).for_each(|text| complain("warning", text));
            let _ = writeln!(io::stdout(), "{reply:#}");
            ExitCode::SUCCESS
        }
        Err(failure) => {
            complain("error", &failure.message);
            ExitCode::FAILURE
        }
    }
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

async fn send(command: &Command) -> Result<Value, Failure> {
    let (target, action, body) = match command {
        Command::Allocate(args) => (&args.target, "allocate", bodies::allocation(args)?),
        Command::Edit(args) => (&args.target, "metadata", bodies::edit(args)?),
        Command::Delete(target) => (target, "delete", String::new()),
        Command::Reset(target) => (target, "reset", String::new()),
    };
    let wait = if let Command::Allocate(args) = command { args.wait } else { Duration::ZERO };
    // A reset waits out the game's grace period, however long.
    let patience = if let Command::Reset(_) = command { Duration::MAX } else { PATIENCE };
    let started = Instant::now();
    loop {
        match post(target, action, body.clone(), patience).await {
            Err(failure) if failure.may_pass && started.elapsed() < wait => sleep(RETRY).await,
            outcome => return outcome,
        }
    }
}

async fn post(
    target: &Target,
    action: &str,
    body: String,
    patience: Duration,
) -> Result<Value, Failure> {
    let authority = net::authority(&target.address, target.http_port);
    let connected = timeout(PATIENCE, TcpStream::connect(&authority)).await;
    let socket = connected.unwrap_or(Err(io::ErrorKind::TimedOut.into())).map_err(|cause| {
        let advice = "start one with sdk-server --local, or pass its --http-port";
        let message = format!("no sidecar answers at {authority}: {cause}; {advice}");
        Failure { message, may_pass: true }
    })?;
    let request = Request::post(format!("{}{action}", console::API))
        .header(HOST, &authority)
        .header(CONTENT_TYPE, "application/json");
    let exchange = async {
        let (mut sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        let (head, reply) =
            sender.send_request(request.body(Body::from(body))?).await?.into_parts();
        let reply = axum::body::to_bytes(Body::new(reply), MAX_REPLY).await?;
        Ok::<_, Box<dyn Error + Send + Sync>>((head.status, reply))
    };
    let exchanged = timeout(patience, exchange).await.unwrap_or_else(|late| Err(late.into()));
    let (status, reply) =
        exchanged.map_err(|cause| format!("no HTTP reply from {authority}: {cause}"))?;
    let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
    match (status, reply["message"].as_str()) {
        (StatusCode::OK, _) if reply["gameServerName"].is_string() => Ok(reply),
        (StatusCode::NOT_FOUND, _) | (_, None) => {
            Err(format!("{authority} is not an Outrigger sidecar in local mode ({status})").into())
        }
        (_, Some(message)) => {
            Err(Failure { message: message.into(), may_pass: status == StatusCode::CONFLICT })
        }
    }
}
