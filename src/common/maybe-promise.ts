// A short read would notice each promise that it does not need. These wait only for a value that is one.

export type MaybePromise<Value> = Value | Promise<Value>;

export function andThen<Value, Next>(
  value: MaybePromise<Value>,
  next: (value: Value) => MaybePromise<Next>,
): MaybePromise<Next> {
  return value instanceof Promise ? value.then(next) : next(value);
}

/** Maps each item once the one before it is done. `done` holds the results so far. */
export function mapInTurn<Item, Result>(
  items: readonly Item[],
  map: (item: Item, index: number) => MaybePromise<Result>,
  done: Result[] = [],
): MaybePromise<Result[]> {
  while (done.length < items.length) {
    const result = map(items[done.length] as Item, done.length);
    if (result instanceof Promise) return result.then((value) => mapInTurn(items, map, [...done, value]));
    done.push(result);
  }
  return done;
}
