import {
  AckPolicy,
  type ConsumerInfo,
  DeliverPolicy,
  JetStreamApiCodes,
  JetStreamApiError,
  type JetStreamManager,
  RetentionPolicy,
  type StreamInfo,
} from '@nats-io/jetstream';
import { nanos } from '@nats-io/transport-node';
import { DiascopeError } from '../../common/errors.js';
import type { SourceCursor } from '../../intake/source-cursor.js';
import { type Message, sizeOf, storedHeaders, toMessage } from './message.js';

const ACK_WAIT_MS = 10_000;
/** A server drops a client for which 64 MiB are waiting, and by default a message may have 1 MiB, and more as base64. */
const READ_AHEAD = 32;
const READ_AHEAD_BYTES = 4 * 2 ** 20;

export interface Subscription {
  readonly stream: string;
  readonly consumer: string;
  readonly subject: string | undefined;
}

/** The consumer as it stands. One that is missing is made, to start after `position`. */
export async function findConsumer(
  manager: JetStreamManager,
  { stream, consumer, subject }: Subscription,
  { config }: StreamInfo,
  position: number,
): Promise<{ info: ConsumerInfo; isNew: boolean }> {
  let isNew = false;
  const info = await manager.consumers.info(stream, consumer).catch((error: unknown) => {
    if (!(error instanceof JetStreamApiError) || error.code !== JetStreamApiCodes.ConsumerNotFound) throw error;
    isNew = true;
    return manager.consumers.add(stream, {
      durable_name: consumer,
      filter_subject: subject,
      // A stream that deletes what is acknowledged must hear of each message.
      ack_policy: config.retention === RetentionPolicy.Limits ? AckPolicy.All : AckPolicy.Explicit,
      ack_wait: nanos(ACK_WAIT_MS),
      max_ack_pending: -1,
      ...(position > 0 && config.retention !== RetentionPolicy.Workqueue
        ? { deliver_policy: DeliverPolicy.StartSequence, opt_start_seq: position + 1 }
        : { deliver_policy: DeliverPolicy.All }),
    });
  });
  const { filter_subject, filter_subjects, deliver_subject, ack_policy, headers_only } = info.config;
  if (
    (filter_subject || undefined) !== subject ||
    filter_subjects ||
    deliver_subject ||
    headers_only ||
    ack_policy === AckPolicy.None
  ) {
    throw new DiascopeError(
      'CONSUMER_MISMATCH',
      `The consumer ${consumer} of ${stream} is not a pull consumer of ${subject ?? 'every subject'} with acknowledgements. ` +
        'Set `consumer` to a new name.',
    );
  }
  return { info, isNew };
}

/**
 * False for a stream that was made anew, or has gone back: after a power cut or a restore it gives the sequences of the
 * messages that it lost to new ones.
 */
export async function holdsCursor(
  manager: JetStreamManager,
  { config, created, state }: StreamInfo,
  { position, time }: SourceCursor,
): Promise<boolean> {
  if (Date.parse(created) > time || state.last_seq < position) return false;
  if (position === 0 || Date.parse(state.last_ts) <= time) return true;
  const stored = await manager.streams.getMessage(config.name, { seq: position });
  return !stored || stored.time.getTime() <= time;
}

/** The stream's messages after one sequence and up to another, a few at a time, read without the consumer. */
export async function* readStream(
  manager: JetStreamManager,
  { stream, subject = '>' }: Subscription,
  from: number,
  until: number,
): AsyncGenerator<Message[]> {
  for (let after = from, ahead = 1; after < until; ) {
    // Each answer is the first match from its sequence on, so together they leave none out.
    const answers = await Promise.all(
      Array.from({ length: Math.min(ahead, until - after) }, (_, offset) =>
        manager.streams.getMessage(stream, { seq: after + 1 + offset, next_by_subj: subject } as { seq: number }),
      ),
    );
    const messages: Message[] = [];
    let largest = 1;
    for (const stored of answers) {
      if (!stored || stored.seq > until) break;
      if (stored.seq <= after) continue;
      const message = toMessage(stream, stored.seq, stored.time.getTime(), stored, storedHeaders(stored));
      messages.push(message);
      after = stored.seq;
      largest = Math.max(largest, sizeOf(message));
    }
    if (messages.length === 0) return;
    ahead = Math.min(READ_AHEAD, ahead * 8, Math.ceil(READ_AHEAD_BYTES / largest));
    yield messages;
  }
}
