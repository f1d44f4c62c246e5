import { readFileSync } from 'node:fs';
import { PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { expect, onTestFinished, test } from 'vitest';
import { manual, selfService, startStack } from '../support/stack.ts';
import { startWorker } from '../support/workers.ts';
import { PYTHON, runTool } from './tools.ts';

/** Six seconds of 320 by 180. From second 2 to second 4, a square of 30 crosses it at 100 pixels a second. */
const FILM = `import sys, cv2, numpy
video = cv2.VideoWriter(sys.argv[1], cv2.VideoWriter_fourcc(*"mp4v"), 10, (320, 180))
for frame in range(60):
    picture = numpy.zeros((180, 320, 3), "uint8")
    x = 20 + 10 * min(20, max(0, frame - 20))
    picture[60:90, x : x + 30] = 255
    video.write(picture)
video.release()`;

test('the OpenCV example puts its boxes and its marker where and when the square moves', async () => {
  const stack = await startStack({
    workflows: { definitions: { analyse: manual({ operation: 'analyse' }) } },
    forwarder: selfService({ analyse: { includeSignedUrl: true } }),
  });
  onTestFinished(stack.stop);
  await stack.request('PUT', '/destinations/analyse', { body: { provider: 'pull' } });
  const env = { STAGEWIRE_API_URL: stack.apiUrl, STAGEWIRE_TOKEN: stack.token };
  await startWorker(['examples/workers/motion.py'], { program: PYTHON, env });
  const s3 = new S3Client({ ...stack.aws, forcePathStyle: true });
  async function analyse(key, Body) {
    await s3.send(new PutObjectCommand({ Bucket: stack.outputs.MediaBucket, Key: key, Body }));
    const { stages } = await stack.ended(await stack.launch('analyse', { key }));
    return { ...stages[0], ...(await stack.request('GET', `/media?key=${key}`)).body };
  }

  const file = stack.folder.file('square.mp4');
  await runTool('python', ['-c', FILM, file]);
  const { markers, detections } = await analyse('yard/square.mp4', readFileSync(file));
  const [{ id, boxes }] = detections[0].tracks;
  expect(markers).toMatchObject([
    { startTimestamp: 1790258402, endTimestamp: 1790258404, detections: [{ runId: 'motion', trackId: id }] },
  ]);
  expect(boxes).toHaveLength(10);
  for (const { timestampMs, x2, y1 } of boxes) {
    expect(Math.abs(x2 * 320 - (50 + (timestampMs - 2000) / 10))).toBeLessThan(4);
    expect(Math.abs(y1 * 180 - 60)).toBeLessThan(4);
  }

  expect((await analyse('yard/demo.webm', readFileSync('examples/demo/clip.webm'))).markers).not.toEqual([]);
  expect((await analyse('yard/text.mp4', 'no video')).reason).toContain('OpenCV cannot read yard/text.mp4');
});
