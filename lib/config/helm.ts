import { nearest } from '../input/findings.ts';
import { child, children, isMapTree, type MapTree, merge, type Tree, textOf } from '../input/tree.ts';
import { eventsSchema } from './events.ts';
import { ROOT_KEYS, SERVICE_KEYS, WORKFLOWS_KEYS } from './schema.ts';

const KUBERNETES_KEYS = new Set(
  `repository tag image imagePullSecrets pullPolicy replicas replicaCount resources volumes volumeMounts nodeSelector
   tolerations affinity annotations podAnnotations labels podLabels securityContext podSecurityContext serviceAccount
   serviceAccountName topologySpreadConstraints livenessProbe readinessProbe startupProbe autoscaling strategy ports
   command args envFrom extraEnv priorityClassName terminationGracePeriodSeconds`.split(/\s+/),
);

/** Hub's chart has an unrelated service called `forwarder`, so under `kerberoshub` these are picked key by key. */
const PICKED_KEYS = { forwarder: ['callback', 'integrations', 'bindings'], media: ['bucket', 'uploads', 'uploadsVia'] };

/** Merges the files into one tree of Stagewire's keys, without the rest of Hub's chart. */
export function mergeFiles(files: readonly MapTree[]): MapTree {
  const helm = files.some((file) => file.entries.has('kerberoshub'));
  const root = files.map((file) => unwrap(file, helm)).reduce((base, overlay) => merge(base, overlay) as MapTree);

  const workflows = root.entries.get('workflows');
  if (isMapTree(workflows)) root.entries.set('workflows', withoutKubernetes(workflows, WORKFLOWS_KEYS, helm));
  const services = root.entries.get('services');
  if (isMapTree(services)) {
    const cleaned = children(services).map(([name, service]): [string, Tree] => [
      name,
      isMapTree(service) ? withoutKubernetes(withChartVariables(withEnvMap(service)), SERVICE_KEYS, helm) : service,
    ]);
    root.entries.set('services', { at: services.at, entries: new Map(cleaned) });
  }
  return root;
}

function keeping(tree: MapTree, keep: (key: string) => boolean): MapTree {
  return { at: tree.at, entries: new Map([...tree.entries].filter(([key]) => keep(key))) };
}

/** A chart has keys that no list here could foresee. What looks like a slip of one of ours stays, to be reported. */
function resembles(key: string, ours: readonly string[]): boolean {
  return nearest(key, ours) !== undefined;
}

/** A chart may have `events` of its own, so that key is ours only with one of our keys in it, or to remove them. */
function isRootKey(key: string, parent: MapTree): boolean {
  const close = nearest(key, ROOT_KEYS);
  if (close !== 'events') return close !== undefined;
  const tree = parent.entries.get(key);
  if (key === close && tree && 'value' in tree) return tree.value === null;
  return children(tree).some(([name]) => Object.hasOwn(eventsSchema.shape, name));
}

function unwrap(file: MapTree, helm: boolean): MapTree {
  const isScratch = (key: string): boolean => /^(x-|[._$])/.test(key) || file.anchored?.has(key) === true;
  const top = keeping(file, (key) => {
    if (key === 'kerberoshub') return false;
    return isRootKey(key, file) || !(helm || isScratch(key));
  });
  const hub = file.entries.get('kerberoshub');
  if (!isMapTree(hub)) return top;
  const inner = keeping(hub, (key) => isRootKey(key, hub));
  for (const [name, keys] of Object.entries(PICKED_KEYS)) {
    const section = inner.entries.get(name);
    if (isMapTree(section))
      inner.entries.set(
        name,
        keeping(section, (key) => resembles(key, keys)),
      );
  }
  return merge(inner, top) as MapTree;
}

function withoutKubernetes(tree: MapTree, ours: readonly string[], helm: boolean): MapTree {
  return keeping(tree, (key) => !KUBERNETES_KEYS.has(key) && (!helm || resembles(key, ours)));
}

/** Kubernetes also writes `env` as a list of `{name, value}`. An entry with `valueFrom` has no value here. */
function withEnvMap(service: MapTree): MapTree {
  const env = service.entries.get('env');
  if (!env || !('items' in env) || !env.items.every((item) => textOf(child(item, 'name')))) return service;
  const entries = env.items.flatMap((item): [string, Tree][] => {
    const value = child(item, 'value');
    return value ? [[textOf(child(item, 'name')) ?? '', value]] : [];
  });
  return { at: service.at, entries: new Map(service.entries).set('env', { at: env.at, entries: new Map(entries) }) };
}

/** Hub's earlier chart has these sections in a service, and renders each of their keys as a variable. */
const CHART_SECTIONS = { rabbitmqDestination: 'FORWARDER_RABBITMQ_', callback: 'FORWARDER_CALLBACK_' };

function withChartVariables(service: MapTree): MapTree {
  const sections = Object.entries(CHART_SECTIONS).filter(([key]) => isMapTree(child(service, key)));
  if (sections.length === 0) return service;
  const variables = sections.flatMap(([section, prefix]) =>
    children(child(service, section)).flatMap(([key, tree]): [string, Tree][] => {
      const suffix = key === 'virtualHost' ? 'VHOST' : key.replace(/([a-z])([A-Z])/g, '$1_$2').toUpperCase();
      return textOf(tree) ? [[prefix + suffix, tree]] : [];
    }),
  );
  const rest = keeping(service, (key) => !sections.some(([section]) => section === key));
  const env = child(service, 'env');
  const written = children(env).filter(([, tree]) => textOf(tree));
  rest.entries.set('env', { at: (env ?? service).at, entries: new Map([...variables, ...written]) });
  return rest;
}
