/** Says that the revisions of `sender` above `after`, up to and including `through`, came from writes that were lost. */
export interface Retraction {
  readonly sender: string;
  readonly after: number;
  readonly through: number;
}

/**
 * Whether a retraction takes back this envelope, or the record that was stored from it.
 *
 * @example
 * if (envelope.retraction) for (const held of copy.values()) if (isRetracted(held, envelope.retraction)) remove(held);
 */
export function isRetracted(
  { sender, revision }: { readonly sender?: string | null | undefined; readonly revision: number },
  retraction: Retraction,
): boolean {
  return sender === retraction.sender && revision > retraction.after && revision <= retraction.through;
}
