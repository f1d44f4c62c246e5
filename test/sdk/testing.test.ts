import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { defineStage } from '../../lib/sdk/stage.ts';
import { sampleInvocation, testStage, testWorker } from '../../lib/sdk/testing.ts';
import { ROOT } from '../support/files.ts';

const marker = (data) => ({
  blocks: [{ type: 'marker', data: { name: 'person', startTimestamp: 1790258410, ...data } }],
});

describe.each([
  ['a stage', (work) => testStage(defineStage(work))],
  ['a worker', (work) => testWorker(work)],
])('the output of %s', (_, run) => {
  test('comes back as later stages read it', async () => {
    expect((await run(() => undefined)).result).toEqual({});
    expect((await run(() => ({ result: { id: 2n ** 60n, at: new Date(0) } }))).result).toEqual({
      id: 2n ** 60n,
      at: '1970-01-01T00:00:00.000Z',
    });
    expect((await run(() => marker({ endTimestamp: 1790258414 }))).result.markers).toMatchObject([{ duration: 4 }]);
    expect((await run(() => ({ result: marker() }))).warnings).toEqual([expect.stringContaining('is not ingested')]);
  });

  test.each([
    [
      'an invalid marker',
      () => marker({ startTimestamp: 1.5 }),
      /blocks\[0\].data.startTimestamp must be a whole number/,
    ],
    [
      'a patch of another recording',
      () => ({ blocks: [{ type: 'media-patch', data: { mediaKey: 'x', star: true } }] }),
      /not this run's recording/,
    ],
    ['a bare object', () => ({ decision: 'review' }), /must return/],
    ['too much', () => ({ result: { text: 'x'.repeat(2_100_000) } }), /over the limit/],
    ['too deep', () => ({ result: JSON.parse(`${'{"a":'.repeat(70)}1${'}'.repeat(70)}`) }), /nested deeper/],
    ['a throw', () => Promise.reject(new Error('no model')), /no model/],
  ])('is refused for %s', (_, work, message) => expect(run(work)).rejects.toThrow(message));
});

test('a stage gets the run that its hand-off opens, and its log is kept', async () => {
  const handOff = JSON.parse(readFileSync(join(ROOT, 'examples/hand-off.json'), 'utf8'));
  const handler = defineStage((run, { log, attempt }) => {
    log('looking', { attempt });
    return { result: run };
  });
  const { result, logs } = await testStage(
    handler,
    { ...handOff, results: { ask: { ok: true } } },
    { operation: 'flag', attempt: 2 },
  );
  expect(result).toMatchObject({
    operation: 'flag',
    key: handOff.key,
    inputs: handOff.inputs,
    user: handOff.user,
    results: { ask: { ok: true } },
  });
  expect(logs).toEqual([{ message: 'looking', attempt: 2 }]);
  await expect(testStage(handler, { recordingTimestamp: Date.now() })).rejects.toThrow(/milliseconds/);
  await expect(testStage(() => undefined)).rejects.toThrow(/defineStage/);
});

test('a worker gets a valid invocation with the sample in it, and its heartbeats are judged', async () => {
  const work = async ({ data }, { heartbeat, signedUrl }) => {
    await heartbeat({ progress: data.progress });
    return { result: { url: await signedUrl() } };
  };
  const media = { key: 'a.mp4', signedUrl: 'https://media.invalid/a.mp4' };
  expect(await testWorker(work, { media, data: { progress: 0.5 } })).toEqual({
    result: { url: media.signedUrl },
    warnings: [],
    heartbeats: [{ progress: 0.5 }],
  });
  await expect(testWorker(work, { media, data: { progress: 50 } })).rejects.toThrow(/from 0 to 1/);
  expect(() => sampleInvocation({ media: {} })).toThrow(/media.key is missing/);
});

describe("a stage's tools", () => {
  test('are supplied by its test, and its files are removed', async () => {
    const handler = defineStage(async ({ previous }, { recording, artifact, secret, putArtifact }) => {
      const path = await recording();
      await putArtifact('copy.mp4', path);
      const face = readFileSync(await artifact('crop/face.png'), 'utf8');
      return { result: { path, face, key: await secret('KEY'), count: previous.result.count } };
    });
    const { result, artifacts } = await testStage(
      handler,
      {},
      {
        ...{
          recording: Buffer.from('clip'),
          artifacts: { 'crop/face.png': Buffer.from('face') },
          secrets: { KEY: 'k' },
        },
        previous: { key: 'a.mp4', recordingTimestamp: 1, result: { count: 2 } },
      },
    );
    expect([result, artifacts]).toMatchObject([
      { face: 'face', key: 'k', count: 2 },
      { 'copy.mp4': Buffer.from('clip') },
    ]);
    expect(() => readFileSync(result.path)).toThrow('ENOENT');
  });

  const many = (put) => Promise.all(Array.from({ length: 101 }, (_, n) => put(`${n}.jpg`, Buffer.alloc(1))));
  test.each([
    [({ recording }) => recording(), 'the option recording'],
    [({ putArtifact }) => putArtifact('../a', Buffer.alloc(1)), "an artifact's name has"],
    [({ putArtifact }) => putArtifact('a.txt', 'some text'), 'Buffer.from(text)'],
    [({ putArtifact }) => many(putArtifact), 'can store 100 artifacts'],
    [({ artifact }) => artifact('face.png'), 'such as thumbnail/frame.jpg'],
  ])('say what is wrong (%#)', (use, message) =>
    expect(testStage(defineStage((_run, context) => use(context)))).rejects.toThrow(message),
  );
});
