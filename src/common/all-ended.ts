/** As `Promise.all`, but it rejects only once all have ended, so that none outlives a transaction or overlaps a retry. */
export async function allEnded<Result>(work: readonly Promise<Result>[]): Promise<Result[]> {
  try {
    return await Promise.all(work);
  } catch (error) {
    await Promise.allSettled(work);
    throw error;
  }
}
