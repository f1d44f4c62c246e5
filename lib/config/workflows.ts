import { workflowIdOf } from '../contract/identities.ts';
import { LIMITS } from '../contract/limits.ts';
import { quote } from '../contract/text.ts';
import type { Report } from '../input/findings.ts';
import type { Workflow } from '../workflow/definition.ts';
import { type Author, compileStages, compileTriggers } from './definition.ts';
import type { ConfigFile } from './schema.ts';
import { serviceFor } from './services.ts';

export function compileWorkflows(file: ConfigFile, report: Report): Workflow[] {
  const { workflows } = file;
  const author: Author = { report, paramsOf: ({ operation }) => serviceFor(file, operation)?.params ?? [] };
  const written = Object.entries(workflows.definitions).map(([key, definition]) => {
    const path = ['workflows', 'definitions', key];
    const stages = definition.stages.map((stage, index) => ({ ...stage, path: [...path, 'stages', index] }));
    return { ...definition, key, path, stages };
  });

  const short = Object.entries(workflows.stages)
    .filter(([, stage]) => stage.enabled)
    .map(([key, stage]) => ({ ...stage, operation: stage.operation ?? key, path: ['workflows', 'stages', key] }));
  if (short.length > 0) {
    const path = ['workflows', 'stages'];
    if (short.length > LIMITS.stages) report.error(path, `has more stages than the limit of ${LIMITS.stages}`);
    written.push({ key: 'default', path, enabled: true, triggers: [], stages: short });
  }

  if (written.length === 0 && !file.tenantWorkflows)
    report.warn([], 'there is no workflow, so no hand-off opens a run; add workflows.definitions');
  else if (!workflows.enabled) report.warn(['workflows', 'enabled'], 'is false, so no hand-off opens a run');

  const owners = new Map<string, string>();
  return written.map(({ key, path, id: givenId, name, enabled, triggers, stages }) => {
    const id = givenId || workflowIdOf(key);
    const owner = owners.get(id);
    if (owner !== undefined) report.error(path, `has the same id as the workflow ${quote(owner)}; give it its own`);
    owners.set(id, key);
    for (const stage of stages.filter(({ fields }) => fields)) {
      report.error([...stage.path, 'fields'], "is for a tenant's own stage; put these in the operation's binding");
    }
    return {
      id,
      key,
      name: name || key,
      enabled: enabled && workflows.enabled,
      triggers: compileTriggers(triggers, [...path, 'triggers'], author),
      stages: compileStages(
        stages.filter((stage) => stage.enabled),
        author,
      ),
    };
  });
}
