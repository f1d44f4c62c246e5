import { type Command, Option } from 'commander';
import { clip, printable } from '../../contract/text.ts';
import type { DeliveryView } from '../../delivery/log.ts';
import { DELIVERY_STATES } from '../../delivery/state-names.ts';
import { DEFAULT_PAGE_SIZE } from '../../runs/filter.ts';
import type { AttemptView } from '../../runs/view.ts';
import { formatElapsed } from '../../runs/words.ts';
import { allPages } from '../api-client.ts';
import { parseCount, withExamples } from '../options.ts';
import { note, paintState, present, printableJson, table } from '../output.ts';
import { ANY_NAME, type TenantOptions, withDestination, withTenantOptions } from './destinations/named.ts';

type ListOptions = TenantOptions &
  Partial<Record<'key' | 'device' | 'state' | 'since' | 'until', string>> & { limit: number };
type OneOptions = TenantOptions & { stage?: string; ofProject?: string };

export function addDeliveries(program: Command): void {
  const deliveries = program.command('deliveries').description('see what a destination was sent, and what it answered');
  const add = (name: string, description: string, example: string, isDefault = false): Command =>
    withExamples(
      withTenantOptions(deliveries.command(name, { isDefault })).description(description).argument('<name>', ANY_NAME),
      `stagewire deliveries ${name} analyse ${example}`,
    );
  const addOne = (name: string, description: string): Command =>
    add(name, description, '5f1c9a7e3b2d4c6a8e0f1b3d --organisation acme')
      .argument('<run>', "the run's id")
      .option('--stage <operation>', 'which stage, if several of the run go there')
      .option('--of-project <id>', 'whose run, if several projects have one with this id');

  add('list', 'list its deliveries, newest first', '--organisation acme --state failed --since 24h', true)
    .option('--key <key>', "only this recording's")
    .option('--device <key>', "only this device's")
    .addOption(new Option('--state <state>', 'only those in this state').choices(DELIVERY_STATES))
    .option('--since <time>', 'runs that began from then: an ISO 8601 time, Unix seconds, or an age')
    .option('--until <time>', 'runs that began before then')
    .option('--limit <number>', 'the most to show', parseCount, DEFAULT_PAGE_SIZE)
    .action(list);
  addOne('show', 'show a delivery, with its attempts, invocation and output').action(show);
  addOne('retry', 'retry one that failed, timed out or had no destination').action(retry);
}

const ago = (time: string): string => `${formatElapsed(Date.now() - Date.parse(time))} ago`;

async function list(name: string, options: ListOptions): Promise<void> {
  const { key, device, state, since, until, limit } = options;
  const found = await withDestination(name, options, (request) =>
    allPages<DeliveryView>((method, path) => request(method, path), 'deliveries', 'deliveries', {
      query: { key, device, state, since, until },
      most: limit + 1,
    }),
  );
  const [deliveries, more] = [found.slice(0, limit), found.length > limit];
  const rowOf = ({ runId, projectId, state, dispatchedAt, attempts, key, reason }: DeliveryView): string[] => [
    runId,
    printable(projectId),
    paintState(state),
    ago(dispatchedAt),
    String(attempts.length),
    printable(key),
    printable(clip(reason ?? (state === 'waiting' ? attempts.at(-1)?.error : undefined) ?? '', 100)),
  ];
  present(options, { deliveries, more }, () =>
    deliveries.length === 0
      ? 'No delivery matches.'
      : table(['RUN', 'PROJECT', 'STATE', 'DISPATCHED', 'ATTEMPTS', 'RECORDING', 'WHY'], deliveries.map(rowOf)),
  );
  if (more) note('There are more; raise --limit, or narrow the filter.');
}

function pathOf(runId: string, action: string, { stage = '', ofProject = '' }: OneOptions): string {
  return `deliveries/${encodeURIComponent(runId)}${action}?${new URLSearchParams({ stage, projectId: ofProject })}`;
}

async function show(name: string, runId: string, options: OneOptions): Promise<void> {
  type Whole = DeliveryView & Record<'invocation' | 'output', object | null>;
  const delivery = await withDestination(name, options, (request) => request<Whole>('GET', pathOf(runId, '', options)));
  const { state, key, reason, attempts, invocation, output } = delivery;
  const rowOf = ({ at, outcome, status, durationMs, error = '', free }: AttemptView): string[] => [
    ago(at),
    paintState(outcome, free ? 'no retry spent' : outcome),
    String(status ?? ''),
    formatElapsed(durationMs),
    printable(error),
  ];
  const json = (title: string, value: object | null): string[] =>
    value ? [`${title}\n${printableJson(JSON.stringify(value, null, 2))}`] : [];
  present(options, delivery, () =>
    [
      `${printable(key)}: ${paintState(state)}${reason ? `, ${printable(reason)}` : ''}`,
      attempts.length > 0
        ? table(['ATTEMPT', 'OUTCOME', 'STATUS', 'TOOK', 'ANSWER'], attempts.map(rowOf))
        : 'No attempt was made.',
      ...json('Invocation', invocation),
      ...json('Output', output),
    ].join('\n\n'),
  );
}

async function retry(name: string, runId: string, options: OneOptions): Promise<void> {
  const delivery = await withDestination(name, options, (request) =>
    request<DeliveryView>('POST', pathOf(runId, '/retry', options)),
  );
  present(options, delivery, () => `${printable(delivery.key)} is on its way again.`);
}
