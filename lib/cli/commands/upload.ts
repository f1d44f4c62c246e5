import { createReadStream } from 'node:fs';
import { extname } from 'node:path';
import type { Command } from 'commander';
import { InputError, UsageError } from '../../contract/errors.ts';
import { formatBytes, LIMITS } from '../../contract/limits.ts';
import { printable } from '../../contract/text.ts';
import { isRecording } from '../../workflow/uploads.ts';
import { withStack } from '../connect.ts';
import { sizeOfFile } from '../input.ts';
import { type StackOptions, withExamples, withStackOptions } from '../options.ts';
import { note, present, startProgress } from '../output.ts';

/** A browser plays a signed URL by its type. */
const CONTENT_TYPES: Record<string, string> = { '.mp4': 'video/mp4', '.webm': 'video/webm', '.mov': 'video/quicktime' };

export function addUpload(program: Command): void {
  withExamples(
    withStackOptions(program.command('upload'))
      .description('put a recording in the media bucket, where media.uploads makes it a hand-off')
      .argument('<file>', 'the recording')
      .argument('<key>', 'its key in the bucket')
      .action(upload),
    'stagewire upload clip.mp4 acme/gate/1790258400_clip.mp4',
  );
}

async function upload(file: string, key: string, options: StackOptions): Promise<void> {
  if (!key || key.endsWith('/') || Buffer.byteLength(key) > LIMITS.keyBytes) {
    throw new UsageError('usage', `the key must name an object, in at most ${formatBytes(LIMITS.keyBytes)}`);
  }
  const size = await sizeOfFile(file);
  const limit = options.stack === undefined ? LIMITS.localObjectBytes : LIMITS.uploadBytes;
  if (size > limit) throw new InputError('too_large', `${file} is over the limit of ${formatBytes(limit)}`);

  await withStack(options, async ({ outputs: { MediaBucket: bucket, UploadsQueueArn }, aws, live }) => {
    const [{ createS3Client }, { PutObjectCommand }] = await Promise.all([
      import('../../platform/s3.ts'),
      import('@aws-sdk/client-s3'),
    ]);
    {
      using progress = startProgress();
      progress.update(`Uploading ${formatBytes(size)}…`);
      const content = { Body: createReadStream(file), ContentLength: size };
      const ContentType = CONTENT_TYPES[extname(key).toLowerCase()];
      // A large file may take any time.
      await createS3Client(aws, 0).send(new PutObjectCommand({ Bucket: bucket, Key: key, ContentType, ...content }));
    }
    present(options, { bucket, key, size }, () => printable(`Uploaded s3://${bucket}/${key} (${formatBytes(size)}).`));
    if (!UploadsQueueArn) note('It opens no run, as the configuration has no media.uploads.');
    else if (!isRecording({ key, size })) note('It opens no run, as it is empty.');
    else if (!live) note('The stack is stopped; its runs open when it next runs.');
    else note('`stagewire runs list` will show its runs; if not, `stagewire explain --upload KEY` says why.');
  });
}
