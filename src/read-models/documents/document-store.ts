import type { Database } from '../../db/database.js';
import type { FoundDocument } from '../../db/document-rows.js';
import { UNOWNED } from '../../db/document-rows.js';
import { hasStamp } from '../../db/stamps.js';
import { checkDocumentName } from '../../log/document-changes.js';
import type { Log } from '../../log/log.js';
import { refuseClosed } from '../../log/moved-tenants.js';
import type { Withdrawal } from '../../log/pending-write.js';
import { lockLog } from '../../log/position.js';
import { positionOf, type TokenClaim } from '../../log/tokens.js';
import { awaitToken, type FreshnessContext, type FreshnessOptions } from '../../runner/freshness.js';
import type { StoredDocument } from './document-type.js';
import { loadOwners, notBuiltError, ownedError } from './owners.js';
import type { ProjectorShape } from './projector.js';

export interface DocumentLookup {
  /** From the same snapshot as the document. */
  readonly storeId: string;
  readonly document: StoredDocument | undefined;
  /** True when a token was given, and its write has been lost or is not known to have reached the document's projector. */
  readonly stale: boolean;
}

/** Reads and bulk deletes. Every other change is part of a write to the log. Callers have checked the tenant. */
export class DocumentStore {
  readonly #context: FreshnessContext;
  readonly #db: Database;
  readonly #log: Log;

  constructor(context: FreshnessContext) {
    this.#context = context;
    this.#db = context.db;
    this.#log = context.log;
  }

  async read(tenant: string, type: string, id: string, freshness?: FreshnessOptions): Promise<DocumentLookup> {
    checkDocumentName('type', type);
    checkDocumentName('id', id);
    const claim = freshness?.token === undefined ? undefined : this.#log.tokens.verify(freshness.token, tenant);
    const [[found], isLost] = await Promise.all([
      this.#db.rows(this.#db.dialect.findDocument, [tenant, id, type, type, type]),
      claim !== undefined && !('append' in claim) && this.#isLost(claim),
    ]);
    const [storeId, version, payload, name, shape, unreadTypes] = found as FoundDocument;
    if (name !== null) {
      if (shape === null) throw notBuiltError(name);
      // An atomic projector is behind only on what is still in the outbox, and on types that another release reads.
      const viaOutbox = claim !== undefined && 'append' in claim;
      if (viaOutbox) await this.#log.outbox.takeIn(tenant);
      const isEventual = freshness?.token !== undefined && (JSON.parse(shape) as ProjectorShape).mode === 'eventual';
      const mayPassOver =
        claim && (unreadTypes !== null || (this.#context.definitionOf(name)?.shape ?? shape) !== shape);
      if (freshness && (viaOutbox || isEventual || mayPassOver)) {
        const fresh = await awaitToken(this.#context, { name, partitioned: isEventual }, tenant, freshness);
        return { ...(await this.read(tenant, type, id)), stale: !fresh };
      }
    }
    if (version === null) await this.#log.departures.refuse(tenant);
    return { storeId, document: version === null ? undefined : { type, id, version, payload }, stale: isLost };
  }

  async deleteAll(tenant: string, type: string | undefined, signal?: Withdrawal): Promise<number> {
    if (type !== undefined) checkDocumentName('type', type);
    const unowned = this.#db.sql.deleteFrom('diascope_documents').where('generation', '=', UNOWNED);
    const ofTenant = unowned.where('tenant', '=', tenant);
    const remove = (): Promise<number> =>
      this.#db.transaction(async (tx) => {
        await lockLog(tx);
        await refuseClosed(tx, tenant);
        if (type === undefined) return tx.run(ofTenant);
        const owner = (await loadOwners(tx)).byType.get(type);
        if (owner) throw ownedError(type, owner);
        return tx.run(ofTenant.where('type', '=', type));
      });
    return this.#log.writer.alone(remove, signal);
  }

  async #isLost(claim: TokenClaim): Promise<boolean> {
    if (claim.stamp !== undefined) return !(await hasStamp(this.#db, claim.storeId, claim.stamp));
    return !(await this.#db.history.continuing(positionOf(claim)));
  }
}
