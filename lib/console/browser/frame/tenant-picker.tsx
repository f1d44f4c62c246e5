import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Tenant } from '../../../contract/identities.ts';
import { readAll } from '../hooks/paged.ts';
import { useResource } from '../hooks/resource.ts';
import { Form } from '../ui/form.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Empty, Some, Title } from '../ui/parts.tsx';
import { ALL_PROJECTS, tenantLabel, useShell } from './shell.ts';

const ALPHABET = new Intl.Collator(undefined, { numeric: true });

/** Each organisation as a whole, and then its projects. */
function choicesOf(tenants: readonly Tenant[]): Tenant[] {
  return [...Map.groupBy(tenants, ({ organisationId }) => organisationId)]
    .sort(([a], [b]) => ALPHABET.compare(a, b))
    .flatMap(([organisationId, own]) => [
      { organisationId, projectId: ALL_PROJECTS },
      ...own
        .filter(({ projectId }) => projectId !== ALL_PROJECTS)
        .sort((a, b) => ALPHABET.compare(a.projectId, b.projectId)),
    ]);
}

/** Asks a token that covers several tenants for one, and goes on to `path`. */
export function TenantPicker({ path, needsProject = false }: { path: string; needsProject?: boolean }): VNode {
  const { token, tenant, address, link } = useShell();
  const [find, setFind] = useState(needsProject && token.operator ? (tenant?.organisationId ?? '') : '');
  const choices = useResource<Tenant[]>('', async ({ get }) =>
    choicesOf(await readAll<Tenant>(get, 'tenants', 'tenants', { tenant: undefined })),
  );
  const addressOf = ({ organisationId, projectId }: Tenant): string =>
    link(path, { ...Object.fromEntries(address.query), organisation: organisationId, project: projectId });
  const fits = (each: Tenant): boolean =>
    !(needsProject && each.projectId === ALL_PROJECTS) &&
    tenantLabel(each).toLowerCase().includes(find.trim().toLowerCase());
  const name = ({ organisation = token.organisationId, project }: Record<string, string | undefined>): void => {
    const projectId = project?.trim() || (token.operator ? organisation.trim() : ALL_PROJECTS);
    if (needsProject && projectId === ALL_PROJECTS) throw new Error('this page shows one project; name it');
    location.hash = addressOf({ organisationId: organisation.trim(), projectId });
  };
  return (
    <div class="card stack narrow">
      <Title>{token.operator ? 'Choose a customer' : 'Choose a project'}</Title>
      <label>
        Find
        <input
          type="search"
          value={find}
          onInput={({ currentTarget }) => setFind(currentTarget.value)}
          autocapitalize="off"
        />
      </label>
      <Loaded from={choices} what="The customers">
        {(all) => (
          <Some of={all.filter(fits)} step={20} noun="choices">
            {(shown) =>
              shown.length === 0 ? (
                <Empty>
                  {all.length > 0 ? 'None has that in its name.' : 'None has had a run or set a destination yet.'}
                </Empty>
              ) : (
                <ul class="entries choices">
                  {shown.map((each) => (
                    <li key={addressOf(each)}>
                      <a href={addressOf(each)}>{tenantLabel(each)}</a>
                    </li>
                  ))}
                </ul>
              )
            }
          </Some>
        )}
      </Loaded>
      <details>
        <summary>One that is new</summary>
        <Form submit="Continue" onSubmit={name}>
          {token.operator && (
            <label>
              Organisation
              <input name="organisation" required autocapitalize="off" />
            </label>
          )}
          <label>
            Project
            <input
              name="project"
              required={!token.operator}
              placeholder={token.operator ? 'The same as the organisation' : ''}
              autocapitalize="off"
            />
          </label>
        </Form>
      </details>
    </div>
  );
}
