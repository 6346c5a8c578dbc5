import type { JSX } from 'preact';
import type { FoundDocument } from '../../src/interfaces/http/admin/browse-routes.js';
import { indented } from '../format.js';
import { AddressForm } from '../parts/address-form.js';
import { Empty, Facts, Field, Loaded } from '../parts/basics.js';
import { TenantField } from '../parts/tenant-field.js';
import { post } from '../state/api.js';
import { useLoad } from '../state/use-load.js';
import type { PageProps } from './page.js';

export function DocumentsPage({ live, parameters }: PageProps): JSX.Element {
  const { tenant = '', type, id } = parameters;
  const types = live.overview.catalog.flatMap(({ documentTypes = [] }) => documentTypes);
  const found = useLoad(
    async (signal) =>
      type && id ? post<FoundDocument>('/documents/get', { tenantId: tenant, type, id }, signal) : null,
    [tenant, type, id],
  );
  return (
    <>
      <h1>Documents</h1>
      <AddressForm texts={parameters} onRepeat={found.reload}>
        <TenantField tenant={tenant} />
        <Field label="Type">
          <input name="type" list="types" />
          <datalist id="types">
            {types.map((each) => (
              <option key={each} value={each} />
            ))}
          </datalist>
        </Field>
        <Field label="ID">
          <input name="id" />
        </Field>
        <button type="submit">Show</button>
      </AddressForm>
      <Loaded from={found}>
        {(answer) => {
          if (!answer) return <Empty title="Which document?">Enter its type and its ID.</Empty>;
          if (!answer.document) return <Empty title="No such document">Check the tenant, the type and the ID.</Empty>;
          return (
            <section class="card padded stack" aria-label="Document">
              <Facts facts={[['Version', answer.document.version]]} />
              <pre>{indented(answer.document.payload)}</pre>
            </section>
          );
        }}
      </Loaded>
    </>
  );
}
