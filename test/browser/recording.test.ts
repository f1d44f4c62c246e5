import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { artifactObject, filingOf } from '../../lib/media/artifacts.ts';
import { HTML, inspectEveryLook, press, textOf, useConsole } from '../support/browser.ts';
import { TENANT } from '../support/client.ts';
import { folderWith } from '../support/files.ts';
import { startReceiver } from '../support/receiver.ts';
import { after, manual, startStack, webhooks } from '../support/stack.ts';
import { CLIP, makeClip, personAt, redArea, vanAt } from './clip.ts';

const KEY = 'yard/1790258400_gate.webm';
const START = 1790258400;

const frames = (from, to, step = 1) =>
  Array.from({ length: (to - from) / step + 1 }, (_, index) => from + index * step);
const marker = (name, from, to, rest = {}) => ({
  type: 'marker',
  data: { name, startTimestamp: START + from, endTimestamp: START + to, ...rest },
});
const detection = (tracks) => ({
  type: 'detection',
  data: {
    source: { runId: 'r1', name: 'yard-detector', version: '2.1' },
    coordinateSpace: 'pixel',
    media: CLIP,
    tracks,
  },
});

describe('a recording in the console', () => {
  let stack;
  let receiver;
  let clip;
  let gate;
  const { open, newPage } = useConsole(() => stack);

  const upload = (Key, Body) =>
    new S3Client({ ...stack.aws, forcePathStyle: true }).send(
      new PutObjectCommand({ Bucket: stack.outputs.MediaBucket, Key, Body }),
    );
  async function stored(key, blocks, overrides = {}) {
    const runId = await stack.launch('detect', { key, ...overrides });
    expect((await stack.callback(runId, 'detect', { payload: { blocks } })).status).toBe(202);
    await stack.ended(runId);
    return runId;
  }
  const timeOf = (page) =>
    expect.poll(() =>
      page
        .locator('video')
        .evaluate((video) => !video.seeking && video.readyState > 1 && Math.round(video.currentTime * 10) / 10),
    );

  beforeAll(async () => {
    receiver = await startReceiver();
    const stages = [
      { operation: 'detect' },
      after('loitering', 'detect'),
      after('read-plate', 'detect'),
      after('notify-guard', 'loitering'),
    ];
    stack = await startStack({
      workflows: { definitions: { detect: manual({ operation: 'detect' }), 'gate-check': manual(...stages) } },
      forwarder: webhooks(receiver.url, {
        detect: {},
        loitering: {},
        'read-plate': {},
        'notify-guard': { completionMode: 'delivered' },
      }),
    });
    const studio = await newPage();
    await studio.goto(`${stack.apiUrl}/openapi.json`);
    clip = await makeClip(studio);
    await upload(KEY, clip);

    gate = await stack.launch('gate-check', { key: KEY });
    const tracks = [
      // A detector that looks at every fourth frame, and one that gives times.
      { id: 1, label: 'van', confidence: 0.97, boxes: frames(0, 116, 4).map((frame) => ({ frame, ...vanAt(frame) })) },
      {
        id: 2,
        label: 'person',
        confidence: 0.93,
        boxes: frames(30, 100).map((frame) => ({ frame, timestampMs: 100 * frame, ...personAt(frame) })),
      },
    ];
    await stack.callback(gate, 'detect', { payload: { blocks: [detection(tracks), marker('vehicle', 1, 4)] } });
    await receiver.first(gate, 'loitering');
    const loitering = marker('loitering', 5, 10, {
      description: 'A person stayed at the gate',
      tags: [{ name: 'review' }],
    });
    await stack.callback(gate, 'loitering', { payload: { blocks: [loitering] } });
    await receiver.first(gate, 'read-plate');
    await stack.request('POST', `/workflows/runs/${gate}/stages/read-plate/heartbeat`, {
      body: { progress: 0.6, message: 'frame 72 of 120' },
    });
    await stack.stage(gate, 'notify-guard', 'resolved');
  });
  afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

  test.each([1280, 360])('a box lies over the thing that it marks, %i pixels wide', async (width) => {
    const page = await open(`#/runs/${gate}`, { viewport: { width, height: 900 } });
    await page.getByRole('button', { name: 'Go to loitering' }).waitFor();
    const blank = await newPage();
    const pixelsOff = async () => {
      const png = await page.locator('video').screenshot();
      const video = await page.locator('video').boundingBox();
      const [van, box] = [await redArea(blank, png), await page.locator('.box', { hasText: 'van 97%' }).boundingBox()];
      // The wheels are not red, so the bottom edge is left out. From one frame to the next the van moves by four pixels.
      const [left, top] = [box.x - video.x, box.y - video.y];
      const offsets = [van.left - left, van.right - left - box.width, van.top - top];
      return Math.max(...offsets.map(Math.abs));
    };
    // So that a screenshot shows the bare picture.
    await page.locator('video').evaluate((video) => video.removeAttribute('controls'));
    await page.locator('.overlay').evaluate(({ style }) => style.setProperty('opacity', '0'));

    await page.getByTitle('loitering at 0:05').click();
    await timeOf(page).toBe(5);
    await textOf(page, '.box').toBe('van 97%,person 93%');
    await expect.poll(pixelsOff).toBeLessThan(2.5);

    await page.getByTitle('vehicle at 0:01').click();
    await textOf(page, '.box').toBe('van 97%');
    const { x } = await page.locator('.box').boundingBox();
    await page.locator('video').evaluate((video) => video.play());
    await expect.poll(async () => (await page.locator('.box').first().boundingBox()).x).toBeGreaterThan(x + 10);
    await page.locator('video').evaluate((video) => video.pause());
    await expect.poll(pixelsOff).toBeLessThan(2.5);
  });

  test('seeks by keyboard and by a click on the timeline, and shows a heartbeat', async () => {
    const page = await open(`#/runs/${gate}`);
    await textOf(page, '.finding').toMatch(/read-plate is open: .*60% done.*frame 72 of 120/s);
    expect(await page.getByRole('progressbar').getAttribute('value')).toBe('0.6');
    await press(page, page.getByRole('button', { name: 'Go to person 93%' }));
    await timeOf(page).toBe(3);
    const lane = page.locator('.lane .track').first();
    await lane.click({ position: { x: (await lane.boundingBox()).width * 0.625, y: 5 } });
    await timeOf(page).toBeCloseTo(7.5, 0);
    await page.getByLabel('Show boxes').uncheck();
    await expect.poll(() => page.locator('.box').count()).toBe(0);
    await page.getByLabel('Show boxes').check();
    await page.getByTitle('loitering at 0:05').click();
    await timeOf(page).toBe(5);
    await page.locator('video').evaluate((video) => video.removeAttribute('controls'));
    await inspectEveryLook(page, 'player', '.box');
  });

  /** Four seconds at ten frames, with B-frames. */
  function encoded(...options) {
    const input = ['-f', 'lavfi', '-i', 'testsrc=s=160x90:r=10:d=4', '-f', 'lavfi', '-i', 'sine=d=4'];
    using folder = folderWith();
    execFileSync('ffmpeg', [
      '-loglevel',
      'error',
      ...input,
      '-pix_fmt',
      'yuv420p',
      ...options,
      folder.file('clip.mp4'),
    ]);
    return readFileSync(folder.file('clip.mp4'));
  }

  test.each([
    ['two frames late', 0.2, ['-movflags', 'frag_keyframe+empty_moov+default_base_moof']],
    [
      'at 60 s',
      60,
      [
        '-output_ts_offset',
        '60',
        '-avoid_negative_ts',
        'disabled',
        '-movflags',
        'frag_keyframe+delay_moov+frag_discont',
      ],
    ],
  ])("time counts from the first frame, when the file's clock starts %s", async (_name, origin, options) => {
    const key = `fragment-${origin}.mp4`;
    await upload(key, encoded('-an', '-c:v', 'libx264', '-bf', '2', ...options));
    // Late in the frame that begins at 2 s, so it belongs to the next.
    const boxes = [{ frame: 20, timestampMs: 2080, x: 10, y: 10, w: 50, h: 50 }];
    const page = await open(`#/runs/${await stored(key, [detection([{ id: 1, label: 'cat', boxes }])])}`);
    await page.getByRole('button', { name: 'Go to cat' }).click();
    await timeOf(page).toBeCloseTo(origin + 2.1, 1);
    await textOf(page, '.box').toBe('cat');
  });

  test('says so when the browser has the sound and not the picture', async () => {
    await upload('hevc.mp4', encoded('-c:v', 'libx265', '-x265-params', 'log-level=none', '-c:a', 'aac'));
    const page = await open(`#/runs/${await stack.launch('detect', { key: 'hevc.mp4' })}`);
    await textOf(page, '[aria-label=Video]').toContain('cannot show its picture');
  });

  test('the policy is widened for recordings and artifacts alone', async () => {
    const policy = (await stack.request('GET', '/console')).headers.get('content-security-policy').split('; ');
    expect(policy.filter((directive) => /http|\*/.test(directive))).toEqual([
      `img-src data: ${stack.aws.endpoint}/${stack.outputs.DocumentsBucket}/blocks/`,
      `media-src ${stack.aws.endpoint}/${stack.outputs.MediaBucket}/`,
    ]);
  });

  test.each([
    ['missing', undefined],
    ['unplayable', 'no video at all'],
  ])('says so when it is %s, and the rest of the page works', async (name, body) => {
    const key = `yard/${name}.mp4`;
    if (body) await upload(key, body);
    const page = await open(`#/runs/${await stored(key, [marker(name, 1, 2)], { device: { deviceKey: name } })}`);
    await textOf(page, '[aria-label=Video]').toContain('The recording cannot be played');
    await textOf(page, '.markers').toContain(name);
    if (body) return;
    await upload(key, clip);
    await page.getByRole('button', { name: 'Try again' }).click();
    await page.getByTitle(`${name} at 0:01`).waitFor();
  });

  test('says so when the bucket does not answer, and plays once it does', async () => {
    const bucket = `${stack.aws.endpoint}/**`;
    const before = (page) => page.clock.install().then(() => page.route(bucket, () => undefined));
    const page = await open(`#/recording?key=${KEY}`, { before });
    await page.locator('video').waitFor({ state: 'attached' });
    await expect
      .poll(() => page.clock.fastForward(16_000).then(() => page.locator('[aria-label=Video]').innerText()))
      .toContain('The media bucket does not answer');
    await page.unroute(bucket);
    await page.getByRole('button', { name: 'Try again' }).click();
    await timeOf(page).toBe(0);
  });

  test("shows the live markers, or one replay's, alone", async () => {
    const key = 'yard/tried.webm';
    const runId = await stored(key, [marker('live', 1, 2)], { device: { deviceKey: 'tried' } });
    // A label may be anything that the selector also has a word for.
    for (const label of ['all', 'v2']) {
      const trial = await stack.replay(runId, { workflowId: 'detect', label, deliver: ['detect'] });
      await stack.callback(trial, 'detect', { payload: { blocks: [marker(`of ${label}`, 2, 3)] } });
      await stack.ended(trial);
    }
    const page = await open(`#/runs/${runId}`);
    for (const [label, shown] of [
      ['Live only', 'live'],
      ['The replay all', 'of all'],
      ['The replay v2', 'of v2'],
      ['Live and replayed', 'live,of all,of v2'],
    ]) {
      await page.getByRole('combobox', { name: 'Show' }).selectOption({ label });
      await textOf(page, '.markers strong').toBe(shown);
    }
    await textOf(page, '.markers').toMatch(/Live, by.*From the replay all.*From the replay v2/s);
  });

  test('renews a URL that has expired, and goes on from the same moment', async () => {
    const urls = [];
    const before = (page) =>
      page
        .route(`${stack.aws.endpoint}/**`, (route) =>
          // The emulator checks no expiry, so this answers as S3 does.
          urls.length < 2
            ? route.fulfill({ status: 403, body: '<Error><Code>AccessDenied</Code></Error>' })
            : route.continue(),
        )
        .then(() => page.on('request', (request) => request.url().includes('/media/url') && urls.push(request.url())));
    const page = await open(`#/recording?key=${KEY}&at=${START + 5}`, { before });
    await timeOf(page).toBe(5);
    expect(urls).toHaveLength(2);

    await page.clock.setFixedTime(Date.now() + 16 * 60_000);
    await page.getByRole('button', { name: 'Go to person' }).click();
    await timeOf(page).toBe(3);
    // The clip is too small to need a second request, so this stands for that request's refusal.
    await page
      .locator('video')
      .evaluate((video) => video.dispatchEvent(new Event('error')) && video.setAttribute('id', 'old'));
    await page.locator('video:not(#old)').waitFor();
    await timeOf(page).toBe(3);
    await textOf(page, '.box').toBe('van 97%,person 93%');
    await page.getByRole('button', { name: 'Go to vehicle' }).click();
    await textOf(page, '.box').toBe('van 97%');
  });

  test('a token without media.read gets no player, and one with nothing else gets only that', async () => {
    const reader = await open(`#/runs/${gate}`, await stack.issue({ scopes: ['workflow-runs.read'] }));
    await textOf(reader, '.markers').toContain('loitering');
    expect(await reader.locator('[aria-label=Video], .seek').count()).toBe(0);
    const viewer = await open('', await stack.issue({ scopes: ['media.read'] }));
    await viewer.getByLabel('Its key').fill(KEY);
    await viewer.keyboard.press('Enter');
    await timeOf(viewer).toBe(0);
    await textOf(viewer, 'h2').toBe('Video');
  });

  test('shows everything that is stored, as text', async () => {
    const key = `yard/${HTML}.webm`;
    await upload(key, clip);
    const named = (name) => [{ name: `${name} ${HTML}` }];
    const tracks = ['cat', 'dog', HTML].map((label, id) => ({ id, label, boxes: [{ frame: 0, ...vanAt(40 * id) }] }));
    const blocks = [
      marker(HTML, 0, 2, {
        categories: named('category'),
        tags: named('tag'),
        events: [{ ...named('event')[0], tags: ['inner'] }],
        metadata: { lane: 4 },
      }),
      detection(tracks),
      { type: 'media-patch', data: { mediaKey: key, star: false, markerNames: ['patched', HTML] } },
    ];
    await stored(key, blocks, { device: { deviceKey: HTML } });
    const page = await open('#/markers');
    await page.getByRole('link', { name: HTML }).click();
    await textOf(page, '.box').toBe(`cat,dog,${HTML}`);
    await page.getByText('Metadata').click();
    for (const shown of [
      /Starred\s+No/,
      /Marker names\s+patched, <img/,
      /category <img/,
      /tag <img/,
      /event <img.*inner/s,
      /"lane": 4/,
      /cat.*dog.*<img/s,
    ]) {
      await textOf(page, '[aria-label=Recording]').toMatch(shown);
    }
    await inspectEveryLook(page, 'recording', '.box');
  });

  test('a detection of 1 MiB makes a small page', async () => {
    const key = 'yard/crowd.webm';
    await upload(key, clip);
    const tracks = frames(1, 2600).map((id) => ({
      id,
      label: 'person',
      boxes: frames(0, 7).map((frame) => ({ frame, x: (id * 37) % 600, y: 100 + ((id * 53) % 200), w: 20, h: 40 })),
    }));
    expect(JSON.stringify(tracks).length).toBeGreaterThan(950_000);
    const runId = await stored(key, [detection(tracks)]);
    const page = await open(`#/runs/${runId}`);
    await textOf(page, '.overlay p').toBe('100 of 2,600 boxes');
    await textOf(page, '.detection').toContain('2,600 tracks');
    expect(await page.locator('body *').count()).toBeLessThan(600);
  });

  test('shows a picture among the artifacts, and opens the others outside the console', async () => {
    const run = await stack.stores.runs.get({ tenant: TENANT, runId: await stored('yard/artifacts.webm', []) });
    const picture = await (await newPage()).screenshot();
    for (const [name, Body] of Object.entries({
      'frame.png': picture,
      'page.html': Buffer.from('<script>alert(1)</script>'),
    })) {
      const artifact = { operation: 'detect', name, size: Body.length };
      const Key = artifactObject({ ...run, ...filingOf(run) }, artifact);
      await new S3Client({ ...stack.aws, forcePathStyle: true }).send(
        new PutObjectCommand({ Bucket: stack.outputs.DocumentsBucket, Key, Body }),
      );
      await stack.stores.artifacts.record(run, artifact);
    }
    const page = await open(`#/runs/${run.runId}`);
    await expect
      .poll(() => page.getByAltText('detect/frame.png').evaluate((image) => image.naturalWidth))
      .toBeGreaterThan(0);
    await inspectEveryLook(page, 'artifacts', '.artifact img');
    const asked = page.context().waitForEvent('request', (request) => request.url().includes('/page.html?'));
    await page.locator('.artifact', { hasText: 'page.html' }).getByRole('button').click();
    expect((await asked).url()).toContain('response-content-disposition=attachment');
  });

  test('finds markers by device, name and time, and opens one at its moment', async () => {
    // The same marker, sent for the recording before, which ended too soon to show it.
    await stored('yard/before.webm', [marker('vehicle', 1, 4)], { recordingTimestamp: START - 60 });
    const page = await open('', { timezoneId: 'Europe/Brussels' });
    await press(page, page.getByRole('link', { name: 'Markers' }));
    await inspectEveryLook(page, 'markers', '.found');
    const search = async (label, text) => {
      await page.getByLabel(label).fill(text);
      await page.keyboard.press('Enter');
    };
    await search('Device', 'gate');
    await textOf(page, '.found td:first-child a').toBe('vehicle,loitering');
    await textOf(page, '.found').toContain('16:00:05 CEST');
    await search('From', '2026-09-24T16:01');
    await textOf(page, '.empty').toBe('No marker matches these filters.');
    await search('From', '2026-09-24T16:00');
    await search('Name', 'vehicle');
    await textOf(page, '.found td:first-child a').toBe('vehicle');
    await page.reload();
    expect(await page.getByLabel('From').inputValue()).toBe('2026-09-24T16:00');
    await press(page, page.getByRole('link', { name: 'vehicle' }));
    await textOf(page, 'h1').toBe(KEY);
    await timeOf(page).toBe(1);
  });
});
