// The manual's tables that follow from the source. `npm run schemas` writes them, and a test fails when they are stale.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROUTES, type Route, type RouteName } from '../lib/api/routes.ts';
import { LIMITS } from '../lib/contract/limits.ts';
import { PROBLEMS } from '../lib/contract/problems.ts';
import { OPERATIONS } from '../lib/schemas/operations.ts';

const ROOT = join(import.meta.dirname, '..');
const PAGES = ['docs/reference/api.md', 'docs/reference/limits.md'];
const SLOT = /(<!-- ([a-z ]+): written by `npm run schemas` -->\n).*?(?=<!-- end -->)/gs;

type Topic = 'message' | 'tenant' | 'configuration';

/** Where each limit is listed, and what it limits. */
const MEANINGS: Record<keyof typeof LIMITS, readonly [Topic, string]> = {
  handOffBytes: ['message', 'A hand-off'],
  callbackBytes: ['message', "A worker's result, uncompressed"],
  nesting: ['message', 'Levels of nesting in either'],
  keyBytes: ['message', "A recording's key"],
  idBytes: ['message', 'An id or a name in a hand-off'],
  siteIds: ['message', "A device's sites, or its groups"],
  invocationBytes: ['message', 'An invocation'],
  runDataBytes: ['message', 'The inputs and results for an internal stage'],
  outputBytes: ['message', "An internal stage's output"],
  messageBytes: ['message', "An internal stage's whole reply"],
  blocks: ['message', 'Blocks in one output'],
  storedBlocksBytes: ['message', 'Those blocks as they are stored'],
  artifacts: ['message', 'Artifacts of one stage'],
  artifactBytes: ['message', 'One artifact'],
  reasonBytes: ['message', "A failure's reason, past which it is cut"],
  uploadBytes: ['message', 'A file for `stagewire upload`'],
  localObjectBytes: ['message', 'An object on the local stack'],
  destinations: ['tenant', "An organisation's destinations"],
  destinationBytes: ['tenant', 'A stored destination, with its secrets'],
  headers: ['tenant', 'Its headers'],
  headerBytes: ['tenant', 'Its headers together'],
  retiredSecrets: ['tenant', 'Its old secrets that still sign'],
  testsPerMinute: ['tenant', "A tenant's test deliveries in a minute"],
  waitingClaims: ['tenant', "An organisation's claims that wait at once. Further ones are answered at once"],
  tokens: ['tenant', "A tenant's active tokens, when issued through the API"],
  organisationTokens: ['tenant', "The same, over all of an organisation's projects"],
  tenantWorkflows: ['tenant', 'Workflows of a project, or of an organisation'],
  tenantWorkflowsBytes: ['tenant', 'Those workflows together'],
  tenantWorkflowBytes: ['tenant', 'One of them'],
  tenantStages: ['tenant', 'Its stages'],
  tenantFields: ['tenant', "A stage's own `fields`"],
  tenantWork: ['tenant', "Units of [work](tenant-workflows.md#the-work-of-conditions) in those workflows' conditions"],
  tenantValues: ['tenant', 'Values or characters that one condition is tried on, past which it does not hold'],
  configBytes: ['configuration', 'A file'],
  stages: ['configuration', 'Stages in a workflow'],
  operations: ['configuration', 'Operations'],
  conditionNodes: ['configuration', 'Conditions in one list, with its groups'],
  conditionDepth: ['configuration', 'Levels of groups'],
  patternLength: ['configuration', "Characters of a condition's pattern"],
  patternSteps: ['configuration', "A pattern's steps, once counts such as `{3}` are expanded"],
  patternWork: ['configuration', 'Those steps times the characters that it is tried on, past which it does not hold'],
  params: ['configuration', "A service's parameters"],
  paramLength: ['configuration', "Characters of a parameter's value"],
  uploadPatterns: ['configuration', 'Patterns in `media.uploads`'],
  bundleBytes: ['configuration', 'A handler with its files and layers'],
};

const code = (text: string): string => `\`${text}\``;

function table(header: readonly string[], rows: readonly (readonly string[])[]): string {
  const line = (cells: readonly string[]): string => `| ${cells.join(' | ')} |\n`;
  return `${line(header)}|${'---|'.repeat(header.length)}\n${rows.map(line).join('')}`;
}

function needed({ scope }: Route): string {
  if (scope === 'operator') return "An operator's token";
  if (scope === 'any') return 'Any token';
  return scope ? code(scope) : 'No token';
}

function routes(): string {
  const rows = (Object.entries(ROUTES) as [RouteName, Route][])
    .toSorted(([, a], [, b]) => Number(a.path > b.path) - Number(a.path < b.path))
    .map(([name, route]) => [code(`${route.method} ${route.path}`), needed(route), OPERATIONS[name].summary]);
  return table(['Route', 'Needs', 'Purpose'], rows);
}

function problems(): string {
  const rows = [...Map.groupBy(Object.entries(PROBLEMS), ([, status]) => String(status))];
  return table(
    ['Status', 'Codes'],
    rows.map(([status, some]) => [status, some.map(([name]) => code(name)).join(', ')]),
  );
}

function size(bytes: number): string {
  const power = [3, 2, 1].find((each) => bytes % 1024 ** each === 0) ?? 0;
  return `${(bytes / 1024 ** power).toLocaleString('en-US')} ${['bytes', 'KiB', 'MiB', 'GiB'][power]}`;
}

function limits(topic: Topic): string {
  const rows = Object.entries(MEANINGS)
    .filter(([, [listedUnder]]) => listedUnder === topic)
    .map(([name, [, what]]) => {
      const value = LIMITS[name as keyof typeof LIMITS];
      return [what, name.endsWith('Bytes') ? size(value) : value.toLocaleString('en-US')];
    });
  return table(['What', 'Limit'], rows);
}

/** Each page that has such tables, as it should be. */
export function manualPages(): Record<string, string> {
  const tables: Record<string, string> = {
    routes: routes(),
    problems: problems(),
    'message limits': limits('message'),
    'tenant limits': limits('tenant'),
    'configuration limits': limits('configuration'),
  };
  const fill = (_slot: string, opening: string, name: string): string => {
    if (!tables[name]) throw new Error(`the manual asks for the table "${name}", which does not exist`);
    return `${opening}\n${tables[name]}\n`;
  };
  return Object.fromEntries(PAGES.map((page) => [page, readFileSync(join(ROOT, page), 'utf8').replace(SLOT, fill)]));
}

if (import.meta.main) {
  for (const [page, text] of Object.entries(manualPages())) writeFileSync(join(ROOT, page), text);
}
