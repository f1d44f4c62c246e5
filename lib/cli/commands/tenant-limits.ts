import { type Command, InvalidArgumentError } from 'commander';
import { UsageError } from '../../contract/errors.ts';
import type { Tenant } from '../../contract/identities.ts';
import { printable } from '../../contract/text.ts';
import type { LimitsView } from '../../tenants/routes/tenants.ts';
import { allPages, operatorClient } from '../api-client.ts';
import { withStack } from '../connect.ts';
import { type StackOptions, withExamples, withStackOptions } from '../options.ts';
import { present, table } from '../output.ts';

type Options = StackOptions & { organisation: string; suspend?: boolean; reinstate?: boolean } & Partial<
    Record<'runsPerDay' | 'rateLimit' | 'destinations', number | 'none'>
  >;

function parseLimit(text: string): number | 'none' {
  if (text === 'none') return text;
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a number, or none.');
}

export function addListAndLimits(tenants: Command): void {
  withExamples(
    withStackOptions(tenants.command('list'))
      .description('list the tenants that have had a run or a destination')
      .action(list),
    'stagewire tenants list',
  );
  withExamples(
    withStackOptions(tenants.command('limits'))
      .description("show an organisation's limits, and change those that are given")
      .requiredOption('--organisation <id>', 'the organisation')
      .option('--runs-per-day <number>', 'runs in a UTC day, or none', parseLimit)
      .option('--rate-limit <number>', 'runs in a second, or none', parseLimit)
      .option('--destinations <number>', 'stored destinations, or none for the usual 100', parseLimit)
      .option('--suspend', 'open no more runs for it')
      .option('--reinstate', 'end its suspension')
      .action(limits),
    'stagewire tenants limits --organisation acme --runs-per-day 50000',
  );
}

async function list(options: StackOptions): Promise<void> {
  const tenants = await withStack(options, async (stack) =>
    allPages<Tenant>(await operatorClient(stack), '/tenants', 'tenants', {}),
  );
  tenants.sort((a, b) => a.organisationId.localeCompare(b.organisationId) || a.projectId.localeCompare(b.projectId));
  const rows = tenants.map(({ organisationId, projectId }) => [organisationId, projectId].map(printable));
  present(options, { tenants }, () =>
    rows.length > 0 ? table(['ORGANISATION', 'PROJECT'], rows) : 'There are no tenants yet.',
  );
}

async function limits(options: Options): Promise<void> {
  const { organisation, runsPerDay, rateLimit, destinations, suspend, reinstate } = options;
  if (['', '.', '..'].includes(organisation))
    throw new UsageError('usage', "--organisation must be an organisation's id");
  if (suspend && reinstate) throw new UsageError('usage', 'give --suspend or --reinstate, and not both');
  const given = Object.entries({ runsPerDay, rateLimit, destinations, suspended: reinstate ? false : suspend });
  const changes = given.flatMap(([name, value]) =>
    value === undefined ? [] : [[name, value === 'none' ? null : value]],
  );
  const view = await withStack(options, async (stack) => {
    const [api, path] = [await operatorClient(stack), `/tenants/${encodeURIComponent(organisation)}/limits`];
    const current = await api<LimitsView>('GET', path);
    return changes.length === 0
      ? current
      : api<LimitsView>('PUT', path, { body: JSON.stringify({ ...current, ...Object.fromEntries(changes) }) });
  });
  present(options, view, () =>
    table(
      [],
      Object.entries(view).map(([name, value]) => [name, String(value ?? 'none')]),
    ),
  );
}
