import type { Command } from 'commander';
import { CommandError, UsageError } from '../../../contract/errors.ts';
import { tenantFrom } from '../../../contract/hand-off.ts';
import type { Tenant } from '../../../contract/identities.ts';
import { quote } from '../../../contract/text.ts';
import type { DestinationView } from '../../../delivery/destination-view.ts';
import { allStored } from '../../../destinations/stored.ts';
import { suggest } from '../../../input/findings.ts';
import { ApiRefusal, operatorClient } from '../../api-client.ts';
import { type Target, withStack } from '../../connect.ts';
import { type StackOptions, withStackOptions } from '../../options.ts';

export interface TenantOptions extends StackOptions {
  organisation?: string;
  project?: string;
}

/** A request to the destination's own route, or to `action` below it. */
export type DestinationClient = <T>(method: string, action?: string, body?: string) => Promise<T>;

export const ANY_NAME = "a tenant's operation, or integration/destination of the file";

const MAX_PROJECTS_SHOWN = 5;

export function withTenantOptions(command: Command): Command {
  return withStackOptions(command)
    .option('--organisation <id>', "the tenant's organisation")
    .option('--project <id>', "its project, or '*' for the whole organisation (default: the organisation's id)");
}

export function tenantIn({ organisation, project }: TenantOptions): Tenant {
  if (!organisation) throw new UsageError('usage', 'name the tenant with --organisation, and --project if it has one');
  return tenantFrom({ organisationId: organisation, projectId: project ?? null });
}

/** Lends `use` the destination that a command names: a tenant's by its operation, or `integration/destination`. */
export function withDestination<T>(
  name: string,
  options: TenantOptions,
  use: (request: DestinationClient) => Promise<T>,
): Promise<T> {
  const tenant = name.includes('/') ? undefined : tenantIn(options);
  return withStack(options, async (target) => {
    const api = await operatorClient(target);
    // A gateway may take an escaped slash for a real one, so a destination of the file goes by its id.
    const step = tenant ? encodeURIComponent(name) : idAmong(name, await api('GET', '/destinations'));
    return use((method, action, body) =>
      api(method, `/destinations/${step}${action ? `/${action}` : ''}`, { tenant, body }),
    ).catch(async (error: unknown) => {
      const isMissing = error instanceof ApiRefusal && error.problem === 'destination_not_found';
      throw tenant && isMissing ? await notInProject(target, tenant, name) : error;
    });
  });
}

/** `--project` has a default, so the destination that was meant is often the organisation's, or another project's. */
async function notInProject(
  { destinations }: Target,
  { organisationId, projectId }: Tenant,
  name: string,
): Promise<CommandError> {
  const all = await Array.fromAsync(allStored(destinations, { organisationId }));
  const others = all.filter((each) => each.name === name && each.tenant.projectId !== projectId);
  const flags = others.slice(0, MAX_PROJECTS_SHOWN).map(({ tenant }) => `--project ${quote(tenant.projectId)}`);
  const cure =
    flags.length > 0
      ? `there is one with ${flags.join(' or ')}`
      : '`stagewire destinations list` shows those that are set';
  return new CommandError(
    'not_found',
    `project ${quote(projectId)} of ${quote(organisationId)} has no destination for ${quote(name)}; ${cure}`,
  );
}

function idAmong(name: string, { destinations }: { destinations: DestinationView[] }): string {
  const found = destinations.find((each) => each.name === name);
  if (found) return found.id;
  const names = destinations.map((each) => each.name);
  throw new CommandError('not_found', `the configuration has no destination ${quote(name)}; ${suggest(name, names)}`);
}
