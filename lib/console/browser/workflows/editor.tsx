import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Catalog } from '../../../config/catalog.ts';
import type { Problem } from '../../../config/tenant-definition.ts';
import type { Device } from '../../../contract/hand-off.ts';
import { stringifyNative } from '../../../sdk/native-json.ts';
import type { RecordingView } from '../../../tenants/routes/explain.ts';
import { ApiError, sentenceOf } from '../api.ts';
import { useMessages, useShell } from '../frame/shell.ts';
import { Button } from '../ui/button.tsx';
import { Confirm } from '../ui/confirm.tsx';
import { counted, Empty } from '../ui/parts.tsx';
import { Check, type Editing, EditingContext, Quiet, Text } from './controls.tsx';
import {
  type Draft,
  draftOf,
  isAtOrUnder,
  isOn,
  keyFor,
  type Listing,
  pathText,
  type Stored,
  withValue,
} from './draft.ts';
import { type Addresses, Steps } from './steps.tsx';
import { DraftGraph, TrialCard, useTrial } from './trial.tsx';
import { When } from './when.tsx';

export interface EditorProps {
  readonly workflowKey?: string;
  readonly listing: Listing;
  readonly catalog: Catalog;
  readonly addresses?: Addresses;
  readonly recordings: readonly RecordingView[];
  readonly devices: readonly Device[];
  reload(): Promise<void>;
}

interface Work {
  readonly draft: Draft;
  /** What the draft started from, and its version if that is the tenant's own. */
  readonly base: Draft;
  readonly version?: number;
}

/** A draft outlives a visit to another page, such as that of a step's destination. */
const unsaved = new Map<string, Work>();
addEventListener('beforeunload', (event) => unsaved.size > 0 && event.preventDefault());

/** Goes to the control that is closest to a place. */
function goTo(path: string): void {
  const around = [...document.querySelectorAll<HTMLElement>('[data-at]')].filter(({ dataset }) =>
    isAtOrUnder({ path, message: '' }, dataset.at ?? ''),
  );
  around.at(-1)?.closest('details')?.setAttribute('open', '');
  around.at(-1)?.querySelector<HTMLElement>('input, select, button')?.focus();
}

function placeOf({ path }: Problem): string {
  const [, kind, index, rest] = /^(stages|triggers)\[(\d+)\]\.?(.*)/.exec(path) ?? [];
  if (!kind) return path === 'name' ? 'The name' : path || 'The workflow';
  return `${kind === 'stages' ? `Step ${Number(index) + 1}` : 'When'}: ${rest?.split('.').at(-1)}`;
}

export function Editor({ workflowKey, listing, catalog, addresses, recordings, devices, reload }: EditorProps): VNode {
  const { api, can, link, tenant, token } = useShell();
  const { announce } = useMessages();
  const [own, inherited] = [listing.definitions, listing.ofOrganisation].map((some) =>
    some?.find(({ key }) => key === workflowKey),
  );
  const from = (stored?: Stored): Work => {
    const base = stored ? draftOf(stored) : {};
    return { draft: base, base, version: stored === inherited ? undefined : stored?.version };
  };
  const place = JSON.stringify([token.id, tenant, workflowKey]);
  const [work, setWork] = useState(() => unsaved.get(place) ?? from(own ?? inherited));
  const [isKnown] = useState(!workflowKey || unsaved.has(place) || Boolean(own ?? inherited));
  const { draft, base, version } = work;
  const [chosen, choose] = useState(0);
  const trial = useTrial(draft, recordings[chosen]);
  const [refusal, setRefusal] = useState<{ draft: Draft; problems: readonly Problem[] }>();
  const [isSaving, setSaving] = useState(false);
  const isChanged = stringifyNative(draft) !== stringifyNative(base);
  const wanted = useRef<string>(undefined);
  useLayoutEffect(() => {
    if (isChanged) unsaved.set(place, work);
    else unsaved.delete(place);
    if (wanted.current !== undefined) goTo(wanted.current);
    wanted.current = undefined;
  });

  const mayManage = can('workflows.manage');
  const problems =
    refusal?.draft === draft ? refusal.problems : (trial.problems ?? (mayManage ? [] : (own?.problems ?? [])));
  const change: Editing['change'] = (next) => setWork((now) => ({ ...now, draft: next(now.draft) }));
  const editing: Editing = {
    ...{ draft, catalog, problems, warnings: trial.explanation?.warnings ?? [], change },
    set: (at, value) => change((now) => withValue(now, at, value)),
    focus(at) {
      wanted.current = pathText(at);
    },
  };
  const headers: Record<string, string> =
    version === undefined ? { 'if-none-match': '*' } : { 'if-match': `"${version}"` };

  function refuse(found: readonly Problem[]): void {
    // A new workflow's key comes from its name.
    const named = found.map((each) => (each.path === 'key' ? { ...each, path: 'name' } : each));
    setRefusal({ draft, problems: named });
    announce(`Not saved: ${counted(named.length, 'problem')}`);
    wanted.current = named[0]?.path;
  }
  function leaveFor(path: string): void {
    setWork((now) => ({ ...now, base: now.draft }));
    unsaved.delete(place);
    location.hash = link(path);
  }
  async function save(): Promise<void> {
    if (!workflowKey && !draft.name?.trim())
      return refuse([{ path: 'name', message: 'is missing; say what the workflow is for' }]);
    const taken = [...listing.definitions, ...(listing.ofOrganisation ?? [])].map(({ key }) => key);
    const key = workflowKey ?? keyFor(draft.name ?? '', taken);
    setSaving(true);
    try {
      const saved = await api<Stored>(`workflows/definitions/${key}`, { method: 'PUT', body: draft, headers });
      announce(`Saved as version ${saved.version}`);
      if (!workflowKey) return leaveFor(`/workflows/${key}`);
      setWork((now) => ({ ...now, base: draft, version: saved.version }));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.status !== 412 || !workflowKey)
        refuse(error.problems ?? [{ path: '', message: `was not saved. ${sentenceOf(error).slice(0, -1)}` }]);
    } finally {
      await reload();
      setSaving(false);
    }
  }
  async function remove(): Promise<void> {
    await api(`workflows/definitions/${workflowKey}`, { method: 'DELETE', headers });
    leaveFor('/workflows');
  }

  if (!isKnown) return <Empty>There is no workflow of this name.</Empty>;
  const isOvertaken = !isSaving && (own ? own.version > (version ?? 0) : version !== undefined);
  return (
    <EditingContext.Provider value={editing}>
      <div class="columns editor">
        <fieldset class="stack" disabled={!mayManage} aria-label="The workflow">
          <div class="card stack">
            {inherited && !own && (
              <p>This is your organisation's workflow. Saving it makes a copy that replaces it in this project.</p>
            )}
            <Text at={['name']} label="Name" placeholder="Open the gate at night" />
            <Check
              label="This workflow is on"
              checked={isOn(draft.enabled)}
              onCheck={(on) => editing.set(['enabled'], on && undefined)}
            />
          </div>
          <When devices={devices} />
          <Steps addresses={addresses} />
        </fieldset>
        <div class="stack beside">
          <DraftGraph draft={draft} explanation={recordings.length > 0 ? trial.explanation : undefined} />
          {mayManage && <TrialCard trial={trial} recordings={recordings} chosen={chosen} onChoose={choose} />}
          {isOvertaken && (
            <div id="overtaken" class="notice" data-state="retrying" role="alert">
              <p>
                <strong>
                  {own
                    ? `Someone has saved version ${own.version} meanwhile. `
                    : 'Someone has deleted this workflow meanwhile. '}
                </strong>
                Choose before you save.
              </p>
              {own && <Button onPress={() => setWork(from(own))}>Show theirs</Button>}
              <Button onPress={() => setWork({ ...from(own), draft })}>Keep mine</Button>
            </div>
          )}
          {problems.length > 0 && (
            <ul id="problems" class="notice small" data-state="failed" aria-label="Problems">
              {problems.map((problem) => (
                <li key={problem.path + problem.message}>
                  <Quiet onPress={() => goTo(problem.path)}>{placeOf(problem)}</Quiet> {`${problem.message}.`}
                </li>
              ))}
            </ul>
          )}
          {mayManage && (
            <div class="card actions">
              <Button kind="primary" onPress={save}>
                Save
              </Button>
              {own && (
                <Confirm
                  kind="danger"
                  action="Delete"
                  question="Delete this workflow?"
                  no="Keep it"
                  yes="Yes, delete it"
                  onConfirm={remove}
                >
                  <p>
                    Runs that are under way go on. No new ones start
                    {inherited && ", and your organisation's applies again"}.
                  </p>
                </Confirm>
              )}
              <p id="saved" class="small muted">
                {isChanged
                  ? 'Not saved yet.'
                  : version && `Version ${version} is saved. New recordings follow it within ten seconds.`}
              </p>
              {own && can('workflow-runs.read') && <a href={link('/runs', { workflowId: own.key })}>See its runs</a>}
            </div>
          )}
        </div>
      </div>
    </EditingContext.Provider>
  );
}
