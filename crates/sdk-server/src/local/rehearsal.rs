//! Local mode's parts, put together: the GameServer, the console and the game.

use std::sync::Arc;

use super::{Local, ManifestError, Stage};
use crate::config::Config;
use crate::console::{self, Console, Guard};
use crate::game::{Game, GameError};
use crate::net;
use crate::sidecar::Sidecar;

pub struct Rehearsal {
    stage: Stage,
    game: Option<Game>,
}

impl Rehearsal {
    pub async fn start(
        config: &Config,
        sidecar: &Sidecar,
        game: Option<Game>,
    ) -> Result<Self, ManifestError> {
        Ok(Self { stage: Local::new(config).start(sidecar).await?, game })
    }

    /// Tells the game and the developer where the sidecar listens.
    pub fn open(&mut self, config: &Config, grpc_port: u16, http_port: u16) -> Arc<Console> {
        let host = net::dialled(&config.address);
        if let Some(game) = &mut self.game {
            game.point_at(host, grpc_port, http_port);
        }
        let authority = net::authority(host, http_port);
        tracing::info!("the console is at http://{authority}{}", console::PAGE);
        let hosts = config.allow_host.iter().cloned().chain(console::host_name(host)).collect();
        let (stage, restarts) = (self.stage.clone(), self.game.as_ref().map(Game::restarts));
        Arc::new(Console { stage, guard: Guard { hosts }, restarts, grpc_port, http_port })
    }

    /// If there is a game: runs it, and then stops the sidecar. Gives the game's exit code.
    pub fn play(
        self,
        config: &Config,
    ) -> Option<impl Future<Output = Result<u8, GameError>> + use<>> {
        let (stage, game, timeout) = (self.stage, self.game?, config.timeout());
        Some(async move {
            let code = game.run(&stage, timeout).await;
            stage.sidecar.terminate();
            code
        })
    }
}
