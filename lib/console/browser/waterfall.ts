import type { RunView } from '../../runs/view.ts';
import { formatElapsed } from '../../runs/words.ts';
import { type Child, h, placed } from './dom.ts';

/** A bar for each stage that fired, with its attempts beneath, and a dotted line for the pause after an attempt. */
export function waterfallOf(run: RunView, now: number): HTMLElement {
  const fired = run.stages.filter(({ dispatchedAt }) => dispatchedAt);
  if (fired.length === 0) return h('p', { class: 'muted' }, 'No stage has fired.');

  const start = Date.parse(run.startedAt);
  const end = run.endedAt ? Date.parse(run.endedAt) : now;
  const span = Math.max(1, end - start);
  const percent = (time: number): number => Math.min(100, Math.max(0, ((time - start) / span) * 100));
  const bar = (from: number, to: number, kind = 'bar'): HTMLElement =>
    placed(h('span', { class: kind }), {
      left: `min(${percent(from)}%, 100% - 5px)`,
      width: `${percent(to) - percent(from)}%`,
    });
  const row = (kind: string, state: string, label: string, from: number, to: number, extra?: Child): HTMLElement =>
    h(
      'li',
      { class: kind, 'data-state': state },
      h('span', {}, label),
      h('span', { class: 'track' }, extra, bar(from, to)),
      h('span', {}, formatElapsed(to - from)),
    );

  const rows = fired.map(({ operation, state, dispatchedAt = '', endedAt, attempts }) => {
    const to = endedAt ? Date.parse(endedAt) : end;
    return [
      row('span', state, operation, Date.parse(dispatchedAt), to),
      attempts.map(({ at, durationMs, outcome, retryAt }, index) => {
        const done = Date.parse(at) + durationMs;
        const pause = retryAt && bar(done, Math.min(to, Date.parse(attempts[index + 1]?.at ?? retryAt)), 'bar pause');
        return row('attempt', outcome, `attempt ${index + 1}`, Date.parse(at), done, pause);
      }),
    ];
  });
  const ticks = ['0', formatElapsed(span / 2), formatElapsed(span)].map((tick) => h('span', {}, tick));
  const axis = h('li', { 'aria-hidden': 'true' }, h('span'), h('span', { class: 'axis' }, ticks), h('span'));
  return h('ol', { class: 'waterfall' }, rows, axis);
}
