import type { Instance } from './instance.ts';

/** The instances of one function. */
export interface Pool {
  /** Whether an invocation is waiting for an instance. */
  readonly isBehind: boolean;
  take(): Promise<Instance>;
  giveBack(instance: Instance): void;
}

/** One instance takes all invocations. */
export function sharedPool(start: () => Instance): Pool {
  let only: Instance | undefined;
  return {
    isBehind: false,
    async take() {
      if (!only?.isAlive) only = start();
      return only;
    },
    giveBack: () => undefined,
  };
}

/**
 * An instance takes one invocation at a time, as on Lambda. There each cold start has a processor of its own. Here a
 * burst of them would stall the whole stack, so they go one by one, and an invocation takes the first instance that is free.
 */
export function exclusivePool(start: () => Instance, idleLifeMs: number): Pool {
  const idle = new Map<Instance, NodeJS.Timeout>();
  const waiting: ((instance: Instance) => void)[] = [];
  let isGrowing = false;

  function offer(instance: Instance): void {
    const next = waiting.shift();
    if (next) next(instance);
    else idle.set(instance, setTimeout(() => void instance.end(), idleLifeMs).unref());
  }

  async function grow(): Promise<void> {
    isGrowing = true;
    while (waiting.length > 0) {
      const instance = start();
      await instance.loaded;
      // One that died while it loaded fails the invocation that gets it.
      offer(instance);
    }
    isGrowing = false;
  }

  return {
    get isBehind() {
      return waiting.length > 0;
    },
    async take() {
      // The last to be used goes first, so that the others can end.
      for (const [instance, timer] of [...idle].reverse()) {
        clearTimeout(timer);
        idle.delete(instance);
        if (instance.isAlive) return instance;
      }
      const { promise, resolve } = Promise.withResolvers<Instance>();
      waiting.push(resolve);
      if (!isGrowing) void grow();
      return promise;
    },
    giveBack(instance) {
      if (instance.isAlive) offer(instance);
    },
  };
}
