import { type JsonObject, membersOf, objectText, parseJson } from '../contract/json.ts';
import type { Documents } from '../store/documents.ts';
import type { RunData } from '../workflow/facts.ts';
import { reaches } from '../workflow/paths.ts';
import { type Document, type OpenStage, type Run, resultsOf, sizeOf } from '../workflow/run.ts';

type Results = ReadonlyMap<string, Document>;

/** The size of all that a dispatched stage may see. */
export function dataBytes(run: Run, { dispatch }: OpenStage): number {
  const documents = [run.inputs, run.seeds ?? '', ...resultsOf(run, dispatch).values()];
  return documents.reduce((sum, document) => sum + sizeOf(document), 0);
}

/**
 * Reads only the documents that `paths` can reach, and returns the function that parses them. Parsed JSON takes many
 * times the room of its text, so a caller uses it up before its next `await`: then a batch holds one at a time.
 */
export async function readData(
  documents: Documents,
  run: Run,
  results: Results,
  paths: readonly string[],
): Promise<() => RunData> {
  const wanted = (root: string, key?: string): boolean => paths.some((path) => reaches(path, root, key));
  const [inputs, seeds, own] = await Promise.all([
    wanted('inputs') ? documents.read(run.inputs) : '{}',
    wanted('results') ? documents.read(run.seeds ?? '{}') : '{}',
    readAll(
      documents,
      [...results].filter(([operation]) => wanted('results', operation)),
    ),
  ]);
  const parse = (text: string): JsonObject => parseJson(text) as JsonObject;
  return () => ({
    inputs: parse(inputs),
    results: { ...parse(seeds), ...Object.fromEntries(own.map(([operation, text]) => [operation, parse(text)])) },
  });
}

function readAll(documents: Documents, results: readonly [string, Document][]): Promise<[string, string][]> {
  return Promise.all(results.map(async ([operation, document]) => [operation, await documents.read(document)]));
}

/** `results` as JSON text, without parsing any stage's result. A stage's own replaces what the hand-off seeded. */
export async function resultsText(documents: Documents, run: Run, results: Results, except?: string): Promise<string> {
  const seeds = run.seeds === undefined ? [] : membersOf(parseJson(await documents.read(run.seeds)) as JsonObject);
  const own = await readAll(documents, [...results]);
  const members = new Map([...seeds, ...own]);
  if (except !== undefined) members.delete(except);
  return objectText(members);
}
