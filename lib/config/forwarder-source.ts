import { existsSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { quote } from '../contract/text.ts';
import { refuse } from '../input/findings.ts';
import { child, children, fromValue, isMapTree, type MapTree, merge, type Tree, textOf } from '../input/tree.ts';
import { readTree } from './read.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

/** A `FORWARDER_` variable, and the service whose `env` sets it. */
type Variables = (suffix: string) => { tree: Tree; service?: string } | undefined;

/** Fills in the `forwarder` block from Hub's JSON file, or from Hub's variables. Returns the file, if it read one. */
export function addForwarder(root: MapTree, explicitFile: string | undefined, env: Environment): string | undefined {
  const variable = variablesOf(root, env);
  const file = explicitFile ?? findFile(variable('CONFIG_FILE')?.tree, root.at.file);
  const inline = root.entries.get('forwarder');
  if (file !== undefined) {
    const tree = readTree(file);
    tree.entries.delete('$schema');
    root.entries.set('forwarder', merge(inline, tree));
    return file;
  }
  const described = fromVariables(variable);
  if (described) {
    const merged = merge(inline, described) as MapTree;
    const items = [inline, described].flatMap((tree) => children(child(tree, 'bindings')).map(([, item]) => item));
    merged.entries.set('bindings', { at: described.at, items });
    root.entries.set('forwarder', merged);
  }
  return undefined;
}

function variablesOf(root: MapTree, env: Environment): Variables {
  const services = children(root.entries.get('services')).filter(
    ([, tree]) => textOf(child(tree, 'enabled')) !== 'false',
  );
  return (suffix) => {
    const name = `FORWARDER_${suffix}`;
    const [first, ...others] = services.flatMap(([service, tree]) => {
      const value = child(child(tree, 'env'), name);
      return value && textOf(value) ? [{ tree: value, service }] : [];
    });
    if (env[name]) return { tree: { at: { file: `$${name}` }, value: env[name] }, service: first?.service };
    const rival = others.find(({ tree }) => textOf(tree) !== textOf(first?.tree));
    if (rival) {
      refuse(rival.tree.at, `${name} differs between two services; list both destinations in one forwarder block`);
    }
    return first;
  };
}

/** Hub names the file by its path in the container, so it is also looked for beside the configuration. */
function findFile(variable: Tree | undefined, configFile: string): string | undefined {
  const named = textOf(variable);
  if (!variable || named === undefined) return undefined;
  const folders = [variable.at.line === undefined ? '.' : dirname(variable.at.file), dirname(configFile)];
  const places = [named, basename(named)].flatMap((name) => folders.map((folder) => resolve(folder, name)));
  return (
    places.find(existsSync) ??
    refuse(
      variable.at,
      `FORWARDER_CONFIG_FILE names ${quote(named)}, which does not exist; ` +
        `put ${basename(named)} beside the configuration, or pass --forwarder-config`,
    )
  );
}

function fromVariables(variable: Variables): Tree | undefined {
  const anchor = variable('RABBITMQ_HOST') ?? variable('RABBITMQ_QUEUE');
  if (!anchor) return undefined;
  const value = (suffix: string): { tree: Tree | undefined } => ({ tree: variable(suffix)?.tree });
  const destination = {
    host: value('RABBITMQ_HOST'),
    queue: value('RABBITMQ_QUEUE'),
    vhost: value('RABBITMQ_VHOST'),
    tls: value('RABBITMQ_TLS'),
    declareQueue: value('RABBITMQ_DECLARE_QUEUE'),
    allowPrivateNetwork: value('RABBITMQ_ALLOW_PRIVATE_NETWORK'),
    username: value('RABBITMQ_USERNAME'),
    usernameFromEnv: variable('RABBITMQ_USERNAME') ? undefined : 'FORWARDER_RABBITMQ_USERNAME',
    passwordFromEnv: 'FORWARDER_RABBITMQ_PASSWORD',
    caFromEnv: variable('RABBITMQ_CA') ? 'FORWARDER_RABBITMQ_CA' : undefined,
  };
  const binding = {
    operation: variable('OPERATION') ? value('OPERATION') : (anchor.service ?? 'forwarder'),
    integration: 'environment',
    destination: 'rabbitmq',
    completionMode: value('COMPLETION_MODE'),
    maxRetries: value('MAX_RETRIES'),
    fields: { inputs: { path: 'inputs' }, results: { path: 'results' } },
  };
  const tree = fromValue(
    {
      integrations: { environment: { provider: 'rabbitmq', destinations: { rabbitmq: destination } } },
      bindings: [binding],
    },
    anchor.tree.at,
  );
  if (isMapTree(tree) && variable('CALLBACK_BASE_URL')) {
    tree.entries.set('callback', fromValue({ baseUrl: value('CALLBACK_BASE_URL') }, anchor.tree.at));
  }
  return tree;
}
