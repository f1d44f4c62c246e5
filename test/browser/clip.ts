// A small video with known contents, drawn on a canvas and encoded by the browser under test.

export const CLIP = { width: 640, height: 360, fps: 10, frameCount: 120 };

/** Where each thing is in a frame, in pixels. The van is the only red one. */
export const vanAt = (frame) => ({ x: 20 + 4 * frame, y: 232, w: 116, h: 62 });
export const personAt = (frame) => ({ x: 520 - Math.min(frame, 60), y: 146, w: 26, h: 74 });

/** Runs in the page. Each frame is a key frame, so a player can go to any of them. */
async function encodeFrames({ width, height, fps, scenes }) {
  const canvas = new OffscreenCanvas(width, height);
  const pen = canvas.getContext('2d');
  const fill = (colour, x, y, w, h, radius = 0) => {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.roundRect(x, y, w, h, radius);
    pen.fill();
  };
  const frames = [];
  const encoder = new VideoEncoder({
    output(chunk) {
      const bytes = new Uint8Array(chunk.byteLength);
      chunk.copyTo(bytes);
      frames.push(bytes.toBase64());
    },
    error: reportError,
  });
  encoder.configure({ codec: 'vp8', width, height, framerate: fps, bitrate: 1_500_000, latencyMode: 'quality' });
  for (const [index, { van, person }] of scenes.entries()) {
    fill('#a9c4d9', 0, 0, width, 170);
    fill('#7d8893', 30, 62, 250, 108);
    fill('#66717c', 22, 54, 266, 12);
    for (let door = 0; door < 3; door++) fill('#4b555f', 52 + 74 * door, 104, 56, 66);
    for (const x of [330, 560, 600]) fill('#55795a', x, 96, 62, 90, 31);
    fill('#8e978f', 0, 170, width, 56);
    for (let x = 300; x < width; x += 14) fill('#3d464d', x, 134, 2, 52);
    fill('#3d464d', 300, 140, width, 2);
    fill('#464c54', 0, 226, width, 134);
    for (let x = 10; x < width; x += 80) fill('#c9ccd0', x, 312, 44, 4);
    fill('#e3c4a0', person.x + 5, person.y, 16, 16, 8);
    fill('#23407a', person.x, person.y + 17, 26, 32, 6);
    for (const leg of [3, 14]) fill('#1c2330', person.x + leg, person.y + 46, 9, 28, 2);
    fill('#d21f1f', van.x, van.y, van.w, van.h - 8, [6, 22, 6, 6]);
    fill('#cfe3f0', van.x + 82, van.y + 9, 24, 17, [2, 12, 2, 2]);
    for (const wheel of [14, 80]) fill('#15171a', van.x + wheel, van.y + van.h - 22, 22, 22, 11);
    const frame = new VideoFrame(canvas, { timestamp: (index * 1e6) / fps });
    encoder.encode(frame, { keyFrame: true });
    frame.close();
  }
  await encoder.flush();
  return frames;
}

/** An element of a WebM file: its id, its size in eight bytes, and its contents. */
function element(id, ...contents) {
  const body = Buffer.concat(contents.map((each) => Buffer.from(each)));
  return Buffer.concat([Buffer.from(`${id}01${body.length.toString(16).padStart(14, '0')}`, 'hex'), body]);
}
const integer = (id, value) => element(id, Buffer.from(value.toString(16).padStart(8, '0'), 'hex'));

/** The clip as WebM. `page` must be on loopback, because the encoder needs a secure context. */
export async function makeClip(page) {
  const { width, height, fps, frameCount } = CLIP;
  const scenes = Array.from({ length: frameCount }, (_, frame) => ({ van: vanAt(frame), person: personAt(frame) }));
  const frames = await page.evaluate(encodeFrames, { ...CLIP, scenes });
  const milliseconds = Buffer.alloc(8);
  milliseconds.writeDoubleBE((1000 * frameCount) / fps);
  const info = element('1549a966', integer('2ad7b1', 1_000_000), element('4489', milliseconds));
  const size = element('e0', integer('b0', width), integer('ba', height));
  const track = element('ae', integer('d7', 1), integer('73c5', 1), integer('83', 1), element('86', 'V_VP8'), size);
  const keyFrameOfTrackOne = [0x81, 0, 0, 0x80];
  const clusters = frames.map((frame, index) =>
    element(
      '1f43b675',
      integer('e7', (1000 * index) / fps),
      element('a3', keyFrameOfTrackOne, Buffer.from(frame, 'base64')),
    ),
  );
  return Buffer.concat([
    element('1a45dfa3', element('4282', 'webm')),
    element('18538067', info, element('1654ae6b', track), ...clusters),
  ]);
}

/** Where the red pixels of a screenshot are. */
export function redArea(page, png) {
  return page.evaluate(async (base64) => {
    const image = await createImageBitmap(new Blob([Uint8Array.fromBase64(base64)]));
    const pen = new OffscreenCanvas(image.width, image.height).getContext('2d');
    pen.drawImage(image, 0, 0);
    const { data } = pen.getImageData(0, 0, image.width, image.height);
    const area = { left: Infinity, top: Infinity, right: 0, bottom: 0 };
    for (let at = 0; at < data.length; at += 4) {
      if (data[at] < 170 || data[at + 1] > 70 || data[at + 2] > 70) continue;
      const [x, y] = [(at / 4) % image.width, Math.floor(at / 4 / image.width)];
      [area.left, area.right] = [Math.min(area.left, x), Math.max(area.right, x + 1)];
      [area.top, area.bottom] = [Math.min(area.top, y), Math.max(area.bottom, y + 1)];
    }
    return area;
  }, png.toString('base64'));
}
