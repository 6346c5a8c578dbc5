// The producer: an ordinary CRUD service. Each change to its table appends an event in the same transaction.
import Sqlite from 'better-sqlite3';
import { open } from 'diascope';
import { natsPublisher } from 'diascope/nats';
import { OrderSaved } from './events.js';

const [database, servers] = process.argv.slice(2) as [string, string];
const app = await open({
  database,
  connectors: [natsPublisher('orders-out', { servers, subject: (event) => event.type, events: [OrderSaved] })],
});
await app.start();

const db = new Sqlite(database);
db.exec('create table orders (orderId text primary key, product text, cents integer, status text, version integer)');

function change(sql: string, ...parameters: unknown[]): void {
  const order = db.prepare(`${sql} returning *`).get(parameters) as Parameters<typeof OrderSaved>[0];
  app.tenant('acme').append([OrderSaved(order)], { transaction: db });
}

const place = db.transaction((orderId: string, product: string, cents: number, card: 'good' | 'declined') => {
  change("insert into orders values (?, ?, ?, 'placed', 1)", orderId, product, cents);
  if (card === 'declined') throw new Error(`the card was declined, so order ${orderId} and its event are rolled back`);
  console.log(`shop: order ${orderId} is placed`);
}).immediate;

const cancel = db.transaction((orderId: string) => {
  change("update orders set status = 'cancelled', version = version + 1 where orderId = ?", orderId);
  console.log(`shop: order ${orderId} is cancelled`);
}).immediate;

place('o1', 'kettle', 3900, 'good');
place('o2', 'teapot', 2400, 'good');
place('o3', 'kettle', 3900, 'good');
place('o4', 'teapot', 2400, 'good');
cancel('o2');
try {
  place('o5', 'samovar', 19900, 'declined');
} catch (error) {
  console.log(`shop: ${(error as Error).message}`);
}

// A real service would go on running. This one sends what it has, and ends.
await app.catchUp();
await app.close();
db.close();
