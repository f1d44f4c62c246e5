import { bindingFor } from '../../config/bindings.ts';
import type { RuntimeConfig } from '../../config/config.ts';
import { allOrFirstError } from '../../contract/concurrency.ts';
import { clipStored } from '../../contract/text.ts';
import { fileDestinationId } from '../../destinations/directory.ts';
import { ownersFor } from '../../destinations/stored.ts';
import { attemptsOf } from '../../runs/attempts.ts';
import type { EndedStage, OpenStage, Run, Stage } from '../../workflow/run.ts';
import { isForwardedStage, type Setback, setbackOf } from '../../workflow/setbacks.ts';
import type { DeliveryBackend } from '../backend.ts';
import type { ListedSetback } from './setbacks.ts';

const ERROR_BYTES = 300;

/** Brings these stages' rows in line with the run, and has their destinations judged again. */
export async function listSetbacks(backend: DeliveryBackend, run: Run, stages: readonly Stage[]): Promise<void> {
  const list = async (stage: Stage): Promise<void> => {
    const { operation } = stage;
    const [setback, binding] = [setbackOf(run, stage), bindingFor(backend.config, run, operation)];
    if (!setback || !binding || !isForwardedStage(stage)) return backend.setbacks.mirror(run, operation);
    if (binding.destination && setback.kind !== 'failed' && isHurried(backend.config, run, stage))
      return backend.setbacks.mirror(run, operation);
    const ledgers = binding.destination
      ? [{ id: fileDestinationId(binding.destination) }]
      : ownersFor(run.tenant).map((tenant) => ({ tenant, operation }));
    await backend.setbacks.mirror(run, operation, { setback: await describe(backend, run, stage, setback), ledgers });
    const listing = await backend.directory.find(binding, run.tenant);
    if (listing) await backend.watchlist.add(listing.id);
  };
  await allOrFirstError(stages.map(list));
}

/** A deadline that a tenant has shortened says nothing about a destination which others share. */
function isHurried(
  { tenantWorkflows }: RuntimeConfig,
  run: Run,
  { operation, dispatch }: OpenStage | EndedStage,
): boolean {
  const usual = tenantWorkflows?.operations.find((open) => open.operation === operation)?.maxTimeoutMs ?? 0;
  return dispatch.timeoutMs < usual && run.workflow.owner !== undefined;
}

async function describe(
  { documents }: DeliveryBackend,
  run: Run,
  stage: OpenStage | EndedStage,
  { kind, at, recoverable }: Setback,
): Promise<ListedSetback> {
  const attempts = await attemptsOf(documents, run, stage);
  const isRefused =
    kind === 'failed' && attempts.length > 0 && attempts.every(({ outcome }) => outcome !== 'delivered');
  // An open stage's reason is why it fired, which quotes the run's inputs.
  const error = kind === 'silent' ? 'delivered, and no result by half its timeout' : (stage.reason ?? '');
  return {
    ...{ runId: run.runId, tenant: run.tenant, operation: stage.operation, at, recoverable },
    cause: isRefused ? 'refused' : kind,
    error: clipStored(error, ERROR_BYTES),
    status: isRefused ? attempts.at(-1)?.status : undefined,
  };
}
