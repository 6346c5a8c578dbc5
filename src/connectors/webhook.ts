import { createHmac, hash } from 'node:crypto';
import type { Agent, IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { MAX_TIMER_MS } from '../common/duration.js';
import { messageOf, refuseFaults } from '../common/errors.js';
import { FaultList } from '../common/fault-list.js';
import { show } from '../common/text.js';
import { type Destination, ReceiverUnavailableError, RecordRejectedError } from '../outbound/feeds/destination.js';

export interface WebhookOptions {
  readonly url: string | URL;
  /** A Standard Webhooks secret: `whsec_` and then base64. With several, as during a rotation, each signs. */
  readonly secret: string | readonly string[];
  /** Sends arrays of up to this many envelopes, or of 100 for `true`. Without it, a request is one envelope. */
  readonly batch?: number | boolean;
  /** The most requests under way at once. 8 by default. */
  readonly concurrency?: number;
  /** For one request, until the answer's status comes. 15,000 by default. */
  readonly timeoutMs?: number;
  readonly headers?: Readonly<Record<string, string>>;
}

/** These statuses reject the content. Any other status says that the receiver, or its address or secret, needs fixing. */
const REJECTIONS = [400, 409, 413, 422];
/** The status decides. The body is read only so that the connection can be used again, which is not worth a longer wait. */
const DRAIN_MS = 100;
const SECRET = /^(?:whsec_)?((?:[A-Za-z\d+/]{4})*[A-Za-z\d+/]{2}(?:[A-Za-z\d+/]{2}|[A-Za-z\d+/]=|==))$/;

/**
 * POSTs envelopes as JSON, signed as Standard Webhooks are. It follows no redirect.
 *
 * @example
 * webhook({ url: 'https://crm.example.com/hooks/shop', secret: process.env.CRM_SECRET!, batch: 100 })
 */
export function webhook(options: WebhookOptions): Destination {
  const { batch = false, concurrency = 8, timeoutMs = 15_000 } = options;
  const batchSize = batch === true ? 100 : batch === false ? 1 : batch;
  const { url, keys } = checkOptions(options, { batch: batchSize, concurrency, timeoutMs });
  let agent: Agent | undefined;

  async function post(headers: OutgoingHttpHeaders, body: Buffer, signal: AbortSignal): Promise<IncomingMessage> {
    const http = await (url.protocol === 'https:' ? import('node:https') : import('node:http'));
    // The timeout lets go of an idle connection before most servers would.
    agent ??= new http.Agent({ keepAlive: true, timeout: 4000 });
    return new Promise((resolve, reject) => {
      const request = http.request(url, { method: 'POST', agent, headers, signal }, (response) => {
        clearTimeout(timer);
        timer = setTimeout(() => request.destroy(), DRAIN_MS);
        request.off('error', reject).on('error', () => {});
        response
          .on('close', () => resolve(response))
          .on('error', () => {})
          .resume();
      });
      let timer = setTimeout(() => request.destroy(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
      request
        .on('close', () => clearTimeout(timer))
        .on('error', reject)
        .end(body);
    });
  }

  return {
    batchSize,
    concurrency,
    // Its own timeout comes first, and names the host.
    timeoutMs: Math.min(timeoutMs + 1000, MAX_TIMER_MS),
    async send(messages, { signal }) {
      const bodies = messages.map(({ body }) => body).join();
      const ids = messages.map(({ id }) => id).join();
      const body = Buffer.from(batch === false ? bodies : `[${bodies}]`);
      const id = batch === false ? ids : `batch_${hash('sha256', ids, 'base64url')}`;
      const timestamp = Math.floor(Date.now() / 1000);
      const signatures = keys.map(
        (key) => `v1,${createHmac('sha256', key).update(`${id}.${timestamp}.`).update(body).digest('base64')}`,
      );
      const headers = {
        ...options.headers,
        'content-type': 'application/json',
        'content-length': body.length,
        'webhook-id': id,
        'webhook-timestamp': timestamp,
        'webhook-signature': signatures.join(' '),
      };
      // Messages name only the host: the rest of a URL may be secret, and an answer may quote the record.
      const response = await post(headers, body, signal).catch((error: unknown) => {
        throw new ReceiverUnavailableError(`${url.host} could not be reached: ${messageOf(error)}.`);
      });
      const status = response.statusCode as number;
      if (status >= 200 && status < 300) return;
      if (REJECTIONS.includes(status)) throw new RecordRejectedError(`${url.host} rejected it with status ${status}.`);
      const advice = status >= 300 && status < 400 ? ' Redirects are not followed: give the final URL.' : '';
      const retryAfterMs = readRetryAfter(response.headers['retry-after']);
      throw new ReceiverUnavailableError(`${url.host} answered with status ${status}.${advice}`, { retryAfterMs });
    },
    close() {
      // Another app may be sending through it, so only the idle connections go.
      for (const sockets of Object.values(agent?.freeSockets ?? {}))
        for (const socket of sockets ?? []) socket.destroy();
      agent = undefined;
    },
  };
}

function checkOptions(options: WebhookOptions, counts: Record<string, number>): { url: URL; keys: Buffer[] } {
  const list = new FaultList();
  list.checkOptions('It', options, ['url', 'secret', 'batch', 'concurrency', 'timeoutMs', 'headers']);
  list.checkCounts(counts);
  const url = URL.canParse(String(options.url)) ? new URL(options.url) : undefined;
  if (!/^https?:$/.test(url?.protocol ?? '')) list.add('INVALID_OPTION', '`url` must start with http:// or https://.');
  const encoded = [options.secret]
    .flat()
    .map((secret) => typeof secret === 'string' && SECRET.exec(secret.trim())?.[1]);
  if (encoded.length === 0 || !encoded.every(Boolean))
    list.add('INVALID_OPTION', '`secret` must be whsec_ and then base64, such as `openssl rand -base64 32` prints.');
  for (const [name, value] of Object.entries(options.headers ?? {})) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || typeof value !== 'string' || !/^[\t\x20-\x7e]*$/.test(value))
      list.add('INVALID_OPTION', `The header ${show(name)} needs a plain name, and one line of ASCII as its value.`);
  }
  refuseFaults('The webhook', list.faults);
  return { url: url as URL, keys: encoded.map((key) => Buffer.from(key as string, 'base64')) };
}

/** The header holds seconds, or a date. */
function readRetryAfter(header = ''): number | undefined {
  const ms = /^\d+(\.\d+)?$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return ms > 0 ? ms : undefined;
}
