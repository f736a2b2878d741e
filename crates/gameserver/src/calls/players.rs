//! Player tracking.

use super::room::weight;
use crate::store::Field;
use crate::{Machine, Players, Refusal};

static NO_PLAYERS: Players = Players { count: 0, capacity: 0, ids: Vec::new() };

impl Machine {
    pub fn players(&self) -> Result<&Players, Refusal> {
        if !self.policy.player_tracking {
            return Err(Refusal::NotEnabled("PlayerTracking"));
        }
        Ok(self.desired.status.players.as_ref().unwrap_or(&NO_PLAYERS))
    }

    /// False if the player is connected already.
    pub fn connect_player(&mut self, id: String) -> Result<bool, Refusal> {
        let players = self.players()?;
        self.check_writable()?;
        if players.ids.contains(&id) {
            return Ok(false);
        }
        if players.ids.len() as i64 >= players.capacity {
            let cause = format!("players are already at capacity ({})", players.capacity);
            return Err(Refusal::OutOfRange(cause));
        }
        self.take_room(0, weight(&id))?;
        self.edit_players(Field::PlayerIds, |players| players.ids.push(id));
        Ok(true)
    }

    /// False if the player is not connected.
    pub fn disconnect_player(&mut self, id: &str) -> Result<bool, Refusal> {
        let connected = self.players()?.ids.iter().any(|held| held == id);
        self.check_writable()?;
        if connected {
            self.edit_players(Field::PlayerIds, |players| players.ids.retain(|held| held != id));
        }
        Ok(connected)
    }

    pub fn set_player_capacity(&mut self, capacity: i64) -> Result<(), Refusal> {
        self.players()?;
        self.check_writable()?;
        if capacity < 0 {
            let cause = format!("players cannot have the negative capacity {capacity}");
            return Err(Refusal::OutOfRange(cause));
        }
        self.edit_players(Field::PlayerCapacity, |players| players.capacity = capacity);
        Ok(())
    }

    fn edit_players(&mut self, field: Field, edit: impl FnOnce(&mut Players)) {
        self.changes.begin_call().touch(field);
        let players = self.desired.status.players.get_or_insert_default();
        edit(players);
        players.count = players.ids.len() as i64;
    }
}
