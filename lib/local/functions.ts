import { MINUTE } from '../contract/duration.ts';
import type { FunctionSpec } from './deployment.ts';
import { REGION } from './identity.ts';
import { type Instance, startInstance } from './instance.ts';
import type { Manner } from './manner.ts';
import { exclusivePool, sharedPool } from './pools.ts';
import { hasRoom, Throttled } from './quotas.ts';

export interface FunctionEvents {
  /** A line that a function wrote to its standard output or error. */
  log(fn: FunctionSpec, line: string): void;
  invoked?(fn: FunctionSpec, durationMs: number, event: unknown): void;
}

export interface Functions {
  /** Rejects when the handler throws, times out or dies, and with `Throttled` when it may not start. */
  invoke(functionId: string, event: unknown): Promise<unknown>;
  /** Whether one of its invocations is waiting for a cold start. */
  isBehind(functionId: string): boolean;
  /** Ends a function's instances at once, as a crash would. The next invocation starts a new one. */
  kill(functionId: string): Promise<void>;
  stop(): Promise<void>;
}

/** Lambda ends an instance after some minutes without an invocation. */
const IDLE_LIFE = 5 * MINUTE;

/** Of this process's environment only `PATH` is passed on, so no real credential can be used by accident. */
export function functionEnvironment(
  spec: FunctionSpec,
  environment: Readonly<Record<string, string>>,
): Record<string, string> {
  return {
    PATH: process.env.PATH ?? '',
    ...spec.environment,
    ...environment,
    AWS_REGION: REGION,
    AWS_ACCESS_KEY_ID: spec.id,
    AWS_SECRET_ACCESS_KEY: 'local',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: spec.directory,
    AWS_SHARED_CREDENTIALS_FILE: spec.directory,
    LAMBDA_TASK_ROOT: spec.directory,
  };
}

/** With `likeAws`, an instance takes one invocation at a time. Otherwise one instance takes all of a function's. */
export function createFunctions(
  specs: readonly FunctionSpec[],
  environment: Readonly<Record<string, string>>,
  events: FunctionEvents,
  likeAws?: Manner['likeAws'],
): Functions {
  const instances = new Map<Instance, FunctionSpec>();
  const running: FunctionSpec[] = [];
  let stopped = false;

  function start(spec: FunctionSpec): Instance {
    const env = functionEnvironment(spec, environment);
    const resourceLimits = likeAws && { maxOldGenerationSizeMb: spec.memoryMb };
    const instance = startInstance(spec, { env, resourceLimits }, (line) => events.log(spec, line));
    for (const other of instances.keys()) if (!other.isAlive) instances.delete(other);
    instances.set(instance, spec);
    if (stopped) void instance.end();
    return instance;
  }

  const pools = new Map(
    specs.map((spec) => {
      const pool = likeAws
        ? exclusivePool(() => start(spec), IDLE_LIFE / likeAws.speed)
        : sharedPool(() => start(spec));
      return [spec.id, { spec, pool }];
    }),
  );

  async function kill(functionId: string): Promise<void> {
    await Promise.all([...instances].flatMap(([instance, { id }]) => (id === functionId ? instance.end() : [])));
  }

  return {
    kill,
    isBehind: (functionId) => pools.get(functionId)?.pool.isBehind ?? false,

    async invoke(functionId, event) {
      const { spec, pool } = pools.get(functionId) ?? {};
      if (!spec || !pool || stopped) throw new Error(`the function ${functionId} is not running`);
      if (likeAws && !hasRoom(spec, running, specs, likeAws.accountConcurrency)) {
        events.log(spec, JSON.stringify({ level: 'WARN', message: 'invocation throttled' }));
        throw new Throttled(`${spec.name} has no concurrency left`);
      }
      running.push(spec);
      const instance = await pool.take();
      const started = performance.now();
      const outcome = await instance.invoke(event);
      running.splice(running.indexOf(spec), 1);
      pool.giveBack(instance);
      events.invoked?.(spec, performance.now() - started, event);
      if ('error' in outcome) throw new Error(outcome.error);
      return outcome.result;
    },

    async stop() {
      stopped = true;
      await Promise.all([...pools.keys()].map(kill));
    },
  };
}
