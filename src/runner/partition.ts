import { crc32 } from 'node:zlib';

/** Part of the stored format, as is the hash. */
export const PARTITIONS = 16;
export const ALL_PARTITIONS: ReadonlySet<number> = new Set(Array(PARTITIONS).keys());

export function partitionCount({ partitioned }: { readonly partitioned: boolean }): number {
  return partitioned ? PARTITIONS : 1;
}

export function partitionOf(tenant: string, count: number): number {
  return crc32(tenant) % count;
}
