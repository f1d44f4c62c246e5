import { createTable, pagesOf } from '../../lib/platform/table.ts';

/** Every item of a stack's table and every object of its documents bucket, each as one text. */
export async function storedTexts({ outputs, aws, stores: { objects } }) {
  const items = (await Array.fromAsync(pagesOf(createTable(outputs.TableName, aws), {}))).flat();
  const keys = await objects.list(outputs.DocumentsBucket, '');
  const read = async (key) => `${key} ${await objects.get(outputs.DocumentsBucket, key).catch(() => '')}`;
  return [...items.map((item) => JSON.stringify(item)), ...(await Promise.all(keys.map(read)))];
}

/** The start of each item or object that holds any of these texts. */
export async function storedWith(stack, ...planted) {
  const found = (await storedTexts(stack)).filter((text) => planted.some((each) => text.includes(each)));
  return found.map((text) => `${/"pk":"[^"]*/.exec(text) ?? ''} ${text.slice(0, 200)}`);
}

/** Blocks of every type that hold `text`, small and large. Other recordings of the device send `shared` too. */
export function blocksWith(text, startTimestamp = 1790258400) {
  const large = `${text} ${'x'.repeat(9000)}`;
  const tracks = [{ id: '1', label: large, boxes: [{ frame: 0, x: 0, y: 0, w: 0.5, h: 0.5 }] }];
  return [
    { type: 'marker', data: { name: 'shared', startTimestamp, description: large } },
    { type: 'marker', data: { name: text, startTimestamp } },
    { type: 'detection', data: { source: { runId: 'model' }, coordinateSpace: 'normalized', tracks } },
    { type: 'media-patch', data: { mediaId: 'a'.repeat(24), description: large } },
  ];
}
