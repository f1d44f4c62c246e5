import type { VNode } from 'preact';
import type { Tenant } from '../../../contract/identities.ts';
import { ALL_PROJECTS, useShell } from '../frame/shell.ts';
import { readAll } from '../hooks/paged.ts';
import { useResource } from '../hooks/resource.ts';
import { Loaded } from '../ui/loaded.tsx';
import { Card, Some, Table } from '../ui/parts.tsx';
import { Badge } from '../ui/state.tsx';
import type { Entry } from './destination.tsx';
import { addressOf } from './settings.ts';

/** An organisation's projects, each with the destination that its stages go to. */
export function Projects({ name, destination: shared, ofProjects = [] }: Entry): VNode {
  const { link } = useShell();
  const tenants = useResource<Tenant[]>('', ({ get }) => readAll<Tenant>(get, 'tenants', 'tenants'));
  const own = new Map(ofProjects.map((each) => [each.tenant?.projectId, each]));
  return (
    <Card title="Projects">
      <Loaded from={tenants} what="The projects">
        {(all) => {
          const known = new Map(
            [...all, ...ofProjects.flatMap(({ tenant }) => tenant ?? [])].map((each) => [each.projectId, each]),
          );
          const projects = [...known.values()].filter(({ projectId }) => projectId !== ALL_PROJECTS);
          if (projects.length === 0) return <p class="muted">None has had a run yet.</p>;
          return (
            <Some of={projects.sort((a, b) => a.projectId.localeCompare(b.projectId))} step={20} noun="projects">
              {(shown) => (
                <Table kind="projects" columns={['Project', 'State', 'Goes to']}>
                  {shown.map((tenant) => {
                    const its = own.get(tenant.projectId);
                    return (
                      <tr key={tenant.projectId}>
                        <td>
                          <a href={link(`/destinations/${name}`, {}, tenant)}>{tenant.projectId}</a>
                        </td>
                        <td>
                          <Badge state={(its ?? shared)?.health.state ?? 'unset'} />
                        </td>
                        <td class="whole">
                          {its
                            ? `Its own: ${addressOf(its)}`
                            : shared
                              ? "The organisation's"
                              : 'Nowhere, so it is skipped'}
                        </td>
                      </tr>
                    );
                  })}
                </Table>
              )}
            </Some>
          );
        }}
      </Loaded>
    </Card>
  );
}
