/** The application's own tables, as its migrations would make them. The SQL suits both databases. */
export function createShopTables(time: 'text' | 'timestamptz'): string[] {
  const table = (name: string, columns: string): string[] => [
    `create table if not exists ${name} (
      id text primary key, tenant_id text not null, source_id text not null, ${columns},
      content_changed_at ${time}, created_at ${time}, updated_at ${time}, deleted_at ${time}, deletion_reason text
    )`,
    `create index if not exists ${name}_changes on ${name} ((coalesce(content_changed_at, updated_at)), id)`,
  ];
  return [
    ...table('products', `title text not null, price numeric not null, attributes json, synced_at ${time}`),
    ...table('customers', `source_system text not null, email text, source_created_at ${time}`),
    ...table('consents', `customer_id text not null, channel text not null, subscribed boolean, confirmed_at ${time}`),
    ...table('orders', 'customer_id text, status text not null'),
    ...table('line_items', 'order_id text not null, sku text not null, quantity integer not null'),
    'create index if not exists line_items_order on line_items (order_id)',
    'create index if not exists orders_customer on orders (customer_id)',
    'create index if not exists consents_customer on consents (customer_id)',
  ];
}
