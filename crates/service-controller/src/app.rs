//! From start to exit: connect, win the Lease, lead, and stand by again.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use kube::Client;
use outrigger_k8s::{ConnectError, Signals};
use outrigger_load_balancer::{self as load_balancer, Owner, Provider};
use tokio::time::{sleep, timeout};

use crate::leader::Elector;
use crate::metrics::Metrics;
use crate::probe::Probe;
use crate::scope::Scope;
use crate::{Options, api, term};

const USER_AGENT: &str = concat!("outrigger-service-controller/", env!("CARGO_PKG_VERSION"));
const CONNECT_PAUSE: Duration = Duration::from_secs(2);

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub(crate) type Shutdown = Shared<BoxFuture<'static, ()>>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(
        "--leader-elect-retry-period must be less than --leader-elect-renew-deadline, and that less \
         than --leader-elect-lease-duration"
    )]
    LeaseTimes,
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error("cannot listen on --health-port {0}")]
    Listen(u16, #[source] std::io::Error),
    #[error("the provider cannot start")]
    Provider(#[source] BoxError),
    #[error("cannot set up the process")]
    Setup(#[source] std::io::Error),
}

/// A whole `main`: [`run`] until SIGTERM or Ctrl-C, with the logs of `own_crate` and ours on stderr.
pub fn main<P: Provider + 'static>(
    own_crate: &'static str,
    options: Options,
    provider: impl AsyncFnOnce(Owner) -> Result<P, BoxError>,
) -> ExitCode {
    outrigger_k8s::logging::init(own_crate, Some(&options.log_level));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.map_err(Error::Setup).and_then(|runtime| {
        let outcome = runtime.block_on(async {
            let mut signals = Signals::new().map_err(Error::Setup)?;
            run(options, provider, async move { signals.next().await }).await
        });
        runtime.shutdown_background();
        outcome
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    tracing::error!("{}", outrigger_k8s::describe(&error));
    ExitCode::FAILURE
}

/// Runs the controller until `shutdown`. It waits out an API server that is away, so an error means
/// that it cannot work as configured. `provider` is called once, when the cluster's id is known.
pub async fn run<P: Provider + 'static>(
    options: Options,
    provider: impl AsyncFnOnce(Owner) -> Result<P, BoxError>,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> Result<(), Error> {
    let (retry, renew) = (options.leader_elect_retry_period, options.leader_elect_renew_deadline);
    if !(retry < renew && renew < options.leader_elect_lease_duration) {
        return Err(Error::LeaseTimes);
    }
    let connections = usize::from(options.concurrent_service_syncs.get()) + 2;
    let kubeconfig = options.kubeconfig.as_deref().filter(|paths| !paths.is_empty());
    let client = outrigger_k8s::connect(kubeconfig, USER_AGENT, connections).await?;
    let metrics = Arc::new(Metrics::new());
    let probe = Probe::start(options.health_address, options.health_port, Arc::clone(&metrics));
    let probe = probe.await.map_err(|cause| Error::Listen(options.health_port, cause))?;
    run_connected(options, client, metrics, probe, provider, shutdown).await
}

/// For our simulation: [`run`] on this client, with no health port.
#[doc(hidden)]
pub async fn run_on<P: Provider + 'static>(
    client: Client,
    options: Options,
    provider: impl AsyncFnOnce(Owner) -> Result<P, BoxError>,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> Result<(), Error> {
    let metrics = Arc::new(Metrics::new());
    run_connected(options, client, metrics, Probe::default(), provider, shutdown).await
}

async fn run_connected<P: Provider + 'static>(
    options: Options,
    client: Client,
    metrics: Arc<Metrics>,
    probe: Probe,
    provider: impl AsyncFnOnce(Owner) -> Result<P, BoxError>,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> Result<(), Error> {
    let shutdown = shutdown.boxed().shared();
    let provider = async { provider(owner(&client, &options).await).await };
    let provider = tokio::select! {
        biased;
        provider = provider => Box::new(provider.map_err(Error::Provider)?),
        () = shutdown.clone() => return Ok(()),
    };
    let scope = Scope::new(options.load_balancer_class.as_deref());
    let controller = Controller { options, scope, client, provider, metrics, probe };
    controller.serve(&shutdown).await.map_err(|cause| Error::Provider(cause.into()))
}

async fn owner(client: &Client, options: &Options) -> Owner {
    let cluster_id = match &options.cluster_id {
        Some(id) => id.clone(),
        None => loop {
            match api::cluster_id(client).await {
                Ok(id) => break id,
                Err(error) => tracing::warn!("cannot read the kube-system namespace: {error}"),
            }
            sleep(CONNECT_PAUSE).await;
        },
    };
    let class = options.load_balancer_class.as_deref();
    tracing::info!(cluster_id, class, version = env!("CARGO_PKG_VERSION"), "starting");
    Owner::new(&cluster_id, class, &options.cluster_name)
}

/// What lasts from one term to the next.
pub(crate) struct Controller {
    pub options: Options,
    pub scope: Scope,
    pub client: Client,
    pub provider: Box<dyn Provider>,
    pub metrics: Arc<Metrics>,
    pub probe: Probe,
}

impl Controller {
    async fn serve(&self, shutdown: &Shutdown) -> load_balancer::Result<()> {
        let lead = async || {
            self.metrics.leader.set(1);
            term::lead(self, shutdown).await
        };
        if !self.options.leader_elect {
            let outcome = lead().await;
            self.end_term().await;
            return outcome;
        }
        let mut elector = Elector::new(self);
        loop {
            let until = tokio::select! {
                biased;
                () = shutdown.clone() => return Ok(()),
                until = elector.acquire() => until,
            };
            tracing::info!("took the Lease");
            let outcome = elector.hold(until, lead()).await;
            self.end_term().await;
            if let Some(outcome) = outcome {
                elector.release().await;
                return outcome;
            }
            tracing::warn!("lost the Lease: balancers stay as they are until a leader acts again");
        }
    }

    async fn end_term(&self) {
        self.metrics.end_term();
        self.probe.set_ready(false);
        self.notify("stop", self.provider.stop()).await;
    }

    /// Gives a provider's call its deadline, and counts it.
    pub async fn call<T>(
        &self,
        operation: &'static str,
        call: impl Future<Output = load_balancer::Result<T>>,
    ) -> load_balancer::Result<T> {
        let deadline = self.options.provider_timeout;
        let late = |_| {
            Err(load_balancer::Error::failed(format!(
                "the provider's {operation} took more than {deadline:?}"
            )))
        };
        let outcome = timeout(deadline, call).await.unwrap_or_else(late);
        self.metrics.count_call(operation, &outcome);
        outcome
    }

    pub async fn notify(&self, operation: &'static str, call: impl Future<Output = ()>) {
        if let Err(error) = self.call(operation, call.map(Ok)).await {
            tracing::warn!("{error}");
        }
    }
}
