//! Local and test mode: the GameServer comes from a manifest, or is the built-in one.

pub mod allocation;
pub mod document;
pub mod manifest;
pub mod objects;
mod rehearsal;
mod stage;
mod typos;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::sync::watch;

use crate::config::Config;
use crate::sidecar::Sidecar;
use document::Problem;
use objects::Identity;
pub use rehearsal::Rehearsal;
pub use stage::Stage;
use stage::Template;

/// Reading the file is the one way to see every kind of save: in place, by rename, behind a
/// symbolic link, or on a mount that reports no changes.
const POLL: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error("{}", .1.in_file(.0))]
    Invalid(PathBuf, Problem),
}

struct Local {
    file: Option<PathBuf>,
    identity: Identity,
    grace_period: Option<Duration>,
    /// Whether the manifest's `sdkServer.logLevel` applies, for want of a flag.
    follows_log_level: bool,
}

impl Local {
    fn new(config: &Config) -> Self {
        Self {
            file: config.manifest(),
            identity: Identity::new(config),
            grace_period: config.grace_period,
            follows_log_level: config.log_level.is_none(),
        }
    }

    async fn start(self, sidecar: &Sidecar) -> Result<Stage, ManifestError> {
        let stage = |template: Template| {
            sidecar.start(template.object.clone());
            Stage { sidecar: sidecar.clone(), template: watch::Sender::new(template) }
        };
        let Some(path) = self.file.clone() else {
            let object = objects::built_in(&self.identity);
            return Ok(stage(Template { object, grace_period: self.grace_period }));
        };
        let content = read_first(&path).await?;
        let stage = stage(self.load(&path, &content, sidecar)?);
        // A pipe, as in `-f <(helm template …)`, can be read only once.
        if path.is_file() {
            tokio::spawn(self.follow_edits(path, content, stage.clone()));
        }
        Ok(stage)
    }

    fn load(
        &self,
        path: &Path,
        content: &[u8],
        sidecar: &Sidecar,
    ) -> Result<Template, ManifestError> {
        let mut warn = |problem: Problem| tracing::warn!("{}", problem.in_file(path));
        let name = self.identity.name.as_deref();
        let manifest = manifest::parse(content, name, sidecar.policy().max_list_items, &mut warn)
            .map_err(|problem| ManifestError::Invalid(path.into(), problem))?;
        if self.follows_log_level {
            outrigger_k8s::logging::set_level(manifest.spec.sdk_server.log_level.as_deref());
        }
        let seconds = manifest.spec.template["spec"]["terminationGracePeriodSeconds"].as_u64();
        let grace_period = self.grace_period.or(seconds.map(Duration::from_secs));
        Ok(Template { object: objects::from_manifest(manifest, &self.identity), grace_period })
    }

    async fn follow_edits(self, path: PathBuf, content: Vec<u8>, stage: Stage) {
        let sidecar = &stage.sidecar;
        let mut handled = Some(content);
        let mut last_seen = handled.clone();
        loop {
            tokio::time::sleep(POLL).await;
            let content = document::read_again(&path).map_err(unreadable(&path));
            let seen = content.as_ref().ok().cloned();
            // Only what stood still for a whole poll counts, not a save that is half done.
            let is_settled = std::mem::replace(&mut last_seen, seen.clone()) == seen;
            if !is_settled || seen == handled {
                continue;
            }
            handled = seen;
            match content.and_then(|content| self.load(&path, &content, sidecar)) {
                Ok(edited) => {
                    let applied = stage.template.send_replace(edited.clone()).object;
                    sidecar
                        .update(|machine, now| machine.apply_edit(&applied, &edited.object, now));
                    tracing::info!("reloaded {}", path.display());
                }
                Err(error) => tracing::error!("{error}; keeping the last good GameServer"),
            }
        }
    }
}

/// A pipe may keep its reader waiting, and signals must be heard meanwhile.
async fn read_first(path: &Path) -> Result<Vec<u8>, ManifestError> {
    if path.is_file() {
        return document::read(path).map_err(unreadable(path));
    }
    let pipe = path.to_owned();
    let content = tokio::task::spawn_blocking(move || document::read(&pipe)).await;
    content.map_err(io::Error::from).flatten().map_err(unreadable(path))
}

pub fn read_or_stdin(path: &Path) -> Result<Vec<u8>, ManifestError> {
    let is_stdin = path == Path::new("-");
    let content = if is_stdin { document::read_from(io::stdin()) } else { document::read(path) };
    content.map_err(unreadable(path))
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> ManifestError {
    |cause| ManifestError::Unreadable(path.into(), cause)
}
