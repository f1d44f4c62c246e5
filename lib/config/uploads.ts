import * as z from 'zod';
import { LIMITS } from '../contract/limits.ts';
import { quote } from '../contract/text.ts';
import { type Path, type Report, suggest } from '../input/findings.ts';
import { section, textLike, timeZone } from '../input/scalars.ts';
import { type Part, TIME_FIELD } from '../workflow/key-pattern.ts';
import { isTenantId, type UploadRule } from '../workflow/uploads.ts';
import type { UploadSettings } from './config.ts';

const id = textLike(z.string().min(1).max(LIMITS.idBytes).refine(isTenantId, "must be one tenant's id"));

export const uploadsSchema = z
  .array(
    section({
      pattern: textLike(z.string().min(1).max(LIMITS.patternLength)).describe(
        'The keys that become hand-offs, such as "{organisationId}/{deviceKey}/{timestamp}_*.mp4"',
      ),
      organisationId: id.optional().describe('For a pattern without {organisationId}'),
      projectId: id.optional().describe("For a pattern without {projectId}. Default: the organisation's id"),
      timezone: timeZone.optional().describe("The zone of the pattern's {time:…} parts (UTC)"),
    }),
  )
  .max(LIMITS.uploadPatterns);

export const uploadsViaSchema = z
  .array(
    textLike(
      z
        .string()
        .regex(
          /^arn:[\w-]+:(sns:[\w-]+:\d{12}:[\w-]+|events:[\w-]+:\d{12}:rule\/[\w./-]+)$/,
          'must be the ARN of a standard SNS topic or of an EventBridge rule',
        ),
    ),
  )
  .max(10);

const NAMES = ['organisationId', 'projectId', 'deviceKey', 'siteId'];
const PARTS = new Map<string, Part>([
  ...NAMES.map((name): [string, Part] => [`{${name}}`, { kind: 'name', name }]),
  ['{timestamp}', { kind: 'timestamp' }],
  ['{digits}', { kind: 'digits' }],
  ['*', { kind: 'step' }],
  ['**', { kind: 'any' }],
  ['**/', { kind: 'steps' }],
]);
const PLACEHOLDERS = [...PARTS.keys().filter((text) => text.startsWith('{')), '{time:YYYYMMDDHHmmss}'];
const PART = /\{[^{}]*\}|[{}]|(?<=^|\/)\*\*\/|\*+|[^{}*]+/g;
const TIME_FIELDS = ['YYYY', 'MM', 'DD', 'HH', 'mm', 'ss'];

export function compileUploads(
  { uploads = [], uploadsVia = [] }: { uploads?: z.infer<typeof uploadsSchema>; uploadsVia?: string[] },
  report: Report,
): UploadSettings | undefined {
  const rules = uploads.map((rule, index) => compileRule(rule, ['media', 'uploads', index], report));
  if (rules.length > 0) return { queue: 'stagewire-uploads', rules, via: uploadsVia };
  if (uploadsVia.length > 0) report.error(['media', 'uploadsVia'], 'has no queue to send to; add media.uploads');
  return undefined;
}

function compileRule(rule: Omit<UploadRule, 'parts'>, path: Path, report: Report): UploadRule {
  const texts: string[] = rule.pattern.match(PART) ?? [];
  const parts = texts.map(partOf);
  const fault = texts.map((text, index) => faultOf(text, texts.slice(0, index))).find(Boolean) ?? timeFault(parts);
  if (fault) report.error([...path, 'pattern'], fault);
  else if (!texts.includes('{organisationId}') && rule.organisationId === undefined) {
    report.error([...path, 'pattern'], 'leaves the organisation unknown; add {organisationId}, or set organisationId');
  }
  for (const key of ['organisationId', 'projectId'] as const) {
    if (rule[key] === undefined || !texts.includes(`{${key}}`)) continue;
    report.error([...path, key], `is also in the pattern, as {${key}}; keep one`);
  }
  if (rule.timezone && !parts.some(({ kind }) => kind === 'time')) {
    report.error([...path, 'timezone'], 'is for {time:…}, which the pattern does not have; remove it');
  }
  return { ...rule, timezone: rule.timezone || undefined, parts };
}

function partOf(text: string): Part {
  const [, format] = /^\{time:(.+)\}$/s.exec(text) ?? [];
  return format ? { kind: 'time', format } : (PARTS.get(text) ?? { kind: 'literal', text });
}

function faultOf(text: string, earlier: readonly string[]): string | undefined {
  const last = earlier.at(-1);
  const { kind } = partOf(text);
  if (last === undefined && text.startsWith('/')) return 'starts with "/", which a key does not; remove it';
  if (text === '{' || text === '}') return `has a "${text}" without its partner`;
  if (kind === 'literal' && text.startsWith('*')) return `has ${quote(text)}; use * within a step, or ** across steps`;
  if (kind === 'literal' && text.startsWith('{')) return `has ${quote(text)}; ${suggest(text, PLACEHOLDERS)}`;
  if ((kind === 'name' || kind === 'timestamp') && earlier.includes(text))
    return `has ${text} twice; write * for one of them`;
  const pair = [partOf(last ?? '').kind, kind];
  const runTogether = [
    ['name', 'step', 'any'],
    ['digits', 'timestamp'],
  ].some((kinds) => pair.every((each) => kinds.includes(each)));
  if (!runTogether) return undefined;
  return `has ${last} right before ${text}, so nothing says where one ends; put text between them`;
}

function timeFault(parts: readonly Part[]): string | undefined {
  const formats = parts.flatMap((part) => (part.kind === 'time' ? part.format : [])).join(' ');
  if (!formats) return undefined;
  if (parts.some(({ kind }) => kind === 'timestamp')) return 'has both {timestamp} and {time:…}; keep one';
  // T and Z are the letters of ISO 8601.
  const [unknown] = /[A-SU-Ya-z%*]+/.exec(formats.replace(TIME_FIELD, ' ')) ?? [];
  if (unknown) return `has ${quote(unknown)} in {time:…}; use ${TIME_FIELDS.join(' ')}, where mm is the minute`;
  const used = TIME_FIELDS.map((field) => formats.includes(field));
  const missing = TIME_FIELDS.find((_, index) => !used[index] && index <= Math.max(2, used.lastIndexOf(true)));
  return missing && `has no ${missing} in {time:…}; it needs a whole date, and then HH, mm and ss in that order`;
}
