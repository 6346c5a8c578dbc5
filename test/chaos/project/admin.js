// Does what the suite asks, and answers. It is never killed, so it holds its tokens and conditions through a failover.
import { createInterface } from 'node:readline';
import { app, persist, report } from './client.js';
import { board, EVENTS } from './models.js';
import { subscribed } from './subscriptions.js';
import { differingWatches, isWatched } from './watches.js';

const COMMANDS = {
  status: () => app.status(),
  subscribed: () => subscribed,
  isWatched,
  differingWatches,
  async append({ tenant, events, identifiers, conditions }) {
    const made = events.map(({ id, type, data }) =>
      EVENTS.find((each) => each.type === type)(data, { id, identifiers }),
    );
    const { token, events: stored } = await app.tenant(tenant).append(made, { conditions });
    return { token, sequences: stored.map(({ sequence }) => sequence) };
  },
  read: ({ tenant, query }) => app.tenant(tenant).read({ query }),
  find: ({ tenant, taskId, token }) => app.tenant(tenant).table(board).find({ taskId }, { token, waitMs: 300 }),
  erase: ({ tenant, identifiers, wait }) => app.tenant(tenant).erase({ identifiers }, { wait }),
};

createInterface(process.stdin).on('line', (line) => {
  const { id, command, input } = JSON.parse(line);
  persist(() => COMMANDS[command](input)).then(
    (value) => report({ answer: { id, value } }),
    ({ code, stack }) => report({ answer: { id, error: { code, stack } } }),
  );
});
