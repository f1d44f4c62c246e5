import type { Command } from 'commander';
import { parseHandOff } from '../../contract/hand-off.ts';
import { LIMITS } from '../../contract/limits.ts';
import { printable } from '../../contract/text.ts';
import { explain, type StageExplanation, type WorkflowExplanation } from '../../operator/explain.ts';
import type { Verdict } from '../../workflow/definition.ts';
import { readInput } from '../input.ts';
import { type ConfigOptions, configFrom, withConfigOptions, withExamples } from '../options.ts';
import { paint, present, printableJson } from '../output.ts';

export function addExplain(program: Command): void {
  const command = program
    .command('explain')
    .description('show what a hand-off would do, and why; runs nothing')
    .argument('<file>', 'a hand-off as JSON, or - for standard input')
    .action(async (file: string, options: ConfigOptions) => {
      const { config } = configFrom(options, 'either');
      const workflows = await explain(config, parseHandOff(await readInput(file, LIMITS.handOffBytes)), Date.now());
      present(options, { workflows }, () => workflows.map(formatWorkflow).join('\n\n') || 'There is no workflow.');
    });
  withExamples(withConfigOptions(command), 'stagewire explain hand-off.json', 'stagewire explain hand-off.json --json');
}

function mark(holds: boolean): string {
  return holds ? paint('green', '✓') : paint('red', '✗');
}

function formatVerdicts(kind: string, verdicts: readonly Verdict[], indent: string): string[] {
  return verdicts.map(
    ({ holds, reason }, index) => `${indent}${mark(holds)} ${kind} ${index + 1}: ${printable(reason)}`,
  );
}

function formatWorkflow({ name, runId, triggered, reason, triggers, stages }: WorkflowExplanation): string {
  const outcome = triggered ? `opens run ${runId}` : 'opens no run';
  // The triggers say it all, unless they were skipped or overruled.
  const explained = triggers.length > 0 && triggers.some(({ holds }) => holds) === triggered;
  return [
    `${mark(triggered)} ${paint('bold', printable(name))} ${outcome}${explained ? '' : `: ${printable(reason)}`}`,
    ...formatVerdicts('trigger', triggers, '    '),
    ...(triggered ? stages.flatMap(formatStage) : []),
  ].join('\n');
}

function formatStage({ operation, fires, waitsFor, reason, needs, invocation }: StageExplanation): string[] {
  const waits = waitsFor.length > 0;
  const outcome = fires ? 'fires' : waits ? `waits for ${waitsFor.join(', ')}` : 'never fires';
  const remark = needs.length === 0 || reason.includes(', and then fails: ') ? `: ${printable(reason)}` : '';
  const json = invocation ? printableJson(JSON.stringify(invocation, null, 2)).split('\n') : [];
  return [
    `  ${waits ? paint('yellow', '…') : mark(fires)} ${paint('bold', operation)} ${outcome}${remark}`,
    ...formatVerdicts('need', needs, '      '),
    ...json.map((line) => paint('dim', `      ${line}`)),
  ];
}
