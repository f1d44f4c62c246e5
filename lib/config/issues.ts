import type * as z from 'zod';
import { describeIssue } from '../contract/validation.ts';
import { type Path, type Report, suggest } from '../input/findings.ts';
import { Numeral } from '../input/tree.ts';

/** Marks the issue of a key that takes a plain value or a map. */
export const SHORT_OR_LONG = 'must be a plain value or a map';

/** Parses what someone wrote, or reports each of its mistakes. */
export function parseReporting<T>(schema: z.ZodType<T>, value: unknown, report: Report): T | undefined {
  const parsed = schema.safeParse(value, { error: describeConfigIssue });
  for (const issue of parsed.error?.issues ?? []) reportIssue(issue, report);
  return parsed.data;
}

function describeConfigIssue(issue: z.core.$ZodRawIssue): string {
  return describeIssue(
    issue.input instanceof Numeral ? ({ ...issue, input: issue.input.value } as typeof issue) : issue,
  );
}

function reportIssue(issue: z.core.$ZodIssue, report: Report): void {
  const path = issue.path as Path;
  if (issue.code === 'unrecognized_keys') {
    const known = issue.message.split(' ');
    for (const key of issue.keys) report.error([...path, key], `is not a known key; ${suggest(key, known)}`);
  } else if (issue.code === 'invalid_union' && issue.message === SHORT_OR_LONG) {
    // The mistakes of the form that was meant, which is the last if the value is a map.
    const [short = [], long = []] = issue.errors;
    const isMap = !long.some((each) => each.code === 'invalid_type' && each.path.length === 0);
    for (const each of isMap ? long : short) reportIssue({ ...each, path: [...issue.path, ...each.path] }, report);
  } else {
    report.error(path, (issue.code === 'invalid_key' && issue.issues[0]?.message) || issue.message);
  }
}
