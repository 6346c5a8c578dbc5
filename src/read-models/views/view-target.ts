import { sha256 } from '../../common/digest.js';
import { isPlainObject } from '../../common/text.js';
import { initialState, type ViewInstance } from './apply-event.js';
import { labelOf } from './define-view.js';
import { ProjectionSnapshotScopeMismatchError } from './errors.js';
import { type ProjectionSnapshot, type SnapshotKey, snapshotKeyText } from './snapshot-store.js';

/** One view, scope and set of parameters, with all that follows from them alone. */
export class ViewTarget implements ViewInstance {
  readonly view: ViewInstance['view'];
  readonly scope: ViewInstance['scope'];
  readonly parameters: unknown;
  readonly key: SnapshotKey;
  readonly keyText: string;
  /** Encoded. */
  readonly initial: string;
  readonly shape: string;

  constructor(instance: ViewInstance, parameterHash: string) {
    const { view, scope, parameters } = instance;
    const { tenantId, spaceId = null, subjectType = null, subjectId = null } = scope;
    this.view = view;
    this.scope = scope;
    this.parameters = parameters;
    this.key = {
      viewName: view.name,
      viewVersion: view.version,
      tenantId,
      spaceId,
      subjectType,
      subjectId,
      parameterHash,
    };
    this.keyText = snapshotKeyText(this.key);
    this.initial = initialState(instance);
    this.shape = sha256(JSON.stringify([...view.reducers.keys()].sort()) + this.initial);
  }

  seal(content: Omit<ProjectionSnapshot, 'key' | 'shape' | 'snapshotVersion' | 'checksum'>): ProjectionSnapshot {
    const snapshot = { ...content, key: this.key, shape: this.shape, snapshotVersion: this.view.snapshotVersion };
    return { ...snapshot, checksum: this.#checksumOf(snapshot) };
  }

  /** The stored record, if it is whole and of a shape that the view can go on from. Another key's record is an error. */
  accept(stored: ProjectionSnapshot | undefined): ProjectionSnapshot | undefined {
    if (!stored || !isPlainObject(stored.key)) return undefined;
    if (snapshotKeyText(stored.key) !== this.keyText)
      throw new ProjectionSnapshotScopeMismatchError(labelOf(this.view));
    if (typeof stored.data !== 'string' || stored.checksum !== this.#checksumOf(stored)) return undefined;
    const fits = this.isOlder(stored)
      ? this.view.compatibleSnapshotVersions.includes(stored.snapshotVersion)
      : stored.shape === this.shape;
    return fits ? stored : undefined;
  }

  isOlder(snapshot: ProjectionSnapshot): boolean {
    return snapshot.snapshotVersion !== this.view.snapshotVersion;
  }

  #checksumOf(snapshot: Omit<ProjectionSnapshot, 'checksum'>): string {
    const { storeId, cursor, subjectSequences, snapshotVersion, refreshedAt, shape, samples, data } = snapshot;
    const header = JSON.stringify([storeId, cursor, subjectSequences, snapshotVersion, refreshedAt, shape]);
    // A fingerprint is long and has nothing to escape, and looking for that took a tenth of a warm read.
    const quoted = samples?.[0] === '#' ? `"${samples}"` : JSON.stringify(samples ?? null);
    return sha256(`${this.keyText}${header.slice(0, -1)},${quoted}]${data}`);
  }
}
