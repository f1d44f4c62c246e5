import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { Worker, type WorkerOptions } from 'node:worker_threads';
import { transformSync } from 'esbuild';
import { packageFile } from '../package-files.ts';
import { lazy } from '../platform/clients.ts';
import type { FunctionSpec } from './deployment.ts';
import type { Invoke, Outcome } from './function-thread.ts';

/** A thread, and so a copy of its function's modules. */
export interface Instance {
  /** Resolves once it has loaded its bundle, or has died of that. */
  readonly loaded: Promise<unknown>;
  readonly isAlive: boolean;
  /** A timeout ends the instance. */
  invoke(event: unknown): Promise<Outcome>;
  end(): Promise<void>;
}

/** In a checkout it is TypeScript, and every thread would load a compiler of its own. */
const threadCode = lazy(() => {
  const { code } = transformSync(readFileSync(packageFile('lib/local/function-thread'), 'utf8'), { loader: 'ts' });
  return new URL(`data:text/javascript,${encodeURIComponent(code)}`);
});

export function startInstance(spec: FunctionSpec, options: WorkerOptions, log: (line: string) => void): Instance {
  const worker = new Worker(threadCode(), { ...options, workerData: spec, execArgv: [], stdout: true, stderr: true });
  const pending = new Map<string, (outcome: Outcome) => void>();
  let cause: string | undefined;
  let hasExited = false;
  for (const input of [worker.stdout, worker.stderr]) createInterface({ input }).on('line', log);
  worker.on('message', (outcome: Outcome) => pending.get(outcome.requestId)?.(outcome));
  worker.on('error', (error: unknown) => {
    cause = String(error);
    log(JSON.stringify({ level: 'ERROR', message: 'function crashed', error: cause }));
  });
  worker.on('exit', () => {
    cause ??= 'the function exited';
    hasExited = true;
    for (const [requestId, finish] of pending) finish({ requestId, error: cause });
  });

  async function end(): Promise<void> {
    cause ??= 'the function was stopped';
    await worker.terminate();
  }

  return {
    end,
    loaded: new Promise((resolve) => worker.once('message', resolve).once('exit', resolve)),
    get isAlive() {
      return cause === undefined;
    },
    async invoke(event) {
      const call: Invoke = { requestId: randomUUID(), event, deadline: Date.now() + spec.timeoutMs };
      if (hasExited) return { requestId: call.requestId, error: String(cause) };
      const timer = setTimeout(() => void end(), spec.timeoutMs);
      const outcome = await new Promise<Outcome>((resolve) => {
        pending.set(call.requestId, resolve);
        worker.postMessage(call);
      });
      clearTimeout(timer);
      pending.delete(call.requestId);
      return outcome;
    },
  };
}
