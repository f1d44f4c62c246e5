import type { Command } from 'commander';
import { UsageError } from '../../contract/errors.ts';
import { parseHandOff } from '../../contract/hand-off.ts';
import { LIMITS } from '../../contract/limits.ts';
import { printable } from '../../contract/text.ts';
import { explain, type StageExplanation, type WorkflowExplanation } from '../../engine/explain.ts';
import { explainUpload } from '../../operator/explain-upload.ts';
import type { Verdict } from '../../workflow/definition.ts';
import { describeAmbiguity } from '../../workflow/uploads.ts';
import { readInput } from '../input.ts';
import { type ConfigOptions, configFrom, withConfigOptions, withExamples } from '../options.ts';
import { formatSeconds, paint, present, printableJson, table } from '../output.ts';

export function addExplain(program: Command): void {
  const command = program
    .command('explain')
    .description('show what a hand-off or an upload would do, and why; runs nothing')
    .argument('[file]', 'a hand-off as JSON, or - for standard input')
    .option('--upload <key>', 'in place of a file: the key of an object in the media bucket')
    .action((file: string | undefined, options: ConfigOptions & { upload?: string }) => {
      if (file !== undefined && options.upload === undefined) return showHandOff(file, options);
      if (file === undefined && options.upload) return showUpload(options.upload, options);
      throw new UsageError('usage', "give a hand-off's file or --upload with a key, and not both");
    });
  withExamples(
    withConfigOptions(command),
    'stagewire explain hand-off.json',
    'stagewire explain hand-off.json --json',
    'stagewire explain --upload acme/gate/1790258400_clip.mp4',
  );
}

async function showHandOff(file: string, options: ConfigOptions): Promise<void> {
  const { config } = configFrom(options, 'either');
  const workflows = await explain(config, parseHandOff(await readInput(file, LIMITS.handOffBytes)), Date.now());
  present(options, { workflows }, () => formatWorkflows(workflows));
}

async function showUpload(key: string, options: ConfigOptions): Promise<void> {
  const explanation = await explainUpload(configFrom(options, 'either').config, key, Date.now());
  const { patterns, ambiguities = [], handOff, ignored, workflows } = explanation;
  present(options, explanation, () => {
    const tried = formatVerdicts(
      'pattern',
      patterns.map(({ pattern, fits }) => ({ holds: fits, reason: pattern })),
      '',
    );
    if (!handOff) return [...tried, `It opens no run: ${printable(ignored ?? '')}.`].join('\n');
    const { tenant, device, recordingTimestamp = 0 } = handOff;
    const rows = [
      ['organisation', tenant.organisationId],
      ['project', tenant.projectId],
      ['device', device.deviceKey ?? 'none'],
      ...(device.siteIds ?? []).map((site) => ['site', site]),
      ['recorded', formatSeconds(recordingTimestamp)],
    ].map(([name, value = '']) => [`    ${name}`, printable(value)]);
    const doubts = ambiguities.map(
      (each) =>
        `${paint('yellow', '!')} The key has several readings: ${printable(describeAmbiguity(each))}. The first counts.`,
    );
    return [...tried, table([], rows), ...doubts, '', formatWorkflows(workflows)].join('\n');
  });
}

function formatWorkflows(workflows: readonly WorkflowExplanation[]): string {
  return workflows.map(formatWorkflow).join('\n\n') || 'There is no workflow.';
}

function mark(holds: boolean): string {
  return holds ? paint('green', '✓') : paint('red', '✗');
}

function formatVerdicts(kind: string, verdicts: readonly Verdict[], indent: string): string[] {
  return verdicts.map(
    ({ holds, reason }, index) => `${indent}${mark(holds)} ${kind} ${index + 1}: ${printable(reason)}`,
  );
}

export function formatWorkflow({ name, runId, triggered, reason, triggers, stages }: WorkflowExplanation): string {
  const outcome = triggered ? `opens run ${runId}` : 'opens no run';
  // The triggers say it all, unless they were skipped or overruled.
  const explained = triggers.length > 0 && triggers.some(({ holds }) => holds) === triggered;
  return [
    `${mark(triggered)} ${paint('bold', printable(name))} ${outcome}${explained ? '' : `: ${printable(reason)}`}`,
    ...formatVerdicts('trigger', triggers, '    '),
    ...(triggered ? stages.flatMap(formatStage) : []),
  ].join('\n');
}

function formatStage({
  operation,
  fires,
  waitsFor,
  reason,
  needs,
  gates = [],
  invocation,
}: StageExplanation): string[] {
  const waits = waitsFor.length > 0;
  const outcome = fires ? 'fires' : waits ? `waits for ${waitsFor.join(', ')}` : 'never fires';
  const remark = needs.length === 0 || reason.includes(', and then fails: ') ? `: ${printable(reason)}` : '';
  const json = invocation ? printableJson(JSON.stringify(invocation, null, 2)).split('\n') : [];
  return [
    `  ${waits ? paint('yellow', '…') : mark(fires)} ${paint('bold', operation)} ${outcome}${remark}`,
    ...formatVerdicts('need', needs, '      '),
    ...(fires || waits ? gates : []).map((gate) => `      ${paint('yellow', '…')} ${printable(gate)}`),
    ...json.map((line) => paint('dim', `      ${line}`)),
  ];
}
