// One function in a process of its own, as in Lambda: prints its start-up time, and its peak memory after the events.
import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { peakMb } from '../support/peak-memory.mjs';

const [bundle, eventFile] = process.argv.slice(2);
const started = performance.now();
const { handler } = await import(pathToFileURL(bundle).href);
const startMs = performance.now() - started;
const context = { getRemainingTimeInMillis: () => 120_000 };
const result = eventFile && (await handler(JSON.parse(readFileSync(eventFile, 'utf8')), context));
console.log(
  JSON.stringify({ startMs, peakMb: peakMb(), status: result?.statusCode, failures: result?.batchItemFailures }),
);
