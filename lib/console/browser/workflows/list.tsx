import type { VNode } from 'preact';
import type { Catalog } from '../../../config/catalog.ts';
import { useShell } from '../frame/shell.ts';
import { useResource } from '../hooks/resource.ts';
import { Loaded } from '../ui/loaded.tsx';
import { Empty, Table, Title } from '../ui/parts.tsx';
import { Ago } from '../ui/time.tsx';
import { isOn, type Listing, type Stored } from './draft.ts';

export function WorkflowList(): VNode {
  const { link, can } = useShell();
  const listing = useResource<{ all: Stored[]; isOpen: boolean }>('', async ({ get }) => {
    const [{ definitions, ofOrganisation = [] }, catalog] = await Promise.all([
      get<Listing>('workflows/definitions'),
      get<Catalog>('workflows/catalog'),
    ]);
    const inherited = ofOrganisation.filter(({ key }) => !definitions.some((own) => own.key === key));
    return {
      all: [...definitions, ...inherited],
      isOpen: catalog.operations.length > 0 || catalog.ownStages !== undefined,
    };
  });
  return (
    <div class="stack">
      <div class="actions">
        <Title>Workflows</Title>
        <span class="grow" />
        {listing.value?.isOpen && can('workflows.manage') && <a href={link('/new-workflow')}>New workflow</a>}
      </div>
      <Loaded from={listing} what="The workflows">
        {({ all, isOpen }) => (
          <div class="card">
            {all.length > 0 ? (
              <Table kind="operations" columns={['Workflow', 'State', 'Steps']}>
                {all.map((stored) => (
                  <Row key={stored.key} stored={stored} />
                ))}
              </Table>
            ) : (
              <Empty>
                {isOpen
                  ? 'A workflow says which of your recordings go to which of your systems. You have none yet.'
                  : 'No step is open to you yet. Whoever runs this service decides which are.'}
              </Empty>
            )}
          </div>
        )}
      </Loaded>
    </div>
  );
}

function Row({
  stored: { key, name, enabled, stages, version, owner, updatedAt, problems },
}: {
  stored: Stored;
}): VNode {
  const [state, word] =
    problems.length > 0 ? ['failed', '✕ Needs a change'] : isOn(enabled) ? ['healthy', '✓ On'] : ['skipped', '– Off'];
  return (
    <tr>
      <td>
        <a href={useShell().link(`/workflows/${key}`)}>{name || key}</a>
        <small>
          {`The ${owner}'s, version ${version}, `}
          <Ago time={updatedAt} />
        </small>
      </td>
      <td>
        <span class="badge" data-state={state}>
          {word}
        </span>
      </td>
      <td class="whole">{stages?.map(({ operation }) => operation).join(', ')}</td>
    </tr>
  );
}
