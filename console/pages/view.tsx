import type { JSX } from 'preact';
import type { ViewState } from '../../src/interfaces/http/admin/browse-routes.js';
import { whole } from '../format.js';
import { AddressForm, Complete } from '../parts/address-form.js';
import { Facts, Field, Loaded } from '../parts/basics.js';
import { TenantField } from '../parts/tenant-field.js';
import { UndefinedHere } from '../parts/undefined-here.js';
import { post } from '../state/api.js';
import { fromJson, link } from '../state/place.js';
import { useLoad } from '../state/use-load.js';
import type { PageProps } from './page.js';

const FIELDS = [
  ['subjectType', 'Subject type', ''],
  ['subjectId', 'Subject ID', ''],
  ['spaceId', 'Space', ''],
  ['given', 'Parameters', 'JSON'],
  ['actorId', 'Actor ID', 'operator'],
  ['actorType', 'Actor type', 'operator'],
] as const;

/** A view's state as one actor gets it, so the view's `authorize` decides here too. */
export function ViewPage({ live, parameters }: PageProps): JSX.Element {
  const { name = '', version, tenant = '', subjectType, subjectId, spaceId, given } = parameters;
  const { actorId: id = 'operator', actorType: type = 'operator' } = parameters;
  const { versions = [] } = live.overview.catalog.find((each) => each.name === name && each.kind === 'view') ?? {};
  const found = useLoad(
    async (signal) => {
      if (given && fromJson(given) === undefined) throw new Error('Write the parameters as JSON.');
      const scope = { tenantId: tenant, subjectType, subjectId, spaceId };
      const body = { view: { name, version: version ?? '' }, scope, parameters: fromJson(given), actor: { id, type } };
      return post<ViewState>('/views/read', body, signal);
    },
    [parameters],
  );
  if (versions.length === 0) return <UndefinedHere kind="view" name={name} href={link('overview')} />;
  if (!version) return <Complete parameters={{ version: versions.at(-1) }} />;
  return (
    <>
      <h1>
        <a href={link('model', { id: `view:${name}` })}>{name}</a> <span class="muted">/</span> State
      </h1>
      <AddressForm texts={parameters} onRepeat={found.reload}>
        <Field label="Version">
          <select name="version">
            {versions.map((each) => (
              <option key={each}>{each}</option>
            ))}
          </select>
        </Field>
        <TenantField tenant={tenant} />
        {FIELDS.map(([field, label, placeholder]) => (
          <Field key={field} label={label}>
            <input name={field} placeholder={placeholder} />
          </Field>
        ))}
        <button type="submit">Read</button>
      </AddressForm>
      <Loaded from={found}>
        {({ state, sequence }) => (
          <section class="card padded stack" aria-label="State">
            <Facts facts={[['Through sequence', whole(sequence)]]} />
            <pre>{JSON.stringify(state, null, 2)}</pre>
          </section>
        )}
      </Loaded>
    </>
  );
}
