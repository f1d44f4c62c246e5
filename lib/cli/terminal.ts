import { AsyncLocalStorage } from 'node:async_hooks';

/** What a command reads, writes and ends with. It is the process, unless a caller of `main` lends another. */
export type Terminal = Pick<NodeJS.Process, 'stdin' | 'stdout' | 'stderr' | 'exitCode'>;

const lent = new AsyncLocalStorage<Terminal>();

export function terminal(): Terminal {
  return lent.getStore() ?? process;
}

export function withTerminal<T>(own: Terminal, use: () => T): T {
  return lent.run(own, use);
}
