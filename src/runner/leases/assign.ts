/** Work that one process is able to do: a live generation, or a job. Processes that could stand in for each other agree on `key`. */
export interface Offer {
  readonly key: string;
  readonly name: string;
  /** 1 for a job. */
  readonly partitions: number;
}

export interface Bidder {
  readonly id: string;
  readonly offers: readonly Offer[];
}

/** What is leased: one partition of an offer. */
export function unitOf(key: string, partition: number): string {
  return `${key}/${partition}`;
}

/**
 * The units that fall to worker `id`. Every worker that sees the same workers reaches the same division, so none has to
 * lead. An offer's partitions are dealt in turn to those who make it, and each offer's deal starts one worker further
 * on, which spreads the read models of a store that has a single tenant.
 */
export function assign(workers: readonly Bidder[], id: string): Set<string> {
  const bids = new Map<string, { partitions: number; bidders: string[] }>();
  for (const worker of workers.toSorted((a, b) => (a.id < b.id ? -1 : 1))) {
    for (const { key, partitions } of worker.offers) {
      const bid = bids.get(key) ?? { partitions, bidders: [] };
      bid.bidders.push(worker.id);
      bids.set(key, bid);
    }
  }
  const units = new Set<string>();
  const deals = new Map<string, number>();
  for (const [key, { partitions, bidders }] of [...bids].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const first = deals.get(bidders.join()) ?? 0;
    deals.set(bidders.join(), first + 1);
    for (let partition = 0; partition < partitions; partition++)
      if (bidders[(first + partition) % bidders.length] === id) units.add(unitOf(key, partition));
  }
  return units;
}
