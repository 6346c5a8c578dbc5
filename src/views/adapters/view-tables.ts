import type { Executor } from '../../db/database.js';

type ViewTables = {
  diascope_snapshots: {
    key: string;
    tenant: string;
    view: string;
    revision: string;
    refreshed_at: number;
    header: string;
    data: string;
  };
  diascope_snapshot_epochs: { tenant: string; epoch: number };
  diascope_erased_positions: { subject: string; position: number };
};

export function viewSql(db: Executor) {
  return db.sql.withTables<ViewTables>();
}
