/** What one invocation has under way. */
export interface Load {
  readonly requests: number;
  readonly bytes: number;
  /** How long it has been waiting for the slowest of its peers. */
  readonly waitedMs: number;
  /** Counts `work` as one request that keeps `bytes` in memory. */
  carry<T>(bytes: number, work: () => Promise<T>): Promise<T>;
  /** Counts the time until a peer has answered. */
  waitFor<T>(answer: Promise<T>): Promise<T>;
}

export function createLoad(): Load {
  const waits = new Map<Promise<unknown>, number>();
  const load = {
    requests: 0,
    bytes: 0,
    get waitedMs() {
      const [oldest] = waits.values();
      return oldest === undefined ? 0 : Date.now() - oldest;
    },
    async carry<T>(bytes: number, work: () => Promise<T>): Promise<T> {
      load.requests++;
      load.bytes += bytes;
      try {
        return await work();
      } finally {
        load.requests--;
        load.bytes -= bytes;
      }
    },
    waitFor<T>(answer: Promise<T>): Promise<T> {
      waits.set(answer, Date.now());
      return answer.finally(() => waits.delete(answer));
    },
  };
  return load;
}
