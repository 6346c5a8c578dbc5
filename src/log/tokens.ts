import { createHmac, timingSafeEqual } from 'node:crypto';
import type { DefinitionFault } from '../common/errors.js';
import type { MarkedPosition } from '../db/log-store.js';

export const TOKEN_LIFETIME_MS = 24 * 60 * 60 * 1000;
const MIN_KEY_LENGTH = 32;
const MAX_KEYS = 8;
const MAX_LENGTH = 4096;

interface Issued {
  /** The issuer's `Tokens.ahead`. */
  readonly ahead?: readonly string[] | undefined;
}

/** What a write proves: these sequences of this store belong to it. A write of no events has `last` 0. */
export interface TokenClaim extends Issued {
  readonly storeId: string;
  readonly tenant: string;
  readonly first: number;
  readonly last: number;
  /** The mark of `last`. A claim that was just looked up in the log needs none. */
  readonly mark?: number | undefined;
  /** What a write of documents alone has in place of a mark. See `hasStamp`. */
  readonly stamp?: number | undefined;
}

/** The position that a store must continue, if it has the write. */
export function positionOf({ storeId, last, mark }: TokenClaim): MarkedPosition {
  return mark === undefined ? { storeId, head: 0, mark: 0 } : { storeId, head: last, mark };
}

/** What an append to the outbox proves. It has no sequences yet, so it names itself and, if they are few, its events. */
export interface OutboxClaim extends Issued {
  readonly tenant: string;
  readonly append: string;
  readonly ids: readonly string[] | null;
}

export function rangeOf(events: readonly { readonly sequence: number }[]): { first: number; last: number } {
  const last = events.reduce((highest, { sequence }) => Math.max(highest, sequence), 0);
  return { first: events.reduce((lowest, { sequence }) => Math.min(lowest, sequence), last), last };
}

/** Signs and checks freshness tokens. The first key signs, and any of them verifies. */
export class Tokens {
  /** Names the live read models that lacked event types of this process's release when it began. Every token says so. */
  ahead: readonly string[] = [];
  readonly #keys: readonly string[];

  constructor(keys: readonly string[]) {
    this.#keys = keys;
  }

  issue(claim: TokenClaim | OutboxClaim): string {
    const fields =
      'append' in claim
        ? [null, claim.tenant, claim.append, claim.ids]
        : [claim.storeId, claim.tenant, claim.first, claim.last];
    const proof = 'append' in claim ? null : (claim.mark ?? claim.stamp);
    const text = JSON.stringify([...fields, Date.now() + TOKEN_LIFETIME_MS, proof, ...this.ahead]);
    const body = Buffer.from(text).toString('base64url');
    return `${body}.${sign(this.#keys[0] as string, body)}`;
  }

  /** The token's claim, or undefined when it is forged, expired or another tenant's. */
  verify(token: unknown, tenant: string): TokenClaim | OutboxClaim | undefined {
    if (typeof token !== 'string' || token.length > MAX_LENGTH) return undefined;
    const [body = '', signature = ''] = token.split('.');
    const given = Buffer.from(signature);
    const signedWith = (key: string): boolean => {
      const expected = Buffer.from(sign(key, body));
      return given.length === expected.length && timingSafeEqual(given, expected);
    };
    if (!this.#keys.some(signedWith)) return undefined;
    const [storeId, owner, first, last, expires, proof, ...ahead] = JSON.parse(
      Buffer.from(body, 'base64url').toString(),
    );
    if (owner !== tenant || Date.now() >= expires) return undefined;
    if (storeId === null) return { tenant, append: first, ids: last, ahead };
    return { storeId, tenant, first, last, ahead, [last === 0 ? 'stamp' : 'mark']: proof ?? undefined };
  }
}

/** Checks the `tokenKeys` option. Its message never shows a key. */
export function findTokenKeyFaults(keys: unknown): DefinitionFault[] {
  const isKey = (key: unknown): boolean => typeof key === 'string' && key.length >= MIN_KEY_LENGTH;
  if (keys === undefined || (Array.isArray(keys) && keys.length > 0 && keys.length <= MAX_KEYS && keys.every(isKey)))
    return [];
  const message = `\`tokenKeys\` must list from 1 to ${MAX_KEYS} secrets, each of at least ${MIN_KEY_LENGTH} characters.`;
  return [{ code: 'INVALID_OPTION', message }];
}

let signed: { key: string; body: string; signature: string } | undefined;

/** The first 132 bits of the HMAC, which keeps a token short. A read mostly presents the token that was just issued. */
function sign(key: string, body: string): string {
  if (body !== signed?.body || key !== signed.key)
    signed = { key, body, signature: createHmac('sha256', key).update(body).digest('base64url').slice(0, 22) };
  return signed.signature;
}
