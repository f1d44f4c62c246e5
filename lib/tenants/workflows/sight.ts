import { isOwnStage } from '../../config/bindings.ts';
import { openPartOf } from '../../config/catalog.ts';
import type { RuntimeConfig } from '../../config/config.ts';
import { type JsonObject, member, parseJson } from '../../contract/json.ts';
import { NO_DATA } from '../../runs/data.ts';
import type { DocumentReader } from '../../runs/documents.ts';
import type { Document, Run, Stage } from '../../workflow/run.ts';
import type { TokenRecord } from '../token-store.ts';

/** A run as a token may see it. A tenant's own workflow shows it only the open paths, and its own stages' results. */
export async function runAsSeenBy(
  token: TokenRecord,
  run: Run,
  { config, documents }: { config: RuntimeConfig; documents: DocumentReader },
): Promise<Run> {
  if (token.operator || !run.workflow.owner) return run;
  const read = async (document: Document = '{}'): Promise<JsonObject> =>
    parseJson(await documents.read(document)) as JsonObject;
  const given = openPartOf(config, { inputs: await read(run.inputs), results: await read(run.givenResults) });
  const stages: Stage[] = [];
  for (const stage of run.stages) {
    const { operation } = stage;
    if (stage.state !== 'resolved' || isOwnStage(config, operation)) {
      stages.push(stage);
      continue;
    }
    const { results } = openPartOf(config, { ...NO_DATA, results: { [operation]: await read(stage.result) } });
    stages.push({ ...stage, result: JSON.stringify(member(results, operation) ?? {}) });
  }
  return { ...run, inputs: JSON.stringify(given.inputs), givenResults: JSON.stringify(given.results), stages };
}
