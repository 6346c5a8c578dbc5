// Loaded before a sample. One that names a usual address must never reach a server that a developer runs there.
import { Server, Socket } from 'node:net';

const allowed = new Set();

const { listen } = Server.prototype;
Server.prototype.listen = function (...args) {
  this.prependOnceListener('listening', () => allowed.add(`${this.address().address}:${this.address().port}`));
  return listen.apply(this, args);
};

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const address = typeof first === 'object' ? `${first.host}:${first.port}` : `${second}:${first}`;
  if (allowed.has(address)) return connect.apply(this, args);
  console.error(`The sample connects to ${address}. Fence it as "ts no-run".`);
  process.exit(1);
};
