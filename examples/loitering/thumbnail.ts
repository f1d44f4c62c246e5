import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { defineStage } from 'stagewire/stage';

export const handler = defineStage(async (_run, { recording, tempFolder, putArtifact, signal }) => {
  const frame = join(tempFolder(), 'frame.jpg');
  const args = ['-v', 'error', '-i', await recording(), '-vf', 'scale=320:-2,thumbnail', '-frames:v', '1', frame];
  await promisify(execFile)('ffmpeg', args, { signal });
  await putArtifact('frame.jpg', frame);
  return { result: { artifact: 'frame.jpg' } };
});
