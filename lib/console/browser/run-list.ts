import type { SummaryView } from '../../runs/view.ts';
import { formatElapsed } from '../../runs/words.ts';
import type { RunPageView } from '../../schemas/responses.ts';
import { RUN_STATES } from '../../workflow/run.ts';
import { api } from './api.ts';
import { h, redraw } from './dom.ts';
import type { Page } from './page.ts';
import { badge, code, formatTime, STATES } from './parts.ts';

const AGES = { '1h': 'Last hour', '24h': 'Last day', '7d': 'Last week' };
const COLUMNS = ['Run', 'State', 'Recording', 'Started', 'Took'];

/** Where "All runs" leads back to, with the filters that were set. */
export let listAddress = '#/';

export async function showRunList({ root, signal, attempt, announce }: Page, filter: URLSearchParams): Promise<void> {
  const results = h('div', { class: 'card stack' }, h('p', { class: 'empty' }, 'Loading…'));

  async function load(earlier: readonly SummaryView[], cursor = ''): Promise<void> {
    const query = new URLSearchParams([...filter, ['cursor', cursor]]);
    const { runs: next, nextCursor } = await api<RunPageView>(`workflows/runs?${query}`, { signal });
    const runs = [...earlier, ...next];
    const none = nextCursor
      ? 'None of the newest runs matches.'
      : filter.size > 0
        ? 'No run matches these filters.'
        : 'There are no runs yet.';
    redraw(
      results,
      runs.length > 0 ? tableOf(runs) : h('p', { class: 'empty' }, none),
      nextCursor !== null &&
        h('button', { id: 'older', onclick: () => attempt(() => load(runs, nextCursor)) }, 'Show older runs'),
    );
    announce(`Runs shown: ${runs.length}`);
  }

  listAddress = location.hash || '#/';
  document.title = 'Runs · Stagewire';
  const form = filterForm(filter, () => attempt(() => load([])));
  redraw(root, h('div', { class: 'stack' }, h('h1', { tabindex: -1 }, 'Runs'), form, results));
  if (!(await attempt(() => load([]))))
    results.replaceChildren(h('p', { class: 'empty' }, 'The runs could not be read.'));
}

/** The filters are part of the URL, so a view can be shared. Applying the same ones again refreshes it. */
function filterForm(filter: URLSearchParams, refresh: () => void): HTMLElement {
  const choice = (label: string, name: string, options: Record<string, string>): HTMLElement => {
    const listed = Object.entries(options).map(([value, text]) =>
      h('option', { value, selected: filter.get(name) === value }, text),
    );
    return h('label', {}, label, h('select', { id: name, name }, listed));
  };
  const text = (label: string, name: string, placeholder: string): HTMLElement =>
    h(
      'label',
      {},
      label,
      h('input', { id: name, name, placeholder, value: filter.get(name) ?? '', autocapitalize: 'off' }),
    );
  const apply = (event: Event): void => {
    event.preventDefault();
    const entries = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
    const chosen = new URLSearchParams(entries.filter(([, value]) => value));
    if (String(chosen) === String(filter)) refresh();
    else location.hash = `#/?${chosen}`;
  };
  const form = h(
    'form',
    { class: 'filters', role: 'search', onsubmit: apply },
    choice('State', 'state', {
      '': 'Any',
      ...Object.fromEntries(RUN_STATES.map((state) => [state, STATES[state][1]])),
    }),
    choice('Started', 'since', { '': 'Any time', ...AGES }),
    text('Workflow', 'workflowId', 'Name, key or id'),
    text('Recording', 'key', 'Its whole key'),
    h('button', { id: 'apply', class: 'primary' }, 'Show runs'),
  );
  return form;
}

function tableOf(runs: readonly SummaryView[]): HTMLElement {
  const head = h(
    'tr',
    {},
    COLUMNS.map((title) => h('th', { scope: 'col' }, title)),
  );
  return h('table', { class: 'runs' }, h('thead', {}, head), h('tbody', {}, runs.map(rowOf)));
}

function rowOf({ runId, workflow, state, key, device, startedAt, endedAt }: SummaryView): HTMLElement {
  const start = Date.parse(startedAt);
  return h(
    'tr',
    {},
    h('td', {}, h('a', { href: `#/runs/${runId}` }, workflow.name), h('small', {}, code(runId))),
    h('td', {}, badge(state)),
    h('td', {}, key, h('small', {}, device.deviceName ?? device.deviceKey)),
    h(
      'td',
      { class: 'when' },
      h('time', { datetime: startedAt, title: formatTime(start) }, `${formatElapsed(Date.now() - start)} ago`),
    ),
    h('td', { class: 'when took' }, endedAt ? formatElapsed(Date.parse(endedAt) - start) : '–'),
  );
}
