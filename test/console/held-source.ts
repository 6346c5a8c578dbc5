import { onTestFinished } from 'vitest';

/** A `rebuildFrom` that lists nothing until it is released, so that a rebuild stays under way. */
export function heldSource() {
  let release!: (events?: any[]) => void;
  const listed = new Promise<any[] | undefined>((resolve) => {
    release = resolve;
  });
  onTestFinished(() => release());
  return { release, rebuildFrom: { tenants: () => ['acme'], list: async () => ({ events: (await listed) ?? [] }) } };
}
