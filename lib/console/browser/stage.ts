import type { AttemptView, RunView, StageView } from '../../runs/view.ts';
import { formatElapsed } from '../../runs/words.ts';
import { stringifyNative } from '../../sdk/native-json.ts';
import type { Need } from '../../workflow/definition.ts';
import type { Mode } from '../../workflow/run.ts';
import { type Child, h } from './dom.ts';
import { badge, code, facts, jsonView, stateLabel } from './parts.ts';

const MODES: Record<Mode, string> = {
  internal: 'internal stage',
  callback: "customer's worker, by callback",
  delivered: "customer's worker, on delivery",
  unbound: 'no binding',
};

const REASON_LABELS: Record<StageView['state'], string> = {
  waiting: 'Waits because',
  dispatched: 'Fired because',
  resolved: 'Fired because',
  skipped: 'Skipped because',
  failed: 'Failed because',
  timedOut: 'Ended because',
  cancelled: 'Ended because',
};

export function stageDetails(run: RunView, stage: StageView, fetchResult: (operation: string) => void): HTMLElement {
  const { operation, state, reason, needs, needsMode, mode, round = 1, attempts } = stage;
  const hasResult = state === 'resolved' && Object.hasOwn(run.results, operation);
  const omitted = !hasResult && run.omittedResults?.includes(operation);
  return h(
    'div',
    { id: `stage-${operation}`, class: 'stage stack', tabindex: -1 },
    h(
      'div',
      { class: 'actions' },
      h('h3', {}, operation),
      badge(state),
      h('span', { class: 'muted' }, mode && MODES[mode], round > 1 && `, round ${round}`),
    ),
    facts({
      [REASON_LABELS[state]]: reason,
      [needs.length > 1 ? `Needs ${needsMode} of` : 'Needs']: needs.length > 0 && h('ul', {}, needs.map(needOf)),
      Attempts: attempts.length > 0 && h('ol', { class: 'attempts' }, attempts.map(attemptOf)),
      Execution: mode && code(stage.executionId),
    }),
    hasResult && jsonView(`result-${operation}`, 'Result', run.results[operation]),
    omitted &&
      h(
        'button',
        { id: `fetch-${operation}`, onclick: () => fetchResult(operation) },
        'Load the result, which is large',
      ),
  );
}

function needOf({ operation, outcome, condition }: Need): HTMLElement {
  const operand = condition?.value === undefined ? '' : ` ${stringifyNative(condition.value)}`;
  const test = condition && code(`${condition.path} ${condition.op}${operand}`);
  return h('li', {}, operation && `${outcome ? 'the failure of ' : ''}${operation}${test ? ', with ' : ''}`, test);
}

function attemptOf({ at, outcome, status, error, durationMs }: AttemptView): Child {
  const answer = error ?? (status === undefined ? undefined : `HTTP ${status}`);
  return h(
    'li',
    { 'data-state': outcome },
    h('b', {}, stateLabel(outcome)),
    answer && `: ${answer}`,
    h('span', { class: 'muted' }, ` · ${new Date(at).toLocaleTimeString()} · ${formatElapsed(durationMs)}`),
  );
}
