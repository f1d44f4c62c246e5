import { type ComponentChildren, Fragment, type VNode } from 'preact';
import type { RunView } from '../../../runs/view.ts';
import { formatElapsed } from '../../../runs/words.ts';
import { shownState } from './outlook.ts';

/** A bar for each stage that fired, with its attempts beneath, and a dotted line for the pause after an attempt. */
export function Waterfall({ run, now }: { run: RunView; now: number }): VNode {
  const fired = run.stages.filter(({ dispatchedAt }) => dispatchedAt);
  if (fired.length === 0) return <p class="muted">No stage has fired.</p>;

  const start = Date.parse(run.startedAt);
  const end = run.endedAt ? Date.parse(run.endedAt) : now;
  const span = Math.max(1, end - start);
  const percent = (time: number): number => Math.min(100, Math.max(0, ((time - start) / span) * 100));
  const bar = (from: number, to: number, kind = 'bar'): VNode => (
    <span
      class={kind}
      style={{ left: `min(${percent(from)}%, 100% - 5px)`, width: `${percent(to) - percent(from)}%` }}
    />
  );
  const row = (
    kind: string,
    state: string,
    label: string,
    from: number,
    to: number,
    extra?: ComponentChildren,
  ): VNode => (
    <li class={kind} data-state={state}>
      <span>{label}</span>
      <span class="track">
        {extra}
        {bar(from, to)}
      </span>
      <span>{formatElapsed(to - from)}</span>
    </li>
  );

  return (
    <ol class="waterfall">
      {fired.map((stage) => {
        const { operation, dispatchedAt = '', endedAt, attempts } = stage;
        const to = endedAt ? Date.parse(endedAt) : end;
        return (
          <Fragment key={operation}>
            {row('span', shownState(stage), operation, Date.parse(dispatchedAt), to)}
            {attempts.map(({ at, durationMs, outcome, retryAt }, index) => {
              const done = Date.parse(at) + durationMs;
              const pause =
                retryAt && bar(done, Math.min(to, Date.parse(attempts[index + 1]?.at ?? retryAt)), 'bar pause');
              return row('attempt', outcome, `attempt ${index + 1}`, Date.parse(at), done, pause);
            })}
          </Fragment>
        );
      })}
      <li aria-hidden="true">
        <span />
        <span class="axis">
          <span>0</span>
          <span>{formatElapsed(span / 2)}</span>
          <span>{formatElapsed(span)}</span>
        </span>
        <span />
      </li>
    </ol>
  );
}
