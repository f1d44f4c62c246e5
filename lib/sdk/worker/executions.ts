/** `claimed`: the caller does the work. `busy`: another process is doing it. `done`: it was done. */
export type Claim = 'claimed' | 'busy' | 'done';

/**
 * Remembers executions, because delivery is at least once. Several processes need one that they share.
 * An `id` is an `executionId` with its dispatch id.
 */
export interface ExecutionStore {
  /** Must be atomic. A claim lapses after `leaseMs`, so that the work of a process that died is taken up again. */
  claim(id: string, leaseMs: number): Claim | Promise<Claim>;
  complete(id: string): unknown;
  /** Forgets a claim, so that the next delivery is worked on. */
  release(id: string): unknown;
}

/** Remembers the last `capacity` ids of this process. */
export function memoryStore(capacity = 100_000): ExecutionStore {
  const executions = new Map<string, 'done' | { leasedUntil: number }>();
  return {
    claim(id, leaseMs) {
      const known = executions.get(id);
      if (known === 'done') return 'done';
      if (known && known.leasedUntil > Date.now()) return 'busy';
      executions.set(id, { leasedUntil: Date.now() + leaseMs });
      for (const oldest of executions.keys()) {
        if (executions.size <= capacity) break;
        executions.delete(oldest);
      }
      return 'claimed';
    },
    complete: (id) => executions.set(id, 'done'),
    release: (id) => executions.delete(id),
  };
}
