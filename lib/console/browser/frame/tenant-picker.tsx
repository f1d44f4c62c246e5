import type { VNode } from 'preact';
import { Form } from '../ui/form.tsx';
import { Title } from '../ui/parts.tsx';
import { ALL_PROJECTS, useShell } from './shell.ts';

/** Asks a token that covers several tenants for one, and goes on to `path`. */
export function TenantPicker({ path, needsProject = false }: { path: string; needsProject?: boolean }): VNode {
  const { token, tenant, address, link } = useShell();
  const choose = ({ organisation = token.organisationId, project }: Record<string, string | undefined>): void => {
    const projectId = project?.trim() || (token.operator ? organisation.trim() : ALL_PROJECTS);
    if (needsProject && projectId === ALL_PROJECTS) throw new Error('this page shows one project; name it');
    const chosen = { organisation: organisation.trim(), project: projectId };
    location.hash = link(path, { ...Object.fromEntries(address.query), ...chosen });
  };
  return (
    <Form class="card stack narrow" submit="Continue" onSubmit={choose}>
      <Title>{token.operator ? 'Choose a customer' : 'Choose a project'}</Title>
      {token.operator && (
        <label>
          Organisation
          <input name="organisation" required defaultValue={tenant?.organisationId} autocapitalize="off" />
        </label>
      )}
      <label>
        Project
        <input
          name="project"
          required={needsProject && !token.operator}
          placeholder={token.operator ? 'The same as the organisation' : needsProject ? '' : 'All projects'}
          autocapitalize="off"
        />
      </label>
    </Form>
  );
}
