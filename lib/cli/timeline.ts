import { printable } from '../contract/text.ts';
import type { RunView } from '../runs/view.ts';
import { formatElapsed, holdUpOf } from '../runs/words.ts';
import { paint, paintState, table } from './output.ts';

const BAR_WIDTH = 24;

/** A run as a heading, and one bar for each stage with its attempts beneath. */
export function formatTimeline(run: RunView, now = Date.now()): string {
  const start = Date.parse(run.startedAt);
  const span = Math.max(1, (run.endedAt ? Date.parse(run.endedAt) : now) - start);
  const column = (time: number): number =>
    Math.min(BAR_WIDTH - 1, Math.max(0, Math.floor(((time - start) / span) * BAR_WIDTH)));
  const bar = (state: string, from: number, to: number, mark: string): string => {
    const filled = column(to) - column(from) + 1;
    return (
      ' '.repeat(column(from)) + paintState(state, mark.repeat(filled)) + ' '.repeat(BAR_WIDTH - column(from) - filled)
    );
  };

  const rows = run.stages.flatMap((stage) => {
    const from = stage.dispatchedAt === undefined ? undefined : Date.parse(stage.dispatchedAt);
    const to = stage.endedAt === undefined ? now : Date.parse(stage.endedAt);
    const timing =
      from === undefined ? [' '.repeat(BAR_WIDTH), ''] : [bar(stage.state, from, to, '█'), formatElapsed(to - from)];
    return [
      [
        printable(stage.operation),
        paintState(stage.state),
        ...timing,
        printable(holdUpOf(stage, now) ?? stage.reason ?? ''),
      ],
      ...stage.attempts.map(({ at, durationMs, outcome, status, error }, index) => [
        paint('dim', `  attempt ${index + 1}`),
        paintState(outcome),
        bar(outcome, Date.parse(at), Date.parse(at) + durationMs, '─'),
        formatElapsed(durationMs),
        printable(error ?? (status === undefined ? '' : `HTTP ${status}`)),
      ]),
    ];
  });
  return [
    `${paint('bold', `run ${run.runId}`)}  ${printable(run.workflow.name)}${run.workflow.version ? ` v${run.workflow.version}` : ''}  ${paintState(run.state)}  ${formatElapsed(span)}`,
    paint('dim', printable(`${run.key}  started ${run.startedAt}  trace ${run.traceId}`)),
    '',
    table([], rows),
  ].join('\n');
}
