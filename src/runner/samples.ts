import { hash } from 'node:crypto';
import canonicalize from 'canonicalize';
import type { StoredEvent } from '../events/envelope.js';

/** What a read model's code made of one stored event. It holds digests, and none of the event's values. */
export type Sample = readonly [sequence: number, type: string, event: string, outcome: string];

export function toSample(event: StoredEvent, outcome: unknown): Sample {
  const identity = identityOf(event);
  // Salted with the whole event, so that a small outcome cannot be guessed from its digest once the event is erased.
  return [event.sequence, event.type, digest(identity), digest(identity + canonicalize([outcome]))];
}

/** Whether `event` is the one that was sampled. In another store, the same sequence may be another event. */
export function isSampled([sequence, , identity]: Sample, event: StoredEvent | undefined): event is StoredEvent {
  return event?.sequence === sequence && digest(identityOf(event)) === identity;
}

export function haveSameOutcome(sample: Sample, other: Sample | undefined): boolean {
  return sample[3] === other?.[3];
}

export function parseSamples(text: string | null): Sample[] {
  return text === null ? [] : JSON.parse(text);
}

function identityOf({ tenantId, id, type, time, payload }: StoredEvent): string {
  return JSON.stringify([tenantId, id, type, time, payload]);
}

export function digest(text: string): string {
  return hash('sha256', text, 'base64url').slice(0, 8);
}
