// The two socket options that keep a broken TCP connection from passing for a complete one. Node exposes neither.
import { constants } from 'node:os';
import type { Socket } from 'node:net';
import koffi from 'koffi';
import type { End } from './splice.ts';

/** These are Linux's numbers, since gateways and relays run in pods. */
const [SOL_SOCKET, SO_ERROR, SO_LINGER] = [1, 4, 13];

const libc = koffi.load(null);
const setsockopt = libc.func('int setsockopt(int fd, int level, int name, const int *value, uint32_t length)');
const getsockopt = libc.func('int getsockopt(int fd, int level, int name, int *value, uint32_t *length)');

const descriptorOf = (socket: Socket): number => (socket as { _handle?: { fd: number } })._handle?.fd ?? -1;

/** When a process is killed, the kernel closes its sockets with a FIN, unless they have been told to reset. */
function resetOnClose(socket: Socket, isOn: boolean): void {
  const linger = Int32Array.of(Number(isOn), 0);
  setsockopt(descriptorOf(socket), SOL_SOCKET, SO_LINGER, linger, linger.byteLength);
}

/** If a reset arrives together with the last bytes before it, Node reports an ordinary end. The kernel still knows. */
export function wasReset(socket: Socket): boolean {
  const error = Int32Array.of(0);
  getsockopt(descriptorOf(socket), SOL_SOCKET, SO_ERROR, error, Uint32Array.of(error.byteLength));
  return error[0] === constants.errno.ECONNRESET;
}

export function resetSocket(socket: Socket): void {
  if (socket.destroyed) return;
  // While its FIN is being sent, Node can neither reset a socket nor, after a failed try, close it.
  const isShuttingDown = socket.writableEnded && !socket.writableFinished && socket.writableLength === 0;
  if (socket.connecting || isShuttingDown) socket.destroy();
  else socket.resetAndDestroy();
}

/** The socket must allow half-open connections. */
export function socketEnd(socket: Socket): End {
  let isWhole = false;
  if (socket.connecting) socket.once('connect', () => resetOnClose(socket, true));
  else resetOnClose(socket, true);
  socket.on('error', () => (isWhole = false));
  socket.once('end', () => (isWhole = !wasReset(socket)));
  // The kernel now has all that the peer is to get, and must be left to deliver it.
  socket.once('finish', () => resetOnClose(socket, false));
  return { duplex: socket, isWhole: () => isWhole, reset: () => resetSocket(socket) };
}
