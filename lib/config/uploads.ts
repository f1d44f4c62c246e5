import * as z from 'zod';
import { LIMITS } from '../contract/limits.ts';
import { quote } from '../contract/text.ts';
import { type Path, type Report, suggest } from '../input/findings.ts';
import { section, textLike } from '../input/scalars.ts';
import type { UploadRule } from '../workflow/uploads.ts';
import type { UploadSettings } from './config.ts';

const id = textLike(z.string().min(1).max(LIMITS.idBytes));

export const uploadsSchema = z
  .array(
    section({
      pattern: textLike(z.string().min(1).max(LIMITS.patternLength)).describe(
        'The keys that become hand-offs, such as "{organisationId}/{deviceKey}/{timestamp}_*.mp4"',
      ),
      organisationId: id.optional().describe('For a pattern without {organisationId}'),
      projectId: id.optional().describe("For a pattern without {projectId}. Default: the organisation's id"),
    }),
  )
  .max(LIMITS.uploadPatterns);

/** Each takes as little as it can, so that a timestamp beside it keeps all its digits. */
const STEP = '[^/]+?';
const PLACEHOLDERS = new Map([
  ['{organisationId}', STEP],
  ['{projectId}', STEP],
  ['{deviceKey}', STEP],
  ['{timestamp}', String.raw`\d{9,13}`],
]);
const WILDCARDS = new Map([
  ['*', '[^/]*?'],
  ['**', '.*?'],
  // As whole steps, it may also stand for none.
  ['**/', '(?:.*?/)??'],
]);
const PART = /\{[^{}]*\}|[{}]|(?<=^|\/)\*\*\/|\*+|[^{}*]+/g;

export function compileUploads(written: z.infer<typeof uploadsSchema>, report: Report): UploadSettings | undefined {
  const rules = written.map((rule, index) => compileRule(rule, ['media', 'uploads', index], report));
  return rules.length === 0 ? undefined : { queue: 'stagewire-uploads', rules };
}

function compileRule(rule: Omit<UploadRule, 'expression'>, path: Path, report: Report): UploadRule {
  const parts: string[] = rule.pattern.match(PART) ?? [];
  const fault = parts.map((part, index) => faultOf(part, parts.slice(0, index))).find(Boolean);
  if (fault) report.error([...path, 'pattern'], fault);
  else if (!parts.includes('{organisationId}') && rule.organisationId === undefined) {
    report.error([...path, 'pattern'], 'leaves the organisation unknown; add {organisationId}, or set organisationId');
  }
  for (const key of ['organisationId', 'projectId'] as const) {
    if (rule[key] === undefined || !parts.includes(`{${key}}`)) continue;
    report.error([...path, key], `is also in the pattern, as {${key}}; keep one`);
  }
  return { ...rule, expression: `(?s)${parts.map(expressionOf).join('')}` };
}

function faultOf(part: string, earlier: readonly string[]): string | undefined {
  const last = earlier.at(-1);
  if (last === undefined && part.startsWith('/')) return 'starts with "/", which a key does not; remove it';
  if (part === '{' || part === '}') return `has a "${part}" without its partner`;
  if (part.startsWith('*') && !WILDCARDS.has(part))
    return `has ${quote(part)}; use * within a step, or ** across steps`;
  if (part.startsWith('{')) {
    if (!PLACEHOLDERS.has(part)) return `has ${quote(part)}; ${suggest(part, [...PLACEHOLDERS.keys()])}`;
    if (earlier.includes(part)) return `has ${part} twice; write * for one of them`;
  }
  const isOpenEnded = (text: string): boolean => PLACEHOLDERS.get(text) === STEP || text === '*' || text === '**';
  if (last === undefined || !isOpenEnded(last) || !isOpenEnded(part)) return undefined;
  return `has ${last} right before ${part}, so nothing says where one ends; put text between them`;
}

function expressionOf(part: string): string {
  const placeholder = PLACEHOLDERS.get(part);
  if (placeholder) return `(?P<${part.slice(1, -1)}>${placeholder})`;
  return WILDCARDS.get(part) ?? part.replace(/[\\^$.|?+()[\]]/g, '\\$&');
}
