import { parseReference } from '../contract/artifacts.ts';
import { MINUTE } from '../contract/duration.ts';
import { workflowIdOf } from '../contract/identities.ts';
import { quote } from '../contract/text.ts';
import { destinationName, listFileDestination } from '../destinations/directory.ts';
import { compileDestination, SCHEMAS } from '../destinations/providers/schemas.ts';
import { DEFAULT_RETRY_DELAYS } from '../destinations/retries.ts';
import { nearest, type Path, type Report, suggest } from '../input/findings.ts';
import { flag } from '../input/scalars.ts';
import { child, children, isMapTree, type Tree, textOf } from '../input/tree.ts';
import { checkUrl, type Target } from '../input/urls.ts';
import type { Workflow } from '../workflow/definition.ts';
import { findWorkflow } from '../workflow/opening.ts';
import { reaches } from '../workflow/paths.ts';
import { OWN_STAGES, specificity } from './bindings.ts';
import type { Binding, Field, RuntimeConfig } from './config.ts';
import { checkOperationName } from './definition.ts';
import type { ForwarderFile } from './forwarder-schema.ts';
import { lintPath } from './lint.ts';

const DEFAULT_SIGNED_URL_TTL = 15 * MINUTE;

/** Checks URLs and names on the tree itself, so that these mistakes are reported along with the schema's. */
export function checkForwarderReferences(root: Tree, target: Target, report: Report): void {
  const forwarder = child(root, 'forwarder');
  const integrations = child(forwarder, 'integrations');
  const keysOf = (tree: Tree | undefined): string[] => children(tree).map(([key]) => key);

  const baseUrl = textOf(child(child(forwarder, 'callback'), 'baseUrl'));
  if (baseUrl) checkUrl(baseUrl, ['forwarder', 'callback', 'baseUrl'], { target, report, bare: true });
  for (const [integration, tree] of children(integrations)) {
    for (const [name, destination] of children(child(tree, 'destinations'))) {
      for (const steps of Object.values(SCHEMAS).flatMap(({ urls }) => urls)) {
        const url = textOf(steps.reduce<Tree | undefined>(child, destination));
        if (url) checkUrl(url, [...destinationPath(integration, name), ...steps], { target, report });
      }
    }
  }

  const definitions = children(child(child(root, 'workflows'), 'definitions'));
  const names = [...definitions.flatMap(([key, tree]) => [key, textOf(child(tree, 'id')) || workflowIdOf(key)])];
  if (child(child(root, 'workflows'), 'stages')) names.push('default', workflowIdOf('default'));
  for (const [index, binding] of children(child(forwarder, 'bindings'))) {
    const unknown = (key: string, name: string, known: string[]): void =>
      report.error(
        ['forwarder', 'bindings', Number(index), key],
        `names ${quote(name)}, which is not defined; ${suggest(name, known)}`,
      );
    const [integration, destination, workflowId] = ['integration', 'destination', 'workflowId'].map((key) =>
      textOf(child(binding, key)),
    );
    if (workflowId && !names.includes(workflowId)) unknown('workflowId', workflowId, names);
    checkTarget(binding, ['forwarder', 'bindings', Number(index)], report);
    checkTenant(binding, ['forwarder', 'bindings', Number(index)], report);
    if (!integration) continue;
    const destinations = child(child(integrations, integration), 'destinations');
    if (!isSet(child(integrations, integration))) unknown('integration', integration, keysOf(integrations));
    else if (destination && !isSet(child(destinations, destination))) {
      unknown('destination', destination, keysOf(destinations));
    }
  }
}

/** A binding names a destination of the file, or leaves it to each tenant. */
function checkTarget(binding: Tree, path: Path, report: Report): void {
  const selfService = flag.safeParse(textOf(child(binding, 'selfService')) ?? false).data;
  if (selfService === undefined || !isMapTree(binding)) return;
  for (const key of ['integration', 'destination']) {
    if (isSet(child(binding, key)) !== selfService) continue;
    report.error(
      [...path, key],
      selfService
        ? 'cannot stand beside selfService; keep one'
        : 'is missing; set it to text, or set selfService: true',
    );
  }
}

/** A selector that matches more than was meant would send one tenant's data to another. */
function checkTenant(binding: Tree, path: Path, report: Report): void {
  for (const key of ['organisationId', 'projectId']) {
    const id = child(binding, key);
    if (id && 'value' in id && !textOf(id)?.trim()) {
      report.error([...path, key], 'is empty; give the id, or remove the key to match every tenant');
    }
  }
  if (textOf(child(binding, 'projectId'))?.trim() && !child(binding, 'organisationId')) {
    report.error([...path, 'projectId'], 'needs organisationId, because any organisation can name a project so');
  }
}

/** False for a key that is missing, or that a later file removed with `null`. */
function isSet(tree: Tree | undefined): boolean {
  return tree !== undefined && !('value' in tree && tree.value === null);
}

function destinationPath(integration: string, name: string): Path {
  return ['forwarder', 'integrations', integration, 'destinations', name];
}

export function compileForwarder(
  file: ForwarderFile,
  workflows: readonly Workflow[],
  open: RuntimeConfig['tenantWorkflows'],
  report: Report,
): Pick<RuntimeConfig, 'callbackBaseUrl' | 'listings' | 'destinations' | 'bindings'> {
  const destinations = Object.entries(file.integrations).flatMap(([integration, { provider, destinations }]) =>
    Object.entries(destinations).map(([name, keys]) => {
      const given = { provider, name: destinationName(integration, name), whenDown: 'fail' as const };
      return compileDestination(given, keys, destinationPath(integration, name), report);
    }),
  );
  const placed = [...workflows.flatMap(({ stages }) => stages), ...(open?.operations ?? [])];
  const operations = [...new Set(placed.map(({ operation }) => operation))];
  const bindings = file.bindings.map((written, index): Binding => {
    const path = ['forwarder', 'bindings', index];
    const { operation } = written;
    if (operation === OWN_STAGES) checkOwnStages(written, open !== undefined, path, report);
    else checkOperationName(operation, [...path, 'operation'], report);
    if (operation !== OWN_STAGES && !operations.includes(operation) && workflows.length > 0) {
      const close = nearest(operation, operations);
      report.warn([...path, 'operation'], `is in no workflow${close ? `; did you mean ${quote(close)}?` : ''}`);
    }
    const fields = compileFields(written, workflows, [...path, 'fields'], report);
    return {
      operation,
      destination: written.selfService
        ? undefined
        : destinationName(written.integration ?? '', written.destination ?? ''),
      workflowId: written.workflowId
        ? (findWorkflow(workflows, written.workflowId)?.id ?? written.workflowId)
        : undefined,
      organisationId: written.organisationId || undefined,
      projectId: written.projectId || undefined,
      completionMode: written.completionMode,
      fields,
      includeSignedUrl: written.includeSignedUrl,
      signedUrlTtlMs: written.signedUrlTtl ?? DEFAULT_SIGNED_URL_TTL,
      maxRetries: written.maxRetries,
      retryDelaysMs: written.retryDelays ?? DEFAULT_RETRY_DELAYS,
    };
  });
  checkTies(bindings, report);
  const baseUrl = file.callback?.baseUrl;
  const callbackBaseUrl = baseUrl ? URL.parse(baseUrl)?.href.replace(/\/{1,100}$/, '') : undefined;
  return { callbackBaseUrl, listings: destinations.map(listFileDestination), destinations, bindings };
}

function checkOwnStages(
  { selfService, workflowId }: ForwarderFile['bindings'][number],
  isOpen: boolean,
  path: Path,
  report: Report,
): void {
  if (!selfService)
    report.error([...path, 'operation'], "stands for tenants' own stages, so it needs selfService: true");
  if (workflowId)
    report.error([...path, 'workflowId'], `names a workflow of the file, which has no ${OWN_STAGES} stage; remove it`);
  if (!isOpen)
    report.warn([...path, 'operation'], 'is in no workflow until tenants may write theirs; add tenantWorkflows');
}

function compileFields(
  { operation, fields }: ForwarderFile['bindings'][number],
  workflows: readonly Workflow[],
  at: Path,
  report: Report,
): Field[] {
  const stages = workflows.flatMap((workflow) => workflow.stages);
  return Object.entries(fields).map(([name, { path = '', required, ...written }]) => {
    const artifact = parseReference(written.artifact ?? '');
    if (artifact) {
      const isMade = stages.some((stage) => stage.operation === artifact.operation);
      if (!isMade)
        report.warn([...at, name, 'artifact'], `names ${quote(artifact.operation)}, which is in no workflow`);
      return { name, artifact, required };
    }
    lintPath(path, [...at, name, 'path'], report);
    if (
      reaches(path, 'previous') &&
      operation !== OWN_STAGES &&
      !stages.some((stage) => stage.operation === operation && stage.sequential)
    ) {
      report.warn([...at, name, 'path'], `never has a value; add sequential: true to the stage ${operation}`);
    }
    return { name, path, required };
  });
}

const SELECTORS = ['workflowId', 'organisationId', 'projectId'] as const;

function selectorKey(binding: Binding): string {
  return JSON.stringify([binding.operation, ...SELECTORS.map((selector) => binding[selector])]);
}

/** Two equally specific bindings that one run can match tie, unless a third names all that both do. */
function checkTies(bindings: readonly Binding[], report: Report): void {
  const firstWith = new Map<string, number>();
  const tie = (index: number, rival: number): void =>
    report.error(
      ['forwarder', 'bindings', index],
      `ties with bindings[${rival}]: one run can match both; narrow one by workflowId, organisationId or projectId`,
    );
  for (const [index, binding] of bindings.entries()) {
    const twin = firstWith.get(selectorKey(binding));
    if (twin === undefined) firstWith.set(selectorKey(binding), index);
    else tie(index, twin);
  }

  // Bindings that name the same selectors differ in a value, so only different shapes can still tie.
  const shapes = Map.groupBy(bindings.entries(), ([, binding]) =>
    SELECTORS.map((key) => Number(binding[key] !== undefined)).join(''),
  );
  for (const [shape, group] of shapes) {
    const others = [...shapes].filter(([other]) => other < shape).flatMap(([, members]) => members);
    for (const [index, binding] of group) {
      const rival = others.find(([, other]) => {
        if (other.operation !== binding.operation || specificity(other) !== specificity(binding)) return false;
        if (SELECTORS.some((key) => binding[key] && other[key] && binding[key] !== other[key])) return false;
        const both = Object.fromEntries(SELECTORS.map((key) => [key, binding[key] ?? other[key]]));
        return !firstWith.has(selectorKey({ ...binding, ...both }));
      });
      if (rival) tie(index, rival[0]);
    }
  }
}
