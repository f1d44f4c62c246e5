import { type JsonObject, membersOf, objectText, parseJson } from '../contract/json.ts';
import type { RunData } from '../workflow/facts.ts';
import type { EndedStage } from '../workflow/run.ts';
import { type Document, type OpenStage, type Run, resultsOf, sizeOf, stageOf } from '../workflow/run.ts';
import type { DocumentReader } from './documents.ts';

type Results = ReadonlyMap<string, Document>;

/** The size of all that a dispatched stage may see. */
export function dataBytes(run: Run, { dispatch }: OpenStage | EndedStage): number {
  const documents = [run.inputs, run.givenResults ?? '', ...resultsOf(run, dispatch).values()];
  return documents.reduce((sum, document) => sum + sizeOf(document), 0);
}

/** A document that a path reads, and where its value stands among the run's facts. */
export interface Source {
  readonly document: Document;
  /** No other document will ever stand in its place. */
  readonly final: boolean;
  place(value: JsonObject): RunData;
}

export const NO_DATA: RunData = { inputs: {}, results: {} };

/** The one document that a path leads into. A path to the run's head has none, and so has `results` as a whole. */
export function sourceOf(run: Run, results: Results, path: string): Source | undefined {
  const [root, name] = path.split('.');
  if (root === 'inputs') return { document: run.inputs, final: true, place: (inputs) => ({ ...NO_DATA, inputs }) };
  if (root !== 'results' || name === undefined) return undefined;
  const own = results.get(name);
  if (own !== undefined)
    return { document: own, final: true, place: (value) => ({ ...NO_DATA, results: { [name]: value } }) };
  // A stage's own result will replace what the hand-off brought under its name.
  const final = stageOf(run, name) === undefined;
  return { document: run.givenResults ?? '{}', final, place: (given) => ({ ...NO_DATA, results: given }) };
}

/**
 * Lends `use` the data that each reader's path leads into. Parsed JSON takes many times the room of its text, so each
 * document is read and parsed once, and is let go before the next.
 */
export async function readEach<Reader extends { readonly source?: Source }>(
  documents: DocumentReader,
  readers: readonly Reader[],
  use: (reader: Reader, data: RunData) => void,
): Promise<void> {
  for (const [document, group] of Map.groupBy(readers, ({ source }) => source?.document ?? '{}')) {
    const value = parseJson(await documents.read(document)) as JsonObject;
    for (const reader of group) use(reader, reader.source?.place(value) ?? NO_DATA);
  }
}

function readAll(documents: DocumentReader, results: readonly [string, Document][]): Promise<[string, string][]> {
  return Promise.all(results.map(async ([operation, document]) => [operation, await documents.read(document)]));
}

/** `results` as JSON text, without parsing any stage's result. A stage's own replaces what the hand-off brought. */
export async function resultsText(
  documents: DocumentReader,
  run: Run,
  results: Results,
  except?: string,
): Promise<string> {
  const givenResults =
    run.givenResults === undefined ? [] : membersOf(parseJson(await documents.read(run.givenResults)) as JsonObject);
  const own = await readAll(documents, [...results]);
  const members = new Map([...givenResults, ...own]);
  if (except !== undefined) members.delete(except);
  return objectText(members);
}
