import type { Command } from 'commander';
import { ALL_PROJECTS } from '../../contract/identities.ts';
import { printable } from '../../contract/text.ts';
import type { UsageView } from '../../tenants/routes/tenants.ts';
import { allPages, operatorClient } from '../api-client.ts';
import { withStack } from '../connect.ts';
import { withExamples, withStackOptions } from '../options.ts';
import { note, present, table } from '../output.ts';
import { type TenantOptions, tenantIn } from './destinations/named.ts';

export function addUsage(program: Command): void {
  withExamples(
    withStackOptions(program.command('usage'))
      .description("count a month's runs and stages, by tenant and day")
      .option('--month <month>', 'such as 2026-09 (default: this one, in UTC)')
      .option('--organisation <id>', 'only this organisation')
      .option('--project <id>', 'only this project of it')
      .option('--csv', 'print CSV, for a spreadsheet')
      .action(run),
    'stagewire usage --month 2026-09 --csv --stack stagewire > september.csv',
  );
}

async function run(options: TenantOptions & { month?: string; csv?: boolean }): Promise<void> {
  const { month, organisation, project, csv } = options;
  const tenant =
    (organisation ?? project) === undefined ? undefined : tenantIn({ ...options, project: project ?? ALL_PROJECTS });
  const usage = await withStack(options, async (stack) =>
    allPages<UsageView>(await operatorClient(stack), '/usage', 'usage', { query: { month }, tenant }),
  );
  const order = ({ organisationId, projectId, day }: UsageView): string => [organisationId, projectId, day].join('\0');
  usage.sort((a, b) => (order(a) < order(b) ? -1 : 1));
  const operations = [...new Set(usage.flatMap(({ stages }) => Object.keys(stages)))].sort();
  const rows = (asText: (id: string) => string): string[][] =>
    usage.map(({ organisationId, projectId, day, runs, refused, stages, final }) => [
      ...[organisationId, projectId].map(asText),
      ...[day, final, runs, refused].map(String),
      ...operations.map((operation) => String(Object.hasOwn(stages, operation) ? stages[operation] : 0)),
    ]);
  const header = [
    'organisationId',
    'projectId',
    'day',
    'final',
    'runs',
    'refused',
    ...operations.map((name) => `stages.${name}`),
  ];
  present(options, { usage }, () => {
    if (csv) return `\uFEFF${[header, ...rows(csvText)].map((row) => row.join(',')).join('\n')}`;
    return usage.length === 0 ? 'No tenant had a run in that month.' : table(header, rows(printable));
  });
  if (usage.some(({ final }) => !final)) note('A day that is not final has at least these counts.');
}

/**
 * A spreadsheet runs a cell that starts like a formula, and turns one that looks like a number, a date or a truth value
 * into that, whether or not it is quoted. An apostrophe before it keeps it text.
 */
export function csvText(id: string): string {
  const isPlain =
    /^\p{L}/u.test(id) &&
    !/^(true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\s/.-]*\d+)$/i.test(id);
  return `"${isPlain ? '' : "'"}${printable(id).replaceAll('"', '""')}"`;
}
