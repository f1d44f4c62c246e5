import { type Cameras, cameraOf, ticketOf } from '../media/cameras.ts';
import type { Backend } from '../runs/backend.ts';
import { planOf } from '../runs/plans.ts';
import { updateRun } from '../runs/update.ts';
import { lookAgain } from '../workflow/gates.ts';
import { isGated, type Run, stageOf } from '../workflow/run.ts';

// An erasure's part in what cameras remember. It needs no configuration, since the command line erases too.

export type CameraBackend = Backend & { readonly cameras: Cameras };

/** Before a run is erased: deletes what points to it. */
export async function forgetClip({ cameras, documents }: CameraBackend, run: Run): Promise<void> {
  for (const { operation, cooldownMs } of (await planOf(documents, run)).stages) {
    const [camera, turn] = [cameraOf(run, operation), stageOf(run, operation)?.turn];
    if (cooldownMs !== undefined) await cameras.forgetCooldown(camera, run);
    if (turn) await cameras.forgetTicket(camera, ticketOf(run, turn));
  }
}

/** Once it is gone: has the engine look at the next clip in each of its lines, which finds the turn free. */
export async function wakeNextClips(backend: CameraBackend, erased: Run): Promise<void> {
  for (const { operation } of erased.stages.filter(({ turn }) => turn)) {
    for (const { runId } of await backend.cameras.nextInLine(cameraOf(erased, operation))) {
      const run = await backend.runs.get({ tenant: erased.tenant, runId });
      const stage = run && stageOf(run, operation);
      if (!run || !stage || !isGated(stage)) continue;
      if ((await updateRun(backend, run, (now) => lookAgain(now, stage))).status !== 'gone') break;
    }
  }
}
