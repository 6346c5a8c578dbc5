// Subscriptions that last for as long as their process does. Only a failover may end one, which then starts again.
import { app, report } from './client.js';
import { TENANTS } from './workload.js';

/** By tenant, the sequence and id of each event that its subscription has given. */
export const subscribed = {};

for (const tenant of TENANTS) {
  void (async () => {
    for (;;) {
      const events = [];
      subscribed[tenant] = events;
      try {
        for await (const { sequence, id } of app.tenant(tenant).subscribe({ afterSequence: 0 }))
          events.push([sequence, id]);
        report({ violation: `The subscription of ${tenant} has ended` });
        return;
      } catch (error) {
        if (error.code !== 'STORE_CHANGED') throw error;
      }
    }
  })();
}
