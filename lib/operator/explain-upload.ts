import type { RuntimeConfig } from '../config/config.ts';
import { InputError } from '../contract/errors.ts';
import type { HandOff } from '../contract/hand-off.ts';
import { explain, type WorkflowExplanation } from '../engine/explain.ts';
import { type Ambiguity, handOffOf, isRecording, readKey } from '../workflow/uploads.ts';

export interface UploadExplanation {
  /** Those that were tried, up to the first that fits. */
  readonly patterns: readonly { readonly pattern: string; readonly fits: boolean }[];
  readonly handOff?: HandOff;
  /** The placeholders that the key can fill in more than one way. */
  readonly ambiguities?: readonly Ambiguity[];
  /** Why there is no hand-off. */
  readonly ignored?: string;
  readonly workflows: readonly WorkflowExplanation[];
}

/** Stand-ins for what only a real object has. */
const SAMPLE = { size: 1_000_000, eTag: '0'.repeat(32) };

/** What an object with this key would do if it were uploaded now, by the functions that the engine uses. */
export async function explainUpload(config: RuntimeConfig, key: string, now: number): Promise<UploadExplanation> {
  const rules = config.uploads?.rules;
  const upload = { ...SAMPLE, key, time: now };
  if (!rules) return { patterns: [], ignored: 'the configuration has no media.uploads', workflows: [] };
  if (!isRecording(upload)) return { patterns: [], ignored: 'a key that ends in "/" is a folder', workflows: [] };

  const found = readKey(rules, upload);
  const tried = found ? rules.slice(0, rules.indexOf(found.rule) + 1) : rules;
  const patterns = tried.map((rule) => ({ pattern: rule.pattern, fits: rule === found?.rule }));
  if (!found) return { patterns, ignored: 'the key fits no pattern', workflows: [] };
  const { ambiguities } = found;
  try {
    const handOff = handOffOf(found, upload);
    return { patterns, ambiguities, handOff, workflows: await explain(config, handOff, now) };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { patterns, ambiguities, ignored: `it is a dead letter, since ${error.message}`, workflows: [] };
  }
}
