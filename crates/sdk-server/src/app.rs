//! The life of the process: start, serve, store what is left, exit.

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use outrigger_gameserver::Mode;
use outrigger_k8s::{ConnectError, Signals};
use tokio::time::{sleep, timeout};

use crate::cluster::Cluster;
use crate::config::Config;
use crate::game::{Game, GameError};
use crate::local::{ManifestError, Rehearsal};
use crate::net::{Connections, ListenError, Listener};
use crate::sidecar::Sidecar;
use crate::transcript::{Mismatch, Transcript};
use crate::{grpc, probe, rest};

/// How long the last replies and events get, once nothing is left to store.
const FAREWELL: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot set up the process")]
    Setup(#[source] io::Error),
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    #[error("cannot start in cluster mode (to run without Kubernetes, pass --local)")]
    Connect(#[from] ConnectError),
    #[error(
        "cluster mode needs --gameserver-name and --pod-namespace, or GAMESERVER_NAME and \
         POD_NAMESPACE (to run without Kubernetes, pass --local)"
    )]
    Unnamed,
    #[error(transparent)]
    Test(#[from] Mismatch),
    #[error(transparent)]
    Game(#[from] GameError),
}

impl Error {
    pub fn exit_code(&self) -> ExitCode {
        match self {
            Self::Game(error) => error.exit_code().into(),
            _ => ExitCode::FAILURE,
        }
    }
}

pub async fn run(config: Config) -> Result<ExitCode, Error> {
    let mut signals = Signals::new().map_err(Error::Setup)?;
    let game = config.game.split_first().map(|(program, args)| Game::new(program, args));
    let game = game.transpose().map_err(Error::Setup)?;
    let transcript = config.test.as_deref().map(|calls| Transcript::new(calls, &config.sdk_name));
    let sidecar = Sidecar::new(config.policy(), transcript);
    let cluster = match config.mode() {
        Mode::Cluster => Some(connect(&config).await?),
        Mode::Local => None,
    };

    let mut health_port = None;
    if cluster.is_some() {
        let listener = Listener::bind("--health-port", "", config.health_port)?;
        health_port = Some(listener.port());
        probe::serve(listener, &sidecar);
    }
    if config.delay > 0 {
        tracing::info!("waiting {} s before serving", config.delay);
        tokio::select! {
            () = sleep(Duration::from_secs(config.delay)) => {}
            () = signals.next() => return conclude(&sidecar, 0),
        }
    }

    let events = cluster.as_ref().map(|cluster| cluster.follow(&sidecar));
    let mut rehearsal = None;
    if cluster.is_none() {
        tokio::select! {
            biased;
            started = Rehearsal::start(&config, &sidecar, game) => rehearsal = Some(started?),
            () = signals.next() => return conclude(&sidecar, 0),
        }
    }
    let connections = serve(&config, &sidecar, health_port, rehearsal.as_mut())?;
    // A game gets the signals, and the sidecar serves it to its end.
    let game = rehearsal.and_then(|rehearsal| rehearsal.play(&config)).map(tokio::spawn);
    if game.is_none() {
        tokio::spawn(terminate_on_request(sidecar.clone(), signals, config.timeout()));
    }
    match cluster {
        Some(mut cluster) => sidecar.drive(|request| cluster.send(request, &sidecar)).await,
        None => sidecar.drive(drop).await,
    }

    let farewell = async {
        connections.close().await;
        if let Some(events) = events {
            let _ = events.await;
        }
    };
    let _ = timeout(FAREWELL, farewell).await;
    let code = match game {
        Some(game) => game.await.map_err(|cause| Error::Setup(cause.into()))??,
        None => 0,
    };
    conclude(&sidecar, code)
}

/// In test mode, the verdict on the calls comes before the game's own exit code.
fn conclude(sidecar: &Sidecar, code: u8) -> Result<ExitCode, Error> {
    sidecar.verdict()?;
    Ok(code.into())
}

async fn connect(config: &Config) -> Result<Cluster, Error> {
    let (Some(name), Some(namespace)) = (&config.gameserver_name, &config.pod_namespace) else {
        return Err(Error::Unnamed);
    };
    if config.file.is_some() {
        tracing::warn!("--file has no effect without --local");
    }
    Ok(Cluster::connect(config.kubeconfig.as_deref(), namespace, name).await?)
}

fn serve(
    config: &Config,
    sidecar: &Sidecar,
    health_port: Option<u16>,
    rehearsal: Option<&mut Rehearsal>,
) -> Result<Connections, Error> {
    let grpc = Listener::bind("--grpc-port", &config.address, config.grpc_port)?;
    let http = Listener::bind("--http-port", &config.address, config.http_port)?;
    tracing::info!(
        grpc_port = grpc.port(),
        http_port = http.port(),
        health_port,
        version = env!("CARGO_PKG_VERSION"),
        "listening for gRPC on {grpc} and for REST on http://{http}"
    );
    let console = rehearsal.map(|rehearsal| rehearsal.open(config, grpc.port(), http.port()));
    let connections = Connections::new();
    grpc::serve(grpc, sidecar, &connections);
    rest::serve(http, sidecar, &connections, console);
    Ok(connections)
}

async fn terminate_on_request(sidecar: Sidecar, mut signals: Signals, timeout: Option<Duration>) {
    tokio::select! {
        () = signals.next() => tracing::info!("stopping on a signal"),
        () = sleep(timeout.unwrap_or_default()), if timeout.is_some() => {
            tracing::info!("stopping at the end of --timeout");
        }
    }
    loop {
        sidecar.terminate();
        signals.next().await;
    }
}
