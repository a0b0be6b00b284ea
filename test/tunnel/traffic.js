// A seeded load of TCP connections, and the server for it. It is plain JavaScript, so that a pod can run it too.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const BLOCK = createHash('shake256', { outputLength: 1_000_003 }).update('traffic').digest();
const HEADER_BYTES = 256;
const CHUNK_BYTES = 48_000;
const MODES = ['clientEndsFirst', 'serverEndsFirst', 'bothAtOnce', 'clientResets', 'serverResets'];

function* bytesFrom(offset, length) {
  for (let at = offset % BLOCK.length, left = length; left > 0; at %= BLOCK.length) {
    const chunk = BLOCK.subarray(at, at + Math.min(left, CHUNK_BYTES));
    yield chunk;
    [at, left] = [at + chunk.length, left - chunk.length];
  }
}

async function send(socket, offset, length) {
  for (const chunk of bytesFrom(offset, length))
    if (await new Promise((resolve) => socket.write(chunk, resolve))) return;
}

/** `wasReset` is the tunnel's own check, since Node can take a reset for an end. */
export function trafficWith(wasReset) {
  /** Reads to the end, and resolves with `whole`, `reset`, `short` or `damaged`. */
  async function receive(socket, offset, length, stallMs) {
    let [count, isDamaged] = [0, false];
    const outcome = new Promise((resolve) => {
      const onEnd = () => resolve(wasReset(socket) ? 'reset' : count === length ? 'whole' : 'short');
      if (socket.destroyed) resolve('reset');
      else if (socket.readableEnded) onEnd();
      socket.once('end', onEnd).once('close', () => resolve('reset'));
    });
    if (stallMs) await sleep(stallMs);
    socket.on('data', (chunk) => {
      isDamaged ||= !Buffer.concat([...bytesFrom(offset + count, chunk.length)]).equals(chunk);
      count += chunk.length;
    });
    socket.resume();
    const result = await outcome;
    return isDamaged ? 'damaged' : result;
  }

  /** Plays one side of a plan, and resolves with what became of the bytes that this side was sent. */
  async function play(socket, side, { id, mode, up, down, stalls, stallMs }) {
    const [sent, wanted] = side === 'client' ? [up, down] : [down, up];
    const received = receive(socket, id * 7919 + wanted, wanted, stalls === side && stallMs);
    const other = side === 'client' ? 'server' : 'client';
    if (mode === `${other}EndsFirst`) await received;
    await send(socket, id * 7919 + sent, mode === `${side}Resets` ? sent / 2 : sent);
    if (mode === `${side}Resets`) socket.resetAndDestroy();
    else if (mode !== `${other}Resets`) socket.end();
    return received;
  }

  async function read(socket, length) {
    for (let bytes; !socket.destroyed; await Promise.race([once(socket, 'readable'), once(socket, 'close')]))
      if ((bytes = socket.read(length))) return bytes;
    throw new Error('the connection ended early');
  }

  async function open(address, header) {
    const socket = connect({ ...address, allowHalfOpen: true, noDelay: true }).on('error', () => {});
    socket.write(JSON.stringify(header).padEnd(HEADER_BYTES));
    await read(socket, 1);
    return socket;
  }

  function serve() {
    const outcomes = new Map();
    async function handle(socket) {
      const plan = JSON.parse((await read(socket, HEADER_BYTES)).toString());
      socket.write('.');
      if (plan.mode === 'echo') socket.pipe(socket);
      else if (plan.mode === 'flood') await send(socket.resume(), 0, plan.down ?? Infinity).then(() => socket.end());
      else if (plan.mode === 'report') socket.resume().end(JSON.stringify(await Promise.all(outcomes.get(plan.seed))));
      else {
        // The client says when all of its connections are open.
        await read(socket, 1);
        if (!outcomes.has(plan.seed)) outcomes.set(plan.seed, []);
        outcomes.get(plan.seed)[plan.id] = play(socket, 'server', plan);
      }
    }
    const options = { allowHalfOpen: true, noDelay: true };
    return createServer(options, (socket) => void handle(socket.on('error', () => {})).catch(() => socket.destroy()));
  }

  function planOf(seed, id, { stallMs = 1500, mostBytes = 300_000 }) {
    const dice = createHash('sha256').update(`${seed}/${id}`).digest();
    // One in fifty is larger than every buffer on its way.
    const size = (at) =>
      dice[at] < 26 ? 0 : 2 * (dice.readUInt32BE(at) % (dice[at + 4] < 5 ? 6_000_000 : mostBytes / 2));
    const stalls = ['client', 'server'][dice[1] % 6];
    return { seed, id, mode: MODES[dice[0] % MODES.length], up: size(4), down: size(12), stalls, stallMs };
  }

  /** Opens all the connections, and then plays them. Resolves with a line for each that went wrong, and a count by mode. */
  async function run(address, { seed, count, ...sizes }) {
    const plans = Array.from({ length: count }, (_, id) => planOf(seed, id, sizes));
    const sockets = [];
    for (let at = 0; at < count; at += 100)
      sockets.push(...(await Promise.all(plans.slice(at, at + 100).map((plan) => open(address, plan)))));
    for (const socket of sockets) socket.write('.');
    const atClient = await Promise.all(plans.map((plan, id) => play(sockets[id], 'client', plan)));
    const atServer = JSON.parse(
      Buffer.concat(await (await open(address, { mode: 'report', seed })).end().toArray()).toString(),
    );

    const modes = {};
    const faults = plans.flatMap((plan, id) => {
      modes[plan.mode] = (modes[plan.mode] ?? 0) + 1;
      // A reset may overtake the byte that tells the server to begin.
      const outcomes = [atClient[id], atServer[id] ?? (plan.mode === 'clientResets' ? 'reset' : 'missing')];
      const isRight = outcomes.every((each) => each === (plan.mode.endsWith('Resets') ? 'reset' : 'whole'));
      return isRight ? [] : `${JSON.stringify(plan)}: ${outcomes.join(' at the client, ')} at the server`;
    });
    return { faults, modes };
  }

  return { serve, open, run, receive };
}
