//! A game server with a plain loop and no tokio: `echo-server [ADDRESS]`, by default 0.0.0.0:7777.
//!
//! It echoes each UDP datagram, and keeps the senders in the list `players`. A player leaves by
//! sending `BYE` or by falling silent, and is told `FULL` if the list has no room. On SIGTERM or
//! Ctrl-C it empties the list and shuts down.

use std::collections::HashMap;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use outrigger_sdk::ErrorKind;
use outrigger_sdk::blocking::{Client, Pending};
use signal_hook::consts::{SIGINT, SIGTERM};

const LIST: &str = "players";
const FRAME: Duration = Duration::from_millis(50);
const MAX_SILENCE: Duration = Duration::from_secs(30);

fn main() -> anyhow::Result<()> {
    let address = std::env::args().nth(1).unwrap_or_else(|| "0.0.0.0:7777".into());
    let socket = UdpSocket::bind(&address).with_context(|| format!("cannot bind {address}"))?;
    socket.set_read_timeout(Some(FRAME))?;
    let sdk = Client::connect()?;

    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT] {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    sdk.list_capacity(LIST).context("the GameServer must declare the list `players`")?;
    let mut watch = sdk.watch();
    sdk.ready()?;
    println!("listening on {}", socket.local_addr()?);

    let mut game = Game { sdk: sdk.clone(), socket, players: HashMap::new() };
    let mut state = None;
    // Nothing in this loop waits for the sidecar, so the game goes on while it is away.
    while !stop.load(Ordering::Relaxed) {
        sdk.health();
        while let Some(server) = watch.try_recv()? {
            if state.replace(server.state.clone()).as_ref() != Some(&server.state) {
                println!("state: {}", server.state);
            }
        }
        game.answer_one_datagram();
        game.review_players();
    }
    game.end()
}

struct Game {
    sdk: Client,
    socket: UdpSocket,
    players: HashMap<SocketAddr, Player>,
}

struct Player {
    last_heard: Instant,
    listing: Pending<()>,
}

impl Game {
    fn answer_one_datagram(&mut self) {
        let mut buffer = [0; u16::MAX as usize];
        // An error is the end of the frame, a signal, or word that an earlier reply bounced.
        let Ok((length, sender)) = self.socket.recv_from(&mut buffer) else { return };
        let datagram = &buffer[..length];
        if datagram.trim_ascii() == b"BYE" {
            self.remove(sender);
        } else {
            let player = self.players.entry(sender).or_insert_with(|| Player {
                last_heard: Instant::now(),
                listing: self
                    .sdk
                    .enqueue(move |sdk| sdk.append_list_value(LIST, &sender.to_string())),
            });
            player.last_heard = Instant::now();
        }
        let _ = self.socket.send_to(datagram, sender);
    }

    fn review_players(&mut self) {
        let mut gone = Vec::new();
        for (&address, player) in &mut self.players {
            match player.listing.try_take() {
                Some(Err(error)) if error.kind() == ErrorKind::OutOfRange => {
                    let _ = self.socket.send_to(b"FULL", address);
                    gone.push(address);
                }
                Some(Err(error)) if error.kind() != ErrorKind::AlreadyExists => {
                    // Their next datagram makes them join again.
                    eprintln!("could not list {address}: {error}");
                    gone.push(address);
                }
                _ if player.last_heard.elapsed() > MAX_SILENCE => gone.push(address),
                _ => {}
            }
        }
        gone.into_iter().for_each(|address| self.remove(address));
    }

    fn remove(&mut self, address: SocketAddr) {
        if self.players.remove(&address).is_none() {
            return;
        }
        let _ = self.sdk.enqueue(move |sdk| {
            match sdk.delete_list_value(LIST, &address.to_string()) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    eprintln!("could not unlist {address}: {error}");
                }
                _ => {}
            }
            Ok(())
        });
    }

    fn end(mut self) -> anyhow::Result<()> {
        let addresses: Vec<_> = self.players.keys().copied().collect();
        addresses.into_iter().for_each(|address| self.remove(address));
        // Queued, so that it comes after the players have left.
        self.sdk.enqueue(Client::shutdown).wait()?;
        match self.sdk.with_timeout(Duration::from_secs(5)).flush() {
            Ok(()) => println!("shut down, with every write stored"),
            // As in any scale-down: the deletion came first, so Shutdown had nothing left to do.
            Err(error) if matches!(error.dropped_writes(), [w] if w.reason == "final_state") => {
                println!("shut down, and the server was ending already");
            }
            // The sidecar is Agones's, or got the same SIGTERM and is storing the rest by itself.
            Err(error) => println!("shut down, but {error}"),
        }
        Ok(())
    }
}
