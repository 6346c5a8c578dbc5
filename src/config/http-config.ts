export const RIGHTS = ['read', 'read:all', 'write', 'admin', 'operator'] as const;

/**
 * Access rules bind `read`, and not `read:all`. `admin` includes `read:all` and `write`, in one tenant. `operator` includes
 * those, and reaches every tenant.
 */
export type Right = (typeof RIGHTS)[number];

/** Who a request speaks for. It comes from the credential, never from the request's path or body. */
export interface Principal {
  readonly tenantId: string;
  readonly actor: { readonly id: string; readonly type: string };
  readonly rights: readonly Right[];
  /** An open stream ends at this time. */
  readonly expiresAt?: Date | undefined;
}

/** Gives undefined for a request whose credential is absent or wrong. */
export type Authenticate = (request: Request) => Principal | undefined | Promise<Principal | undefined>;

/** A claim's name, a path with dots into nested claims, or the steps of such a path. */
export type ClaimName = string | readonly string[];

export interface JwtConfig {
  /** A shared HMAC secret of at least 32 bytes. Give this or `jwksUrl`. */
  readonly secret?: string | undefined;
  readonly jwksUrl?: string | undefined;
  readonly issuer?: string | undefined;
  /** Required with `jwksUrl`, since a provider signs other applications' tokens with the same keys. */
  readonly audience?: string | readonly string[] | undefined;
  /** The tenant of your own staff. Only its tokens can carry the right `operator`, and by default no token can. */
  readonly operatorTenant?: string | undefined;
  /** The claims to read. The defaults are `tenant`, `sub`, `actor_type`, `scope`, and `aud` or else `client_id`. */
  readonly claims?:
    | Partial<Readonly<Record<'tenant' | 'actor' | 'actorType' | 'rights' | 'audience', ClaimName>>>
    | undefined;
  /** The rights of each name in the `rights` claim. When it is set, other names grant nothing. */
  readonly roles?: Readonly<Record<string, readonly Right[]>> | undefined;
}

export interface HttpLimits {
  readonly defaultEventsPerPage: number;
  readonly maxEventsPerPage: number;
  readonly maxEventSize: number;
  readonly maxProjectionSize: number;
  /** Also caps the conditions of a write, which are counted apart. */
  readonly maxEventsPerWrite: number;
  readonly maxProjectionsPerWrite: number;
  /** The documents that a write only checks, which are those that a transaction only read. */
  readonly maxChecksPerWrite: number;
  readonly maxRequestBodySize: number;
  /** The large request bodies that are read or handled at once. Others wait, unread. 64 MiB by default. */
  readonly maxPendingBodyBytes: number;
  readonly maxQueuedWrites: number;
  /** Event streams open at once, for each tenant. */
  readonly maxStreams: number;
  /** Watches open at once: in the server, for each tenant, and for each actor whose credential lacks `read:all`. */
  readonly maxWatches: number;
  readonly maxWatchesPerTenant: number;
  readonly maxWatchesPerActor: number;
  /** The JSON of all watched results, 256 MiB by default. A tenant may take half, and such an actor a sixteenth. */
  readonly maxWatchedBytes: number;
  /** How long a reader may take nothing of a response, or a sender send nothing of a large body, before it is dropped. */
  readonly stallTimeoutMs: number;
  /** The memory of all the answers and streams that their readers have not taken yet. 256 MiB by default. */
  readonly maxUnsentBytes: number;
}

/** Settings of the HTTP API. With several ways to authenticate, the first that accepts a request decides. */
export interface HttpConfig {
  /** A static bearer token, for the operator, whose own tenant is `default`. */
  readonly token?: string | undefined;
  readonly jwt?: JwtConfig | undefined;
  readonly authenticate?: Authenticate | undefined;
  /** Adds `POST /reset`. */
  readonly dev?: boolean | undefined;
  /** Serves the console at `/`. By default `serve` does, and an API that is mounted in your own app does not. */
  readonly console?: boolean | undefined;
  /** Host names that a server on loopback answers to besides its own, such as that of a proxy in front of it. */
  readonly allowedHosts?: readonly string[] | undefined;
  /** Origins of other sites whose pages may call the API, such as `https://app.example.com`. */
  readonly allowedOrigins?: readonly string[] | undefined;
  readonly limits?: Partial<HttpLimits> | undefined;
}
