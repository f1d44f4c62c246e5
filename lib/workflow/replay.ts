import * as z from 'zod/mini';
import { hash, workflowIdOf } from '../contract/identities.ts';
import { omissible } from '../contract/validation.ts';
import type { Situation } from './routing.ts';
import type { RunHead } from './run.ts';

// A replay is a trial: it calls only the customers that it was told to, and its blocks stand beside the live ones.

export const DEFAULT_LABEL = 'replay';
/** In place of a label or of a list of operations: no replay, or no operation. */
export const NONE = 'none';
export const LABEL_FORM = `up to 64 bytes of text, other than "${NONE}"`;

export function isLabel(text: string): boolean {
  return text !== NONE && text === text.trim() && /^\P{Cc}+$/u.test(text) && Buffer.byteLength(text) <= 64;
}

/** The body of `POST /workflows/runs/{runId}/replay`. */
export const replaySchema = z.strictObject({
  workflowId: z.string(),
  label: omissible(z.string().check(z.refine(isLabel, `must be ${LABEL_FORM}`))),
  deliver: omissible(z.array(z.string())),
  dryRun: omissible(z.boolean()),
});

/** Names the launch, so that a replay opens one run for each recording however often it is repeated. */
export function replayLaunch(workflow: string, label: string, key: string): string {
  return `replay:${hash(/^[0-9a-f]{24}$/.test(workflow) ? workflow : workflowIdOf(workflow), label, key)}`;
}

/** Skips the forwarded stages that a replay was not told to deliver. */
export function withheld({ replay }: RunHead, targetOf: Situation['targetOf']): Situation['targetOf'] {
  return (operation) => {
    const target = targetOf(operation);
    const goes = !replay || replay.deliver.includes(operation) || ('mode' in target && target.mode === 'internal');
    return goes ? target : { skip: `this replay does not deliver ${operation}` };
  };
}
