import type { ComponentChildren, JSX } from 'preact';
import { useState } from 'preact/hooks';
import { get } from '../state/api.js';
import { useLoad } from '../state/use-load.js';
import { Field, Loaded } from './basics.js';

const LAST_TENANT = 'diascope.tenant';

const tenantsFrom = async (start: string, signal: AbortSignal): Promise<readonly string[]> =>
  (await get<{ tenants: string[] }>('/tenants', { start }, signal)).tenants;

interface WithTenantProps {
  readonly given: string | undefined;
  readonly children: (tenant: string) => ComponentChildren;
}

/** The tenant of the address; or else the one last looked at, or the first that has events. */
export function WithTenant({ given, children }: WithTenantProps): JSX.Element {
  if (given) sessionStorage.setItem(LAST_TENANT, given);
  const known = sessionStorage.getItem(LAST_TENANT);
  const first = useLoad(async (signal) => known ?? (await tenantsFrom('', signal))[0] ?? 'default', []);
  return <Loaded from={known ? { ...first, data: known, busy: false, error: undefined } : first}>{children}</Loaded>;
}

/** Free text, since a store may have very many tenants. It suggests those from what has been typed on. */
export function TenantField({ tenant, onPick }: { tenant: string; onPick(tenant: string): void }): JSX.Element {
  const [typed, setTyped] = useState<string>();
  const { data: tenants = [] } = useLoad((signal) => tenantsFrom(typed ?? '', signal), [typed ?? '']);
  return (
    <Field label="Tenant">
      <input
        name="tenant"
        list="tenants"
        autocomplete="off"
        // A browser suggests only what matches the text, so the field is emptied while it is being edited.
        value={typed ?? tenant}
        placeholder={tenant}
        onClick={() => setTyped(typed ?? '')}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
        onChange={({ currentTarget: { value } }) => value && onPick(value)}
        onBlur={() => setTyped(undefined)}
      />
      <datalist id="tenants">
        {tenants.map((each) => (
          <option key={each} value={each} />
        ))}
      </datalist>
    </Field>
  );
}
