// A game server that echoes UDP: `echo-server [PORT [HOST]]`, by default 7777 on every address.
// It keeps the senders in the list `players`. A player leaves with BYE, and is told FULL if the
// list has no room. On SIGTERM or Ctrl-C it shuts down.

import { createSocket, type RemoteInfo } from "node:dgram";
import { once } from "node:events";

import { Client, SdkError } from "outrigger-sdk";

const sdk = await Client.connect({ onOutage: (error) => console.warn(error.message) });
sdk.startHealth(2000);

const players = new Set<string>();
const socket = createSocket("udp4", (datagram, sender) => {
  answer(datagram, sender)
    .then((reply) => socket.send(reply, sender.port, sender.address))
    .catch((error) => console.warn(`no answer for ${sender.address}: ${String(error)}`));
});

async function answer(datagram: Buffer, sender: RemoteInfo): Promise<Buffer | string> {
  const player = `${sender.address}:${sender.port}`;
  try {
    if (datagram.toString().trim() === "BYE") {
      if (players.delete(player)) await sdk.deleteListValue("players", player);
    } else if (!players.has(player)) {
      await sdk.appendListValue("players", player);
      players.add(player);
    }
  } catch (error) {
    if (!(error instanceof SdkError)) throw error;
    if (error.kind === "out-of-range") return "FULL";
    if (error.kind !== "already-exists") throw error;
    players.add(player);
  }
  return datagram;
}

const stop = new AbortController();
for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => stop.abort());

await once(socket.bind(Number(process.argv[2] ?? 7777), process.argv[3]), "listening");
await sdk.ready();
console.log(`listening on port ${socket.address().port}`);

try {
  let state;
  for await (const server of sdk.watch({ signal: stop.signal })) {
    if (server.state !== state) console.log(`state: ${(state = server.state)}`);
  }
} catch (error) {
  if (!stop.signal.aborted) throw error;
}

await sdk.shutdown();
sdk.close();
socket.close();
