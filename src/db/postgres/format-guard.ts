import { FORMAT_VERSION } from '../format/upgrades.js';

/** Every transaction of this release has this setting. */
export const FORMAT_SETTING = { 'diascope.format': FORMAT_VERSION };

/** See `Dialect.formatGuard`. A lease is renewed outside any transaction, and so its row says the format itself. */
export const FORMAT_GUARD: readonly string[] = [
  `create or replace function diascope.diascope_refuse_format() returns trigger language plpgsql as $$ begin
    raise feature_not_supported using message = 'The store has format ${FORMAT_VERSION}. Upgrade diascope in this process.';
  end $$`,
  `create or replace trigger diascope_format before update of revision on diascope.diascope_checkpoints
    when (current_setting('diascope.format', true) is distinct from '${FORMAT_VERSION}')
    execute function diascope.diascope_refuse_format()`,
  `create or replace trigger diascope_format before insert on diascope.diascope_workers for each row
    when (new.format is distinct from ${FORMAT_VERSION}) execute function diascope.diascope_refuse_format()`,
];
