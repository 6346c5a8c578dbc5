import {
  column,
  defineConsumer,
  defineEvent,
  monotonicDelete,
  monotonicUpdate,
  monotonicUpsert,
  type RowOf,
} from 'diascope';
import { z } from 'zod';

const Changed = defineEvent('member.changed.v1', z.object({ userId: z.string(), version: z.int() }));

const members = defineConsumer('crm.members', {
  key: { userId: column.text() },
  groups: { member: { owns: { teamId: column.integer() } }, team: { owns: { teamName: column.text() } } },
  anchor: 'member',
  matchBy: [['teamId']],
  on: (handle) => [
    handle(Changed, ({ userId, version }, unit) => {
      monotonicUpsert(unit, 'member', { key: { userId }, version, values: { teamId: 1 } });
      monotonicUpdate(unit, 'team', { match: { teamId: 1 }, version, values: { teamName: 'a' } });
      // @ts-expect-error another group's column
      monotonicUpsert(unit, 'member', { key: { userId }, version, values: { teamId: 1, teamName: 'a' } });
      // @ts-expect-error a value of the wrong type
      monotonicUpdate(unit, 'team', { match: { teamId: '1' }, version, values: { teamName: 'a' } });
      // @ts-expect-error no such group
      monotonicDelete(unit, 'nobody', { key: { userId }, version });
    }),
  ],
});

declare const row: RowOf<typeof members>;
row.teamId satisfies number;
// @ts-expect-error null until its group has state
row.teamName satisfies string;
