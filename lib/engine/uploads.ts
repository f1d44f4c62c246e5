import { allOrFirstError } from '../contract/concurrency.ts';
import { parseNotification, type Upload } from '../contract/upload.ts';
import type { Received } from '../platform/batch.ts';
import { describeAmbiguity, handOffOf, isRecording, readKey } from '../workflow/uploads.ts';
import type { EngineBackend } from './backend.ts';
import { handleHandOff } from './messages.ts';
import type { PurgeFilter } from './purged.ts';

/** Handles one message of the uploads queue. S3 may send it twice, and a run's id follows from its key. */
export async function handleUploads(
  runtime: EngineBackend,
  received: Received,
  isPurged: PurgeFilter,
): Promise<undefined> {
  const { config, mediaBucket, log, count } = runtime;
  const handle = async (upload: Upload): Promise<void> => {
    const { bucket, key } = upload;
    if (bucket !== mediaBucket) return log.warn('upload to another bucket ignored', { bucket, key });
    const reading = readKey(config.uploads?.rules ?? [], upload);
    if (!reading) {
      count('UploadsUnmatched');
      return log.info('upload fits no pattern', { key });
    }
    const handOff = handOffOf(reading, upload);
    const readings = reading.ambiguities.map(describeAmbiguity).join('; ');
    if (readings) log.warn('upload has several readings, and the first counts', { key, readings });
    if (await isPurged(received, handOff)) return;
    await handleHandOff(runtime, handOff, received, received.receives > 1);
  };
  await allOrFirstError(parseNotification(received.body).filter(isRecording).map(handle));
  return undefined;
}
