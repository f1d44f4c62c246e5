import { formatDuration } from '../contract/duration.ts';
import { destinationName } from '../destinations/directory.ts';
import { delayAfter } from '../destinations/retries.ts';
import { type Report, suggest } from '../input/findings.ts';
import type { RuntimeConfig } from './config.ts';
import type { ConfigFile } from './schema.ts';

// Warnings about parts that are each valid, and do not meet.

type Compiled = Pick<RuntimeConfig, 'workflows' | 'bindings' | 'destinations' | 'events'>;

const DEFAULT_MAX_RETRIES = 5;
const BROKER_VARIABLES = 'HOST USERNAME PASSWORD QUEUE VHOST TLS DECLARE_QUEUE ALLOW_PRIVATE_NETWORK CA'
  .split(' ')
  .map((suffix) => `FORWARDER_RABBITMQ_${suffix}`);

export function warnOfLooseEnds(
  file: ConfigFile,
  config: Compiled,
  secrets: ReadonlySet<string>,
  report: Report,
): void {
  warnOfIdleVariables(file, secrets, report);
  warnOfUnusedDestinations(file, config, report);
  warnOfLongRetries(file, config, report);
  warnOfUnreadResults(config, report);
}

function warnOfIdleVariables({ services, forwarder }: ConfigFile, secrets: ReadonlySet<string>, report: Report): void {
  const madeBinding = forwarder.bindings.some(({ integration }) => integration === 'environment');
  for (const [service, { enabled, handler, env }] of Object.entries(services)) {
    if (!enabled || handler) continue;
    const served = forwarder.bindings.some(({ operation }) => operation === env.FORWARDER_OPERATION);
    for (const [name, value] of Object.entries(env)) {
      if (!name.startsWith('FORWARDER_') || !value || secrets.has(name) || name === 'FORWARDER_CONFIG_FILE') continue;
      const path = ['services', service, 'env', name];
      if (madeBinding) {
        if (name.startsWith('FORWARDER_RABBITMQ_') && !BROKER_VARIABLES.includes(name)) {
          report.warn(path, `is not read; ${suggest(name, BROKER_VARIABLES)}`);
        }
      } else if (name !== 'FORWARDER_OPERATION' || !served) {
        const cure = env.FORWARDER_CONFIG_FILE
          ? "the forwarder's JSON file takes the place of these variables"
          : 'set FORWARDER_RABBITMQ_HOST and FORWARDER_RABBITMQ_QUEUE too, or write the binding under forwarder';
        report.warn(path, `makes no binding; ${cure}`);
      }
    }
  }
}

function warnOfUnusedDestinations({ forwarder }: ConfigFile, { bindings, events }: Compiled, report: Report): void {
  const used = new Set([...bindings, events].map((user) => user?.destination));
  for (const [integration, { destinations }] of Object.entries(forwarder.integrations)) {
    for (const name of Object.keys(destinations)) {
      if (used.has(destinationName(integration, name))) continue;
      report.warn(
        ['forwarder', 'integrations', integration, 'destinations', name],
        "is in no binding, so nothing is sent to it; a later file's bindings replace an earlier file's whole list",
      );
    }
  }
}

function warnOfLongRetries({ forwarder }: ConfigFile, { workflows, bindings }: Compiled, report: Report): void {
  for (const [index, binding] of bindings.entries()) {
    // Whoever gives a stage a short timeout and leaves the retries alone means the timeout.
    if (!forwarder.bindings[index]?.retryDelays && binding.maxRetries <= DEFAULT_MAX_RETRIES) continue;
    const delays = Array.from({ length: binding.maxRetries }, (_, earlier) => delayAfter(binding, earlier));
    const total = delays.reduce((sum, delay) => sum + delay, 0);
    const timeouts = workflows
      .filter(({ id }) => (binding.workflowId ?? id) === id)
      .flatMap(({ stages }) => stages.filter(({ operation }) => operation === binding.operation))
      .map(({ timeoutMs }) => timeoutMs);
    const limit = Math.min(...timeouts);
    if (total <= limit) continue;

    report.warn(
      ['forwarder', 'bindings', index, 'maxRetries'],
      `and retryDelays add up to ${formatDuration(total)}, but its stage times out after ${formatDuration(limit)}; the later retries never happen`,
    );
  }
}

function warnOfUnreadResults({ bindings, destinations }: Compiled, report: Report): void {
  const answering = new Set(
    destinations.filter((each) => each.provider === 'webhook' && each.resultInResponse).map(({ name }) => name),
  );
  for (const [index, { destination, completionMode }] of bindings.entries()) {
    if (completionMode !== 'delivered' || !destination || !answering.has(destination)) continue;
    report.warn(
      ['forwarder', 'bindings', index, 'completionMode'],
      "is delivered, so its destination's resultInResponse is ignored; use callback to keep the result",
    );
  }
}
