/** Like `Promise.all`, but waits for every promise: Lambda freezes whatever still runs when a handler returns. */
export async function allOrFirstError<T>(work: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}
