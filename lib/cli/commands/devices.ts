import type { Command } from 'commander';
import { UsageError } from '../../contract/errors.ts';
import { printable } from '../../contract/text.ts';
import type { KnownDevice } from '../../media/devices.ts';
import { allPages, operatorClient } from '../api-client.ts';
import { withStack } from '../connect.ts';
import { type StackOptions, withExamples, withStackOptions } from '../options.ts';
import { present, table } from '../output.ts';
import { tenantIn } from './destinations/named.ts';

interface Options extends StackOptions {
  organisation: string;
  project?: string;
  name?: string;
  site?: string[];
  group?: string[];
}

type Request = <T>(method: string, path: string, body?: object) => Promise<T>;

export function addDevices(program: Command): void {
  const devices = program
    .command('devices')
    .description("keep devices' names, sites and groups, which fill in hand-offs");
  const command = (usage: string, description: string, example: string): Command =>
    withExamples(
      withStackOptions(devices.command(usage))
        .description(description)
        .requiredOption('--organisation <id>', 'the organisation')
        .option('--project <id>', "the project (default: the organisation's id)"),
      `stagewire devices ${example} --organisation acme --project yard`,
    );
  command('set <key>', 'store a device, in place of what was stored', 'set gate --name "Yard gate" --site north')
    .option('--name <name>', 'its name')
    .option('--site <id...>', 'its sites')
    .option('--group <id...>', 'its groups')
    .action(set);
  command('list', "list a project's devices", 'list').action(list);
  command('show <key>', 'show one device', 'show gate').action(show);
  command('remove <key>', 'delete what is stored of a device', 'remove gate').action(remove);
}

function withApi<T>(options: Options, use: (request: Request) => Promise<T>): Promise<T> {
  const tenant = tenantIn(options);
  return withStack(options, async (stack) => {
    const api = await operatorClient(stack);
    return use((method, path, body) => api(method, path, { tenant, body: body && JSON.stringify(body) }));
  });
}

function pathOf(key: string): string {
  if (['', '.', '..'].includes(key)) throw new UsageError('usage', "the argument must be a device's key");
  return `/devices/${encodeURIComponent(key)}`;
}

async function set(key: string, options: Options): Promise<void> {
  const body = { deviceName: options.name, siteIds: options.site, groupIds: options.group };
  const device = await withApi(options, (request) => request<KnownDevice>('PUT', pathOf(key), body));
  present(options, device, () => format([device]));
}

async function show(key: string, options: Options): Promise<void> {
  const device = await withApi(options, (request) => request<KnownDevice>('GET', pathOf(key)));
  present(options, device, () => format([device]));
}

async function remove(key: string, options: Options): Promise<void> {
  await withApi(options, (request) => request('DELETE', pathOf(key)));
  present(options, { deviceKey: key }, () => `The device ${printable(key)} is deleted.`);
}

async function list(options: Options): Promise<void> {
  const tenant = tenantIn(options);
  const devices = await withStack(options, async (stack) =>
    allPages<KnownDevice>(await operatorClient(stack), '/devices', 'devices', { tenant }),
  );
  present(options, { devices }, () =>
    devices.length > 0 ? format(devices) : 'The project has no devices. `stagewire devices set` adds one.',
  );
}

function format(devices: readonly KnownDevice[]): string {
  const rows = devices.map(({ deviceKey, deviceName = '', siteIds = [], groupIds = [] }) =>
    [deviceKey, deviceName, siteIds.join(', '), groupIds.join(', ')].map(printable),
  );
  return table(['KEY', 'NAME', 'SITES', 'GROUPS'], rows);
}
