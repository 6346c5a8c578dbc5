/** One transaction writes at a time, so appends are in order as they are made. */
export const OUTBOX_ORDER: readonly string[] = [
  `create trigger diascope_outbox_place after insert on diascope_outbox when new.position is null begin
    update diascope_outbox
    set position = (select coalesce(max(position), 0) + 1 from diascope_outbox where position is not null)
    where id = new.id;
  end`,
];
