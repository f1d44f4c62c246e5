import { loadConfig } from '../../lib/config/load.ts';
import { describeDenial } from '../../lib/local/iam.ts';
import { startLocalStack } from '../../lib/local/stack.ts';
import { clientFor } from './client.ts';
import { folderWith } from './files.ts';

/**
 * The local stack in this process, running `config` (an object, or YAML text) with `files` beside it.
 * `logs` collects the functions' lines, and `calls` their AWS calls. A call that its function's role does not allow is
 * refused and collected in `denials`, and `stop` then throws, unless `expectDenials` is set.
 */
export async function startStack(config, { files = {}, env = {}, expectDenials = false, ...options } = {}) {
  const folder = folderWith(files);
  const logs = [];
  const calls = [];
  const denials = [];
  const local = await startLocalStack({
    dataDir: folder.file('data'),
    port: 0,
    inMemory: true,
    env,
    pace: options.likeAws ? undefined : { minuteMs: 250, repairAfterMs: 20_000 },
    events: { log: (_fn, line) => logs.push(line) },
    onDenied: (denial) => denials.push(describeDenial(denial)),
    ...options,
  });

  const stack = {
    folder,
    logs,
    calls,
    denials,
    local,
    live: undefined,
    intercept: local.cloud.endpoint.intercept,
    /** The function that made a call, such as `engine` or `stage flag`; nothing for any other caller. */
    functionOf: (call) => stack.live?.deployment.functions.find(({ id }) => id === call.caller)?.name,
    async deploy(next) {
      const file = folder.write('stagewire.yaml', next);
      stack.live = await local.deploy(loadConfig({ files: [file], target: 'local', env }));
    },
    async stop() {
      await local.stop();
      folder.remove();
      if (denials.length > 0 && !expectDenials) throw new Error([...new Set(denials)].join('\n'));
    },
  };
  stack.intercept((call) => {
    const name = stack.functionOf(call);
    if (name && name !== 'sweeper') calls.push(call);
  });
  await stack.deploy(config);
  return Object.assign(stack, await clientFor(stack.live.deployment.outputs, local.cloud.endpoint.url));
}

/** A workflow that only a manual launch opens, so that one stack can serve many tests. */
export function manual(...stages) {
  return { triggers: [{ type: 'manual' }], stages };
}

export function after(operation, needs, rest = {}) {
  const list = [needs].flat().map((need) => (typeof need === 'string' ? { operation: need } : need));
  return { operation, dispatch: 'conditional', needs: list, ...rest };
}

/** A forwarder block that leaves each operation's destination to the tenant. */
export function selfService(bindings) {
  const fields = { seen: { path: 'inputs.classify.properties' } };
  return {
    bindings: Object.entries(bindings).map(([operation, rest]) => ({ operation, selfService: true, fields, ...rest })),
  };
}

/** A forwarder block that sends each operation to `url`, with `inputs` and `results` unless its binding says otherwise. */
export function webhooks(url, bindings, destination = {}) {
  return {
    integrations: { test: { provider: 'webhook', destinations: { hook: { url, ...destination } } } },
    bindings: Object.entries(bindings).map(([operation, binding]) => ({
      operation,
      integration: 'test',
      destination: 'hook',
      fields: { inputs: { path: 'inputs' }, results: { path: 'results' } },
      ...binding,
    })),
  };
}
