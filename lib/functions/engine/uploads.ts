import { parseNotification } from '../../contract/upload.ts';
import { handleHandOff } from '../../engine/messages.ts';
import type { Received } from '../../platform/batch.ts';
import { handOffFor, isRecording } from '../../workflow/uploads.ts';
import type { Runtime } from '../runtime.ts';
import type { PurgeFilter } from './purged.ts';

/** Handles one message of the uploads queue. S3 may send it twice, and a run's id follows from its key. */
export async function handleUploads(runtime: Runtime, received: Received, isPurged: PurgeFilter): Promise<undefined> {
  const { config, mediaBucket, log, count } = runtime;
  for (const upload of parseNotification(received.body).filter(isRecording)) {
    const { bucket, key } = upload;
    if (bucket !== mediaBucket) {
      log.warn('upload to another bucket ignored', { bucket, key });
      continue;
    }
    const { handOff } = handOffFor(config.uploads?.rules ?? [], upload) ?? {};
    if (!handOff) {
      count('UploadsUnmatched');
      log.info('upload fits no pattern', { key });
    } else if (!(await isPurged(received, handOff.tenant))) {
      await handleHandOff(runtime, handOff, received, received.receives > 1);
    }
  }
  return undefined;
}
