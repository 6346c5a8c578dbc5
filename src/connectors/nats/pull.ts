// One pull from a consumer, by JetStream's own request. The client's `fetch` wraps each message and hands it through an
// iterator, which slows an ingest by a tenth or more. Here a callback reads it as it arrives.

import type { ConsumerInfo } from '@nats-io/jetstream';
import { createInbox, type Msg, nanos } from '@nats-io/transport-node';
import type { Link } from './broker.js';
import { deliveredHeaders, type Message, toMessage } from './message.js';

/** Statuses that only say that there is no more for now. */
const RAN_DRY = [404, 408];

/** How a delivery's reply subject ends: the count of its deliveries, two sequences, its time in nanoseconds, and what is left. */
const ACK_SUBJECT = /^\$JS\.ACK\.(?:[^.]+\.[^.]+\.){1,2}?(\d+)\.(\d+)\.(\d+)\.(\d+)\d{6}\.(\d+)(?:\.[^.]+)?$/;

/** The client's own messages are large, and a batch of them keeps the collector busy. So each is read on arrival. */
export interface Delivery {
  readonly message: Message;
  readonly deliverySequence: number;
  readonly redelivered: boolean;
  /** How many more the consumer had to deliver. */
  readonly pending: number;
  /** An empty answer acknowledges it. Dropped once a later one of the batch acknowledges this one too. */
  receipt: Pick<Msg, 'respond'> | undefined;
}

export interface Pull {
  /** Settles once it is full, has expired or is stopped. */
  readonly ended: Promise<void>;
  stop(): void;
}

export function pull(
  { connection, apiPrefix, inboxPrefix }: Link,
  { stream_name: stream, name }: ConsumerInfo,
  { count, expiresMs }: { readonly count: number; readonly expiresMs: number },
  onDelivery: (delivery: Delivery) => void,
): Pull {
  const reply = createInbox(inboxPrefix);
  let failure: Error | undefined;
  const subscription = connection.subscribe(reply, {
    max: count,
    callback(error, received) {
      const parts = error ? null : ACK_SUBJECT.exec(received.reply ?? '');
      if (parts) return onDelivery(toDelivery(stream, received, parts));
      const { code = 0, description = 'it is not a delivery' } = error ? {} : (received.headers ?? {});
      if (!RAN_DRY.includes(code)) failure = error ?? new Error(`the consumer answered ${code}: ${description}`);
      subscription.unsubscribe();
    },
  });
  const request = JSON.stringify({ batch: count, expires: nanos(expiresMs) });
  connection.publish(`${apiPrefix}.CONSUMER.MSG.NEXT.${stream}.${name}`, request, { reply });
  return {
    ended: subscription.closed.then(() => failure && Promise.reject(failure)),
    stop: () => subscription.unsubscribe(),
  };
}

function toDelivery(stream: string, receipt: Msg, parts: RegExpExecArray): Delivery {
  const message = toMessage(stream, Number(parts[2]), Number(parts[4]), receipt, deliveredHeaders(receipt));
  return {
    message,
    deliverySequence: Number(parts[3]),
    redelivered: parts[1] !== '1',
    pending: Number(parts[5]),
    receipt,
  };
}
