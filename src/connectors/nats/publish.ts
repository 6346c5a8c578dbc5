import { JetStreamApiError } from '@nats-io/jetstream';
import { allEnded } from '../../common/all-ended.js';
import { show } from '../../common/text.js';
import { type Broker, unavailable } from './broker.js';
import { isSubject } from './check-options.js';

const WINDOW = 500;
const WINDOW_SIZE = 2 * 2 ** 20;
/** The lines around the id in a message's headers. */
const HEADER_BYTES = 27;
const MESSAGE_TOO_LARGE = 10054;

export interface Outgoing {
  readonly subject: string;
  /** The stream stores a repeat once, within its duplicate window. Printable ASCII. */
  readonly id: string;
  readonly body: string;
}

/**
 * Resolves once a stream has stored each message, or `refuse` has been told why none ever will. It throws at an outage.
 *
 * Messages go in windows, in order. The first of each goes alone: while a stream has no leader, the start of a window
 * could be dropped and its end stored.
 */
export async function publishAll<Message extends Outgoing>(
  broker: Broker,
  messages: readonly Message[],
  signal: AbortSignal,
  refuse: (message: Message, reason: string) => void,
): Promise<void> {
  const { connection, manager, interest } = await broker
    .link()
    .catch((error) => Promise.reject(unavailable('connecting', error)));
  await interest.check(messages).catch((error) => Promise.reject(unavailable('listing the streams', error)));
  const stream = manager.jetstream();
  const maxBytes = connection.info?.max_payload ?? 2 ** 20;

  async function publish(message: Message): Promise<void> {
    const { subject, id, body } = message;
    if (!isSubject(subject)) return refuse(message, `${show(subject)} is not a subject that can be published to.`);
    const data = Buffer.from(body);
    if (data.length + id.length + HEADER_BYTES > maxBytes)
      return refuse(message, `It has ${data.length} bytes, and the server's max_payload is ${maxBytes}.`);
    try {
      await stream.publish(subject, data, { msgID: id });
    } catch (error) {
      if (!(error instanceof JetStreamApiError) || error.code !== MESSAGE_TOO_LARGE)
        throw unavailable(`publishing to ${subject}`, error);
      refuse(message, `It has ${data.length} bytes, which is over the stream's max_msg_size.`);
    }
  }

  for (let next = 0; next < messages.length; ) {
    signal.throwIfAborted();
    await publish(messages[next++] as Message);
    const window: Promise<void>[] = [];
    for (let size = 0; next < messages.length && window.length < WINDOW && size < WINDOW_SIZE; next++) {
      size += (messages[next] as Message).body.length;
      window.push(publish(messages[next] as Message));
    }
    // Nothing is tried again while a part of the last attempt is still on its way.
    await allEnded(window);
  }
}
