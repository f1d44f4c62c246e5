import type { Command } from 'commander';
import { stringify } from 'yaml';
import type { Catalog } from '../../config/catalog.ts';
import { toJson } from '../../config/condition-schema.ts';
import { parseTree } from '../../config/read.ts';
import { InputError, UsageError } from '../../contract/errors.ts';
import { ALL_PROJECTS } from '../../contract/identities.ts';
import { type Json, parseJson } from '../../contract/json.ts';
import { LIMITS } from '../../contract/limits.ts';
import { printable } from '../../contract/text.ts';
import type { WorkflowExplanation } from '../../engine/explain.ts';
import { OPERATION_FORM, OPERATION_NAME } from '../../input/scalars.ts';
import { toValue } from '../../input/tree.ts';
import type { RecordingView } from '../../tenants/routes/explain.ts';
import type { WorkflowView } from '../../tenants/workflows/view.ts';
import { operatorClient } from '../api-client.ts';
import { withStack } from '../connect.ts';
import { readInput } from '../input.ts';
import { type StackOptions, withExamples, withStackOptions } from '../options.ts';
import { present, table } from '../output.ts';
import { formatWorkflow } from './explain.ts';

interface Options extends StackOptions {
  organisation: string;
  project?: string;
  file: string;
  ifVersion?: string;
  key?: string;
  handOff?: string;
}

type Shown = WorkflowView & { name?: string; enabled?: boolean };

export function addWorkflows(program: Command): void {
  const workflows = program.command('workflows').description("keep a customer's own workflows");
  const command = (usage: string, description: string, example: string): Command =>
    withExamples(
      withStackOptions(workflows.command(usage))
        .description(description)
        .requiredOption('--organisation <id>', 'the organisation')
        .option('--project <id>', 'one project (default: the organisation, for all its projects)'),
      `stagewire workflows ${example} --organisation acme`,
    );
  const file = ['--file <path>', 'the definition, as YAML or JSON; - is standard input'] as const;
  const ifVersion = ['--if-version <number>', 'refuse if someone has saved another since'] as const;
  command('list', "list a customer's workflows", 'list').action(list);
  command('show <key>', 'print one, in a form that set takes', 'show night-gate').action(show);
  command('set <key>', 'store a new version', 'set night-gate --file night-gate.yaml')
    .requiredOption(...file)
    .option(...ifVersion)
    .action(set);
  command('remove <key>', 'delete one; its open runs go on', 'remove night-gate')
    .option(...ifVersion)
    .action(remove);
  command('catalog', 'show what the customer may use', 'catalog').action(catalog);
  command('recordings', 'list recent recordings to try a definition on', 'recordings').action(recordings);
  command(
    'explain',
    'say what a definition would do, and run nothing',
    'explain --file night-gate.yaml --hand-off hand-off.json',
  )
    .requiredOption(...file)
    .option('--key <key>', 'a recording that has a run; it needs --project')
    .option('--hand-off <path>', 'in place of --key: a hand-off')
    .action(explain);
}

function request<T>(options: Options, method: string, path: string, body?: Json): Promise<T> {
  const { organisation: organisationId, project: projectId = ALL_PROJECTS, ifVersion: ifMatch } = options;
  if (!organisationId || !projectId) throw new UsageError('usage', '--organisation and --project must not be empty');
  const sent = { tenant: { organisationId, projectId }, ifMatch, body: JSON.stringify(body) };
  return withStack(options, async (stack) => (await operatorClient(stack))<T>(method, `/workflows/${path}`, sent));
}

function pathOf(key: string): string {
  if (!OPERATION_NAME.test(key)) throw new UsageError('usage', `a workflow's key ${OPERATION_FORM}`);
  return `definitions/${key}`;
}

async function readDefinition(file: string): Promise<Json> {
  const name = file === '-' ? 'standard input' : file;
  const tree = parseTree(await readInput(file, LIMITS.configBytes), name, 'stages');
  if (tree.entries.size === 0) throw new InputError('invalid_workflow', `${name} is empty`);
  return toJson(toValue(tree));
}

async function set(key: string, options: Options): Promise<void> {
  const saved = await request<Shown>(options, 'PUT', pathOf(key), await readDefinition(options.file));
  const warnings = saved.warnings.map(({ path, message }) => printable(`warning: ${path} ${message}`));
  const done = `${key} is at version ${saved.version}. New runs follow it within ten seconds.`;
  present(options, saved, () => [...warnings, done].join('\n'));
}

async function show(key: string, options: Options): Promise<void> {
  const shown = await request<Shown>(options, 'GET', pathOf(key));
  present(options, shown, () => stringify(shown).trimEnd().split('\n').map(printable).join('\n'));
}

async function remove(key: string, options: Options): Promise<void> {
  await request(options, 'DELETE', pathOf(key));
  present(options, { key }, () => `The workflow ${key} is deleted.`);
}

async function list(options: Options): Promise<void> {
  const listing = await request<{ definitions: Shown[]; ofOrganisation?: Shown[] }>(options, 'GET', 'definitions');
  const { definitions, ofOrganisation = [] } = listing;
  const inherited = ofOrganisation.filter(({ key }) => !definitions.some((own) => own.key === key));
  const rows = [...definitions, ...inherited].map(
    ({ key, name = '', version, owner, enabled, problems: [problem] }) => {
      const state = problem ? `invalid: ${problem.path} ${problem.message}` : enabled === false ? 'off' : 'on';
      return [key, String(name), String(version), owner, state].map(printable);
    },
  );
  present(options, listing, () =>
    rows.length > 0
      ? table(['KEY', 'NAME', 'VERSION', 'OWNER', 'STATE'], rows)
      : 'There is none. `stagewire workflows set` adds one.',
  );
}

async function catalog(options: Options): Promise<void> {
  const open = await request<Catalog>(options, 'GET', 'catalog');
  const own = open.ownStages ? [{ ...open.ownStages, operation: 'x-*', description: "The customer's own" }] : [];
  const rows = [...open.operations, ...own].map(({ operation, description, params, maxTimeout }) =>
    [operation, params.map(({ name }) => name).join(', '), maxTimeout, description].map(printable),
  );
  const paths = printable(`Paths: ${['device', 'key', ...open.paths].join(', ')}`);
  present(options, open, () => `${table(['OPERATION', 'PARAMETERS', 'TIMEOUT', 'DESCRIPTION'], rows)}\n\n${paths}`);
}

async function recordings(options: Options): Promise<void> {
  const listing = await request<{ recordings: RecordingView[] }>(options, 'GET', 'recordings');
  const rows = listing.recordings.map(({ key, tenant, device }) =>
    [key, tenant.projectId, device.deviceKey ?? ''].map(printable),
  );
  present(options, listing, () =>
    rows.length > 0 ? table(['KEY', 'PROJECT', 'DEVICE'], rows) : 'No recording has a run yet.',
  );
}

async function explain(options: Options): Promise<void> {
  const { file, key, handOff } = options;
  if (!key === !handOff) throw new UsageError('usage', 'give one of --key and --hand-off');
  const subject: Json = key
    ? { key }
    : { handOff: parseJson(await readInput(handOff ?? '', LIMITS.handOffBytes), handOff) };
  const body = { definition: await readDefinition(file), ...subject };
  const explanation = await request<WorkflowExplanation>(options, 'POST', 'explain', body);
  present(options, explanation, () => formatWorkflow(explanation));
}
