export async function seconds(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

/** The nearest-rank percentile: `share` is from 0 to 1. */
export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(values.length * share) - 1)];
}

export function median(values) {
  return (percentile(values, 0.5) + values.toSorted((a, b) => a - b)[values.length >> 1]) / 2;
}

/**
 * Keeps `callers` loops calling `call(n)`, with n counting up from 0 across all of them: first to warm up, and then
 * against the clock. Gives the timed calls a second, and the number of all calls.
 */
export async function callRate(call, { callers = 1, quick }) {
  let calls = 0;
  const callFor = (milliseconds) => {
    const end = performance.now() + milliseconds;
    const caller = async () => {
      while (performance.now() < end) await call(calls++);
    };
    return Promise.all(Array.from({ length: callers }, caller));
  };
  await callFor(quick ? 200 : 700);
  const warmUp = calls;
  const time = await seconds(() => callFor(quick ? 500 : 2500));
  return { perSecond: (calls - warmUp) / time, calls };
}
