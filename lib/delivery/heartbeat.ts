import { bindingFor } from '../config/bindings.ts';
import { clipStored } from '../contract/text.ts';
import { updateRun } from '../runs/update.ts';
import type { Run } from '../workflow/run.ts';
import { isOpen, leaseOf, stageOf } from '../workflow/run.ts';
import { amendDispatch, type StageAddress, setLease } from '../workflow/transitions.ts';
import type { DeliveryBackend } from './backend.ts';

/** Each stage's last heartbeat sits in the run's item. */
const MESSAGE_BYTES = 200;

/** Keeps a worker's heartbeat and renews its lease, if the stage is open. Returns the run as it then stands. */
export async function recordHeartbeat(
  runtime: DeliveryBackend,
  seen: Run,
  address: StageAddress,
  { progress, message }: { progress?: number; message?: string },
): Promise<Run> {
  const binding = bindingFor(runtime.config, seen, address.operation);
  const timeoutMs = binding && (await runtime.directory.find(binding, seen.tenant))?.heartbeatTimeoutMs;
  const said = { progress, message: message && clipStored(message, MESSAGE_BYTES) };
  const lastOf = (run: Run): number | undefined => {
    const stage = stageOf(run, address.operation);
    return stage && leaseOf(run, stage)?.heartbeat?.at;
  };
  const { run } = await updateRun(runtime, seen, (current, { now }) =>
    // Of heartbeats that race, one is kept. It has renewed the lease for them all.
    lastOf(current) === lastOf(seen)
      ? setLease(sparingRepair(current, address), address, {
          until: timeoutMs && now + timeoutMs,
          heartbeat: { at: now, ...said },
        })
      : current,
  );
  return run;
}

/**
 * A worker that names its dispatch shows that the message arrived, and the heartbeat's write can say so. Where other
 * stages need the repair anyway, that would only make their heartbeats contend.
 */
function sparingRepair(run: Run, address: StageAddress): Run {
  const [unsent, ...others] = run.stages.filter((stage) => isOpen(stage) && !stage.dispatch.sent);
  const isSpared = address.round !== undefined && unsent?.operation === address.operation && others.length === 0;
  return isSpared ? amendDispatch(run, address, { sent: true }) : run;
}
