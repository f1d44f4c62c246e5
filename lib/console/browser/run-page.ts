import type { RunView, StageView } from '../../runs/view.ts';
import { formatElapsed, holdUpOf } from '../../runs/words.ts';
import type { MediaView } from '../../schemas/responses.ts';
import { api } from './api.ts';
import { byId, type Child, h, redraw } from './dom.ts';
import { graphOf } from './graph.ts';
import type { Page } from './page.ts';
import { badge, card, code, facts, formatTime, jsonView, STATES } from './parts.ts';
import { recordingCard } from './recording.ts';
import { listAddress } from './run-list.ts';
import { stageDetails } from './stage.ts';
import { waterfallOf } from './waterfall.ts';

const REFRESH_MS = 2000;

interface Actions {
  retry(operation: string): void;
  cancel(): void;
  fetchResult(operation: string): void;
}

/** Shows a run, and follows it for as long as it is running. */
export async function showRun({ root, signal, attempt, clearAlert, announce }: Page, runId: string): Promise<void> {
  const path = `workflows/runs/${runId}`;
  const stagePath = (operation: string): string => `${path}/stages/${encodeURIComponent(operation)}`;
  const fetched = new Map<string, unknown>();
  let shown: { run: RunView; media: MediaView } | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let latest = 0;

  async function refresh(): Promise<void> {
    const request = ++latest;
    const run = await api<RunView>(path, { signal });
    const states = ({ state, stages }: RunView): string => [state, ...stages.map((stage) => stage.state)].join();
    // Blocks come only with a stage's result, and a recording's can be large.
    const media =
      shown && states(shown.run) === states(run)
        ? shown.media
        : await api<MediaView>(`media?key=${encodeURIComponent(run.key)}`, { signal });
    if (request !== latest) return;
    if (shown && shown.run.state !== run.state) announce(`The run is now: ${STATES[run.state][1]}`);
    shown = { run, media };
    document.title = `${run.workflow.name} · Stagewire`;
    redraw(root, pageOf({ ...run, results: { ...run.results, ...Object.fromEntries(fetched) } }, media, actions));
  }

  function follow(wasDown = false): void {
    clearTimeout(timer);
    if (signal.aborted || shown?.run.state !== 'running') return;
    timer = setTimeout(async () => {
      // A redraw would drop the text that the user is selecting.
      if (document.hidden || getSelection()?.isCollapsed === false) return follow(wasDown);
      const isUp = await attempt(refresh);
      if (isUp && wasDown) clearAlert();
      follow(!isUp);
    }, REFRESH_MS);
  }

  async function act(work: () => Promise<unknown>): Promise<void> {
    clearAlert();
    await attempt(async () => void (await work().finally(refresh)));
    follow();
  }

  const actions: Actions = {
    retry: (operation) => act(() => api(`${stagePath(operation)}/retry`, { method: 'POST' })),
    cancel: async () => (await confirmed()) && act(() => api(`${path}/cancel`, { method: 'POST' })),
    fetchResult: (operation) =>
      act(async () => fetched.set(operation, await api(`${stagePath(operation)}/result`, { signal }))),
  };

  root.replaceChildren(h('p', { class: 'empty' }, 'Loading…'));
  if (!(await attempt(refresh)) && !signal.aborted) {
    root.replaceChildren(
      h('div', { class: 'stack' }, backLink(), h('h1', { tabindex: -1 }, 'This run cannot be shown')),
    );
  }
  follow();
}

function confirmed(): Promise<boolean> {
  const dialog = byId('confirm') as HTMLDialogElement;
  dialog.returnValue = '';
  dialog.onclick = ({ target }) => target instanceof HTMLButtonElement && dialog.close(target.value);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener('close', () => resolve(dialog.returnValue === 'yes'), { once: true }),
  );
}

function backLink(): HTMLElement {
  return h('a', { id: 'back', class: 'back', href: listAddress }, '← All runs');
}

function pageOf(run: RunView, media: MediaView, actions: Actions): HTMLElement {
  const now = Date.now();
  const took = formatElapsed((run.endedAt ? Date.parse(run.endedAt) : now) - Date.parse(run.startedAt));
  const cancel =
    run.state === 'running' &&
    h('button', { id: 'cancel', class: 'danger end', onclick: actions.cancel }, 'Cancel run');
  const about = facts({
    Run: code(run.runId),
    Trace: code(run.traceId),
    Origin: [run.origin, run.sourceRef && `, ${run.sourceRef}`],
    Started: formatTime(run.startedAt),
    Ended: run.endedAt && formatTime(run.endedAt),
  });
  return h(
    'div',
    { class: 'stack' },
    h(
      'div',
      { class: 'stack heading' },
      backLink(),
      h(
        'div',
        { class: 'actions' },
        h('h1', { id: 'title', tabindex: -1 }, run.workflow.name),
        badge(run.state),
        h('span', { class: 'muted' }, took),
        cancel,
      ),
    ),
    run.stages.map((stage) => findingOn(run, stage, now, actions)),
    h(
      'div',
      { class: 'columns' },
      h(
        'div',
        { class: 'stack' },
        card('Graph', graphOf(run.stages)),
        card('Timeline', waterfallOf(run, now)),
        card(
          'Stages',
          run.stages.map((stage) => stageDetails(run, stage, actions.fetchResult)),
        ),
      ),
      h(
        'div',
        { class: 'stack' },
        recordingCard(run, media),
        card('Details', h('div', { class: 'stack' }, about, jsonView('inputs', 'Inputs', run.inputs))),
      ),
    ),
  );
}

/** What an operator came for: a stage that has failed, or that holds the run up. */
function findingOn(run: RunView, stage: StageView, now: number, { retry }: Actions): Child {
  const { operation, state, reason, round } = stage;
  const holdUp = holdUpOf(stage, now);
  if (!holdUp && state !== 'failed' && state !== 'timedOut') return undefined;
  const last = stage.attempts.findLast((attempt) => attempt.round === round);
  const undelivered = holdUp && last?.outcome === 'retrying';
  const [verdict, cause] = undelivered
    ? ['is not delivered yet', `${last.error}; ${holdUp}`]
    : [holdUp ? 'is open' : STATES[state][1].toLowerCase(), holdUp ?? reason];
  return h(
    'div',
    { class: 'finding actions', 'data-state': undelivered ? 'retrying' : state },
    h('p', {}, h('strong', {}, `${operation} ${verdict}: `), cause),
    !holdUp &&
      run.state !== 'cancelled' &&
      h('button', { id: `retry-${operation}`, class: 'end', onclick: () => retry(operation) }, `Retry ${operation}`),
  );
}
