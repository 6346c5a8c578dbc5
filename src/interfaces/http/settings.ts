import { z } from 'zod';
import { DiascopeError } from '../../common/errors.js';
import { type Authenticate, type HttpConfig, RIGHTS } from '../../config/http-config.js';
import { describeIssues } from '../../events/schema.js';
import { LIMITS } from '../../log/limits.js';

const limit = (fallback: number, max = 2 ** 31 - 1) => z.int().min(1).max(max).default(fallback);

const Limits = z
  .strictObject({
    defaultEventsPerPage: z.int().min(1).optional(),
    maxEventsPerPage: limit(10_000),
    maxEventSize: limit(65_536, LIMITS.eventBytes),
    maxProjectionSize: limit(65_536),
    maxEventsPerWrite: limit(100, LIMITS.eventsPerAppend),
    maxProjectionsPerWrite: limit(500),
    maxChecksPerWrite: limit(10_000, LIMITS.documentsPerAppend),
    maxRequestBodySize: limit(8 * 2 ** 20, LIMITS.bytesPerAppend),
    maxPendingBodyBytes: limit(64 * 2 ** 20, Number.MAX_SAFE_INTEGER),
    maxQueuedWrites: limit(100),
    maxStreams: limit(1000),
    maxWatches: limit(50_000),
    maxWatchesPerTenant: limit(20_000),
    maxWatchesPerActor: limit(1000),
    maxWatchedBytes: limit(256 * 2 ** 20, Number.MAX_SAFE_INTEGER),
    maxUnsentBytes: limit(256 * 2 ** 20, Number.MAX_SAFE_INTEGER),
    stallTimeoutMs: limit(30_000),
  })
  .transform((limits) => ({
    ...limits,
    defaultEventsPerPage: limits.defaultEventsPerPage ?? Math.min(1000, limits.maxEventsPerPage),
  }))
  .refine((limits) => limits.defaultEventsPerPage <= limits.maxEventsPerPage, {
    error: 'defaultEventsPerPage must not be above maxEventsPerPage',
  });

const Names = z.union([z.string().min(1), z.array(z.string().min(1)).min(1)]);
const claim = (fallback: string) => Names.default(fallback);

const Jwt = z
  .strictObject({
    secret: z
      .string()
      .refine((secret) => Buffer.byteLength(secret) >= 32, 'must have at least 32 bytes')
      .optional(),
    jwksUrl: z.url({ protocol: /^https?$/ }).optional(),
    issuer: z.string().min(1).optional(),
    audience: Names.optional(),
    roles: z.record(z.string(), z.array(z.enum(RIGHTS))).optional(),
    operatorTenant: z.string().min(1).optional(),
    claims: z
      .strictObject({
        tenant: claim('tenant'),
        actor: claim('sub'),
        actorType: claim('actor_type'),
        rights: claim('scope'),
        audience: Names.optional(),
      })
      .prefault({}),
  })
  .refine((jwt) => (jwt.secret === undefined) !== (jwt.jwksUrl === undefined), 'needs either secret or jwksUrl')
  .refine((jwt) => !jwt.jwksUrl || jwt.audience, 'needs an audience, or tokens for other applications would pass');

const Settings = z.strictObject({
  token: z
    .string()
    .regex(/^[!-~]([ -~]*[!-~])?$/, 'must be printable ASCII, not empty, with no space or line break at its ends')
    .optional(),
  jwt: Jwt.optional(),
  authenticate: z.custom<Authenticate>((value) => typeof value === 'function', 'must be a function').optional(),
  dev: z.boolean().default(false),
  console: z.boolean().default(true),
  allowedHosts: z
    .array(
      z
        .string()
        .toLowerCase()
        .regex(/^([\w.-]+|\[[\da-f:]+\])$/, 'must be a host name with no scheme or port'),
    )
    .default([]),
  allowedOrigins: z.array(z.url({ protocol: /^https?$/ }).transform((url) => new URL(url).origin)).default([]),
  limits: Limits.prefault({}),
});

export type Settings = z.output<typeof Settings>;

/** Later layers win. Within `limits` they win one limit at a time. */
export function toSettings(...layers: readonly (HttpConfig | undefined)[]): Settings {
  const result = Settings.safeParse({ ...merge(layers), limits: merge(layers.map((layer) => layer?.limits)) });
  if (result.success) return result.data;
  throw new DiascopeError('INVALID_CONFIG', describeIssues(result.error.issues, 'http'));
}

function merge(layers: readonly (object | undefined)[]): object {
  const entries = layers.flatMap((layer) => Object.entries(layer ?? {}));
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}
