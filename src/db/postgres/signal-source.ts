import pg from 'pg';
import { type SignalSource, TOPICS } from '../signals.js';
import { CHANNEL, JOIN_LISTENERS, type Origin } from './notifications.js';

const POLL_BEHIND_LISTEN_MS = 1000;
const POLL_ALONE_MS = 50;
const RECONNECT_MS = 1000;

/**
 * LISTEN, with polling behind it. Polling is quick while no connection listens, which behind a pooler is always.
 * The connection is its own, so that it takes no place in the application's pool.
 */
export function listenForCommits(options: pg.ClientConfig, origin: Origin, direct: boolean): SignalSource {
  return (signals) => {
    let client: pg.Client | undefined;
    let listening = false;
    let nextAttempt = 0;

    function drop(lost: pg.Client): void {
      if (client !== lost) return;
      client = undefined;
      listening = false;
      origin.isFirst = false;
      nextAttempt = performance.now() + RECONNECT_MS;
      lost.end().catch(() => {});
    }

    async function listen(): Promise<void> {
      const attempt = new pg.Client(options);
      client = attempt;
      attempt.on('error', () => drop(attempt));
      attempt.on('notification', ({ payload = '' }) => {
        const [name, sender] = payload.split(' ');
        const topic = TOPICS.find((known) => known === name);
        if (topic && sender !== origin.id) signals.emit(topic);
      });
      try {
        await attempt.connect();
        await attempt.query(`set idle_session_timeout = 0; listen ${CHANNEL}`);
        const { rows } = await attempt.query(JOIN_LISTENERS);
        if (client !== attempt) return;
        listening = true;
        origin.isFirst = rows[0].place === 'first';
        signals.emitAll();
      } catch {
        drop(attempt);
      }
    }

    function poll(): void {
      if (direct && !client && performance.now() >= nextAttempt) void listen();
      timer = setTimeout(poll, listening ? POLL_BEHIND_LISTEN_MS : POLL_ALONE_MS);
      signals.emitAll();
    }

    let timer = setTimeout(poll);
    return () => {
      clearTimeout(timer);
      if (client) drop(client);
    };
  };
}
