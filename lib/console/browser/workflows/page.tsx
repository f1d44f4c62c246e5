import type { VNode } from 'preact';
import type { Catalog } from '../../../config/catalog.ts';
import { SECOND } from '../../../contract/duration.ts';
import type { Device } from '../../../contract/hand-off.ts';
import type { RecordingView } from '../../../tenants/routes/explain.ts';
import { ALL_PROJECTS, useShell } from '../frame/shell.ts';
import { useResource } from '../hooks/resource.ts';
import { Loaded, ReadError } from '../ui/loaded.tsx';
import { Title } from '../ui/parts.tsx';
import type { Listing } from './draft.ts';
import { Editor, type EditorProps } from './editor.tsx';

/** How soon a colleague's save is noticed. */
const REFRESH_MS = 5 * SECOND;

interface Destinations {
  readonly destinations: readonly { operation?: string }[];
  readonly operations: readonly { operation: string }[];
  readonly ofProjects?: readonly { operation?: string }[];
  readonly ofOrganisation?: readonly string[];
}

/** Without a key, a new workflow. */
export function WorkflowPage({ workflowKey }: { workflowKey?: string }): VNode {
  const { link, can, tenant } = useShell();
  const stored = useResource<Pick<EditorProps, 'listing' | 'catalog' | 'addresses'>>(
    '',
    async ({ get }) => {
      const [listing, catalog, known] = await Promise.all([
        get<Listing>('workflows/definitions'),
        get<Catalog>('workflows/catalog'),
        can('destinations.read') ? get<Destinations>('destinations') : undefined,
      ]);
      const { destinations = [], ofProjects = [], ofOrganisation = [] } = known ?? {};
      const set = [...[...destinations, ...ofProjects].map(({ operation }) => operation), ...ofOrganisation];
      return {
        listing,
        catalog,
        addresses: known && new Map(known.operations.map(({ operation }) => [operation, set.includes(operation)])),
      };
    },
    { refreshAfter: () => REFRESH_MS },
  );
  const recent = useResource<Pick<EditorProps, 'recordings' | 'devices'>>('', async ({ get }) => {
    const hasDevices = can('devices.manage') && tenant?.projectId !== ALL_PROJECTS;
    const [{ recordings }, { devices }] = await Promise.all([
      can('workflows.manage') ? get<{ recordings: RecordingView[] }>('workflows/recordings') : { recordings: [] },
      hasDevices ? get<{ devices: Device[] }>('devices', { query: { limit: '200' } }) : { devices: [] },
    ]);
    return { recordings, devices: [...recordings.map(({ device }) => device), ...devices] };
  });
  const { definitions = [], ofOrganisation = [] } = stored.value?.listing ?? {};
  const name = [...definitions, ...ofOrganisation].find(({ key }) => key === workflowKey)?.name;
  return (
    <div class="stack">
      <div class="stack heading">
        <a class="back" href={link('/workflows')}>
          ← All workflows
        </a>
        <Title>{String(name || (workflowKey ?? 'New workflow'))}</Title>
      </div>
      <ReadError from={recent} what="The recent recordings" />
      <Loaded from={stored} what="The workflow">
        {(value) => (
          <Editor
            {...value}
            {...(recent.value ?? { recordings: [], devices: [] })}
            workflowKey={workflowKey}
            reload={stored.reload}
          />
        )}
      </Loaded>
    </div>
  );
}
