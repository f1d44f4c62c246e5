import { expect, test } from 'vitest';
import { readEnvelope } from '../../lib/blocks/envelope.ts';
import { parseHandOff } from '../../lib/contract/hand-off.ts';
import { parseJson } from '../../lib/contract/json.ts';

const bad = Array(500_000).fill(1);
const block = (type, data) => () => readEnvelope({ blocks: [{ type, data }] });
const detection = (tracks) => block('detection', { source: { runId: 'r' }, coordinateSpace: 'normalized', tracks });
const marker = (more) => block('marker', { name: 'a', startTimestamp: 1, ...more });

test.each([
  ['blocks[0]', () => readEnvelope({ blocks: bad })],
  ['tracks[0]', detection(bad)],
  ['boxes[0]', detection([{ id: 1, boxes: bad }])],
  ['boxes[0]', detection(Array(5000).fill({ id: 1, boxes: bad.slice(0, 90) }))],
  ['boxes[0].frame', detection([{ id: 1, boxes: Array(200_000).fill({ frame: -1 }) }])],
  ...['categories', 'tags', 'events', 'detections'].map((key) => [`${key}[0]`, marker({ [key]: bad })]),
  ['events[0].tags[0]', marker({ events: [{ tags: bad }] })],
  ...['tagNames', 'eventNames', 'markerNames'].map((key) => [`${key}[0]`, block('media-patch', { [key]: bad })]),
  ['siteIds[0]', () => parseHandOff(JSON.stringify({ key: 'a', device: { siteIds: Array(200_000).fill([]) } }))],
])('a megabyte of mistakes from %s on is refused by its first few', (path, read) => {
  expect(read).toThrow(
    expect.objectContaining({ name: 'InputError', message: expect.stringContaining(`${path} must`) }),
  );
  expect(read).toThrow(/; and many more$/);
});

test.each([
  [' \n', 'it is empty'],
  ['{"a": "HUSH", ', 'it ends before its value does'],
  ['{"a": "HUSH', 'a string is not closed on its line at line 1, column 7'],
  ['{"a": "HUSH",\n}', 'expected a name in double quotes at line 2, column 1'],
  ['{"a": "HUSH" "b": 1}', "expected ',' at line 1, column 14"],
  ['{"a": "HUSH\\q"}', 'unknown escape'],
  ['{"a": "HUSH"} {}', 'more follows the end'],
  ["{'a': 'HUSH'}", 'Unexpected token'],
  ['{"a": -Infinity}', 'as Python writes them'],
  ['{"a": None}', 'as Python writes them'],
  ['{"a": Nope}', "Unexpected token 'N'"],
  ['{"a": 1 // HUSH\n}', 'it has a comment'],
  ['```json\n{}\n```', 'a Markdown fence'],
  ['\u001b[2J', "Unexpected token '\\u001b'"],
])('the JSON %j is explained, and not quoted', (text, cause) => {
  expect(() => parseJson(text)).toThrow(cause);
  expect(() => parseJson(text)).not.toThrow('HUSH');
});
