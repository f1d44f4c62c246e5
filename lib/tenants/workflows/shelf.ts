import { Refusal } from '../../contract/errors.ts';
import { formatBytes, LIMITS } from '../../contract/limits.ts';
import { quote } from '../../contract/text.ts';
import type { Shelf, StoredWorkflow } from './store.ts';

// The rules for changing a tenant's stored workflows.

const KEPT_DELETIONS = 100;

/** The values of a request's `If-Match` and `If-None-Match`. */
export interface Preconditions {
  readonly match?: string;
  readonly noneMatch?: string;
}

export function storedAt({ workflows }: Shelf, key: string): StoredWorkflow | undefined {
  return workflows.find((each) => each.key === key);
}

export function notStored(key: string): Refusal {
  return new Refusal('workflow_not_found', `this tenant has stored no workflow ${quote(key)}`);
}

function assertExpected(stored: StoredWorkflow | undefined, { match, noneMatch }: Preconditions): void {
  const names = (tags: string): boolean =>
    stored !== undefined &&
    tags.split(',').some((tag) => ['*', String(stored.version)].includes(tag.replace(/^\s*W\/|["\s]/g, '')));
  if ((match === undefined || names(match)) && (noneMatch === undefined || !names(noneMatch))) return;
  const now = stored
    ? `it is at version ${stored.version}; read it, and make your change again`
    : 'it has been deleted';
  throw new Refusal('version_mismatch', `someone else has changed this workflow: ${now}`);
}

export function withWorkflow(shelf: Shelf, next: Omit<StoredWorkflow, 'version'>, expected: Preconditions): Shelf {
  const isOther = ({ key }: { key: string }): boolean => key !== next.key;
  assertExpected(storedAt(shelf, next.key), expected);
  const last = [...shelf.workflows, ...shelf.deleted].find(({ key }) => key === next.key);
  const workflows = [...shelf.workflows.filter(isOther), { ...next, version: (last?.version ?? 0) + 1 }];
  const excess = excessOf(workflows);
  if (excess) throw new Refusal('limit_reached', `with this one, the tenant's workflows would ${excess}`);
  return { workflows: workflows.sort((a, b) => (a.key < b.key ? -1 : 1)), deleted: shelf.deleted.filter(isOther) };
}

export function withoutWorkflow(shelf: Shelf, key: string, expected: Preconditions): Shelf {
  const stored = storedAt(shelf, key);
  if (!stored) throw notStored(key);
  assertExpected(stored, expected);
  return {
    workflows: shelf.workflows.filter((each) => each !== stored),
    deleted: [{ key, version: stored.version }, ...shelf.deleted].slice(0, KEPT_DELETIONS),
  };
}

function excessOf(workflows: readonly StoredWorkflow[]): string | undefined {
  const bytes = workflows.reduce((sum, { definition }) => sum + Buffer.byteLength(definition), 0);
  const work = workflows.reduce((sum, each) => sum + each.work, 0);
  if (workflows.length > LIMITS.tenantWorkflows)
    return `be more than the limit of ${LIMITS.tenantWorkflows}; delete one`;
  if (bytes > LIMITS.tenantWorkflowsBytes)
    return `be over the limit of ${formatBytes(LIMITS.tenantWorkflowsBytes)}; shorten or delete one`;
  if (work > LIMITS.tenantWork)
    return `take ${work} units of work, over the limit of ${LIMITS.tenantWork}; use fewer or simpler conditions`;
  return undefined;
}
