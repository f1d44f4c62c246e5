import type { Command } from 'commander';
import { UsageError } from '../../../contract/errors.ts';
import { printable } from '../../../contract/text.ts';
import type { DestinationView } from '../../../delivery/destination-view.ts';
import type { TestReport } from '../../../delivery/testing.ts';
import { withExamples } from '../../options.ts';
import { EXIT, note, paintState, present, table } from '../../output.ts';
import { terminal } from '../../terminal.ts';
import { pause, recover, resume } from './control.ts';
import { readDocument } from './document.ts';
import { listDestinations } from './list.ts';
import { ANY_NAME, type TenantOptions, withDestination, withTenantOptions } from './named.ts';
import { addRotateKey } from './rotate-key.ts';

export function addDestinations(program: Command): void {
  const destinations = program.command('destinations').description("manage customers' destinations");
  const add = (name: string, description: string, ...examples: string[]): Command =>
    withExamples(
      withTenantOptions(destinations.command(name)).description(description),
      ...examples.map((example) => `stagewire destinations ${name} ${example}`),
    );

  add('list', "list a tenant's destinations, or everyone's", '--organisation acme', '--unhealthy')
    .option('--unhealthy', 'only those that are down, failing or paused')
    .action(listDestinations);
  add('show', 'show a destination, without its secrets', 'analyse --organisation acme')
    .argument('<name>', ANY_NAME)
    .action(show);
  add(
    'set',
    "set a tenant's destination",
    'analyse --organisation acme --url https://acme.example/analyse',
    'analyse broker.json --organisation acme --project yard',
  )
    .argument('<operation>')
    .argument('[file]', 'the destination as JSON or YAML, with its secrets by value (default: standard input)')
    .option('--url <url>', 'in place of a file: a webhook with this URL')
    .option('--patch', 'change only the keys that are given; null removes one')
    .action(set);
  add('remove', "delete a tenant's destination", 'analyse --organisation acme').argument('<operation>').action(remove);
  add('test', 'send a sample invocation', 'analyse --organisation acme', 'customer/analyse')
    .argument('<name>', ANY_NAME)
    .option('--run <id>', "send this run's invocation again, in place of a sample")
    .action(test);
  add('rotate-secret', "make a webhook's next signing secret, and print it this once", 'analyse --organisation acme')
    .argument('<operation>')
    .option('--keep-old-for <duration>', 'how long the old secret also signs', '24h')
    .action(rotate);
  add('pause', "hold a destination's stages", 'analyse --organisation acme').argument('<name>', ANY_NAME).action(pause);
  add('resume', 'end a pause, and try now whatever waits', 'analyse --organisation acme')
    .argument('<name>', ANY_NAME)
    .action(resume);
  add('recover', "retry a destination's failed and timed-out stages", 'analyse --organisation acme --since 6h')
    .argument('<name>', ANY_NAME)
    .option('--since <time>', 'when they failed: an ISO 8601 time, Unix seconds, or an age', '24h')
    .action(recover);
  addRotateKey(destinations);
}

async function show(name: string, options: TenantOptions): Promise<void> {
  const view = await withDestination(name, options, (request) => request<DestinationView>('GET'));
  const rows = Object.entries(view).map(([key, value]) =>
    [key, typeof value === 'string' ? value : JSON.stringify(value)].map(printable),
  );
  present(options, view, () => table([], rows));
}

async function set(
  operation: string,
  file: string | undefined,
  options: TenantOptions & { url?: string; patch?: boolean },
): Promise<void> {
  assertStored(operation);
  const { url, patch } = options;
  if (url === undefined ? file === undefined && terminal().stdin.isTTY : file !== undefined) {
    throw new UsageError('usage', 'give the destination in one way: as a file, on standard input, or with --url');
  }
  const body = url === undefined ? await readDocument(file ?? '-') : JSON.stringify({ provider: 'webhook', url });
  const view = await withDestination(operation, options, (request) =>
    request<DestinationView & { signingSecret?: string }>(patch ? 'PATCH' : 'PUT', '', body),
  );
  const done = `The destination for ${printable(operation)} is set.`;
  if (view.signingSecret) note(`${done} Its signing secret is shown this once, so keep it now.`);
  present(options, view, () => view.signingSecret ?? done);
}

async function remove(operation: string, options: TenantOptions): Promise<void> {
  assertStored(operation);
  await withDestination(operation, options, (request) => request('DELETE'));
  present(options, { removed: operation }, () => `The destination for ${printable(operation)} is deleted.`);
}

async function test(name: string, options: TenantOptions & { run?: string }): Promise<void> {
  const report = await withDestination(name, options, (request) =>
    request<TestReport>('POST', 'test', JSON.stringify({ runId: options.run })),
  );
  const { outcome, status, error, durationMs } = report;
  const said = error ?? (status && `the endpoint answered ${status}`);
  present(options, report, () => `${paintState(outcome)} in ${durationMs} ms${said ? `: ${printable(said)}` : ''}`);
  if (outcome === 'failed') terminal().exitCode = EXIT.failed;
}

async function rotate(operation: string, options: TenantOptions & { keepOldFor: string }): Promise<void> {
  assertStored(operation);
  const { keepOldFor } = options;
  const rotated = await withDestination(operation, options, (request) =>
    request<{ signingSecret: string }>('POST', 'rotate-secret', JSON.stringify({ keepOldFor })),
  );
  note(`The old secret also signs for ${printable(keepOldFor)}. The new one is shown this once, so keep it now.`);
  present(options, rotated, () => rotated.signingSecret);
}

function assertStored(name: string): void {
  if (name.includes('/')) throw new UsageError('usage', 'a destination of the file is changed there, and deployed');
}
