import { statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { MINUTE } from '../contract/duration.ts';
import { LIMITS } from '../contract/limits.ts';
import { deadLetterName, fifoName } from '../contract/queue-names.ts';
import { quote } from '../contract/text.ts';
import { nearest, type Path, type Position, type Report } from '../input/findings.ts';
import { isForwarded, OWN_STAGES } from './bindings.ts';
import type { Config, RuntimeConfig, Service } from './config.ts';
import { checkOperationName } from './definition.ts';
import type { ConfigFile } from './schema.ts';
import { compileFiles, startsPrograms } from './shipping.ts';

const ENGINE = 'workflows';
const DEFAULT_CONCURRENCY = 50;
/** Lambda refuses to set these. */
const RESERVED_VARIABLE =
  /^(AWS_(REGION|DEFAULT_REGION|ACCESS_KEY(_ID)?|SECRET_ACCESS_KEY|SESSION_TOKEN|EXECUTION_ENV|LAMBDA_\w+)|LAMBDA_(TASK_ROOT|RUNTIME_DIR))$/;
/** Lambda allows 4,096, and the stack adds variables of its own. */
const MAX_ENV_BYTES = 3000;

/** Hub's levels, as Powertools spells them. */
const LOG_LEVELS: Record<string, string> = { warning: 'WARN', fatal: 'CRITICAL' };

function levelOf(level: string | undefined): string | undefined {
  return level && (LOG_LEVELS[level] ?? level.toUpperCase());
}

export interface ServiceContext {
  readonly report: Report;
  readonly secretNames: ReadonlySet<string>;
  locate(path: Path): Position;
}

/** One service for every operation that a stage, a binding or an enabled `services` entry names. */
export function compileServices(
  file: ConfigFile,
  config: Omit<RuntimeConfig, 'operations'>,
  context: ServiceContext,
): Pick<Config, 'engine' | 'operations'> {
  const { report } = context;
  const keys = serviceKeys(file);
  const written = new Map([...keys].map(([operation, key]) => [operation, file.services[key]]));
  const staged = [...new Set(config.workflows.flatMap(({ stages }) => stages.map(({ operation }) => operation)))];
  const others = [...config.bindings, ...(config.tenantWorkflows?.operations ?? [])];
  const names = new Set([...staged, ...others.map(({ operation }) => operation)]);
  for (const [name, service] of written) {
    if (name === ENGINE || names.has(name) || !service?.enabled) continue;
    checkOperationName(name, ['services', name], report);
    const close = nearest(name, staged);
    report.warn(['services', name], `serves no stage${close ? `; did you mean ${quote(close)}?` : ''}`);
    names.add(name);
  }
  if (names.size > LIMITS.operations) {
    report.error([], `there are ${names.size} operations, over the limit of ${LIMITS.operations} for one deployment`);
  }

  const engine = {
    queue: queueName(ENGINE, written.get(ENGINE)?.queue || file.workflows.queue),
    maxConcurrency: written.get(ENGINE)?.maxConcurrency,
    logLevel: levelOf(written.get(ENGINE)?.logLevel ?? file.workflows.logLevel),
  };
  const operations = [...names].map((name): Service => {
    const service = compileService(name, keys.get(name) ?? name, written.get(name), context);
    const share =
      written.get(name)?.maxConcurrencyPerDestination ?? Math.max(1, Math.floor(service.maxConcurrency / 5));
    return isShared(config, name) ? { ...service, fairShare: share } : service;
  });

  const owners = new Map<string, string>();
  if (config.events) owners.set(config.events.queue, 'events').set(deadLetterName(config.events.queue), 'events');
  for (const { name, queue } of [{ name: ENGINE, ...engine }, ...operations]) {
    const owner = owners.get(queue) ?? owners.get(deadLetterName(queue));
    if (owner) report.error(['services', name, 'queue'], `collides with a queue of ${quote(owner)}; give each its own`);
    owners.set(queue, name).set(deadLetterName(queue), name);
  }
  for (const { name, handler, enabled } of operations) {
    if (handler && isForwarded({ ...config, operations }, name)) {
      report.error(['services', name, 'handler'], 'is set, but a binding serves this operation; keep one of them');
    }
    if (!enabled) report.warn(['services', name, 'enabled'], 'is false, so its stages wait until they time out');
  }
  return { engine, operations };
}

/** Whether an operation can have more than one destination. */
function isShared({ bindings }: Pick<RuntimeConfig, 'bindings'>, operation: string): boolean {
  const named = new Set(
    bindings.filter((binding) => binding.operation === operation).map(({ destination }) => destination),
  );
  return named.size > 1 || named.has(undefined);
}

/** Each operation's key under `services`. In Hub that is the key of its stage, which need not be the operation. */
function serviceKeys({ workflows, services }: ConfigFile): Map<string, string> {
  return new Map(
    Object.entries(services).map(([key, { env }]) => {
      const stage = Object.hasOwn(workflows.stages, key) ? workflows.stages[key] : undefined;
      const operation = stage?.operation ?? env.FORWARDER_OPERATION;
      return [operation && !Object.hasOwn(services, operation) ? operation : key, key];
    }),
  );
}

export function serviceFor(file: ConfigFile, operation: string): ConfigFile['services'][string] | undefined {
  const key = serviceKeys(file).get(operation);
  return key === undefined ? undefined : file.services[key];
}

function queueName(name: string, written: string | undefined): string {
  return fifoName(written || `kcloud-${name === OWN_STAGES ? 'tenant-stages' : name}-queue`);
}

function compileService(
  name: string,
  key: string,
  written: ConfigFile['services'][string] | undefined,
  context: ServiceContext,
): Service {
  const { report, locate, secretNames } = context;
  const path = ['services', key];
  const handler = written?.handler && resolve(dirname(locate([...path, 'handler']).file), written.handler);
  const exists = handler && statSync(handler, { throwIfNoEntry: false })?.isFile();
  if (handler && !exists) {
    report.error([...path, 'handler'], `names ${quote(written?.handler ?? '')}, which is not a file beside this one`);
  }
  // Only a handler gets variables, and never one that holds a destination's secret.
  const env = Object.entries((handler && written?.env) || {}).filter(([variable]) => !secretNames.has(variable));
  for (const [variable] of env) {
    if (!/^[A-Za-z]\w+$/.test(variable) || RESERVED_VARIABLE.test(variable)) {
      report.error([...path, 'env', variable], 'is not a name that Lambda accepts; rename it');
    }
  }
  if (Buffer.byteLength([...env.flat(), ...(written?.secrets ?? [])].join('    ')) > MAX_ENV_BYTES) {
    report.error([...path, 'env'], `is over the limit of ${MAX_ENV_BYTES} bytes; import large settings in the handler`);
  }
  return {
    name,
    queue: queueName(name, written?.queue),
    params: written?.params,
    enabled: written?.enabled ?? true,
    handler,
    handlerTimeoutMs: written?.handlerTimeout ?? MINUTE,
    memoryMb: written?.memory ?? 512,
    maxConcurrency: written?.maxConcurrency ?? DEFAULT_CONCURRENCY,
    logLevel: levelOf(written?.logLevel),
    env: Object.fromEntries(env),
    ...compileTools(exists ? handler : undefined, written, path, context),
  };
}

const TOOL_KEYS = ['files', 'layers', 'secrets', 'ephemeralStorage', 'architecture'] as const;

function compileTools(
  handler: string | undefined,
  written: ConfigFile['services'][string] | undefined,
  path: Path,
  { report, locate, secretNames }: ServiceContext,
): Pick<Service, 'files' | 'layers' | 'secrets' | 'ephemeralStorageMb' | 'architecture'> {
  const { files = [], layers = [], secrets = [], ephemeralStorage, architecture = 'arm64' } = written ?? {};
  if (!handler) {
    for (const key of TOOL_KEYS.filter((key) => written?.[key] !== undefined && !written.handler)) {
      report.warn([...path, key], 'is ignored, because the service has no handler');
    }
    return { files: [], layers: [], secrets: [], architecture };
  }
  for (const [index, name] of secrets.entries()) {
    if (secretNames.has(name))
      report.error([...path, 'secrets', index], "is a destination's secret too; give the handler its own");
    if (written?.env[name] !== undefined) {
      report.error(
        [...path, 'env', name],
        'is a secret, and env is in the template; remove it, and use `stagewire secrets set`',
      );
    }
  }
  if (files.length + layers.length === 0 && startsPrograms(handler)) {
    report.warn([...path, 'handler'], 'starts programs, and Lambda has none but Node; ship them with files or layers');
  }
  const folder = dirname(locate([...path, 'files']).file);
  return {
    files: compileFiles(files, { handler, architecture, folder }, [...path, 'files'], report),
    layers,
    secrets: [...new Set(secrets)],
    ephemeralStorageMb: ephemeralStorage,
    architecture,
  };
}
