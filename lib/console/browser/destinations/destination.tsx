import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ViewWithHealth } from '../../../delivery/destination-view.ts';
import { isFinal } from '../api.ts';
import { useMessages, useShell } from '../frame/shell.ts';
import { Button } from '../ui/button.tsx';
import { Confirm } from '../ui/confirm.tsx';
import { Card, Facts } from '../ui/parts.tsx';
import { Delivery } from './delivery.tsx';
import { Failures } from './failures.tsx';
import type { Provider } from './fields.ts';
import { HealthNotice } from './health.tsx';
import { type Change, inWordsOf, summaryOf } from './settings.ts';
import { SettingsForm } from './settings-form.tsx';
import { ShownOnce } from './shown-once.tsx';
import { Signing } from './signing.tsx';
import { WorkerTokens } from './worker-tokens.tsx';

const CHANGE_APPLIES_WITHIN = 10_000;

function newSigningSecret(): string {
  return `whsec_${btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(32))))}`;
}

export interface Entry {
  /** What stands for it in the API's paths. */
  readonly name: string;
  /** Missing when no self-service binding applies. */
  readonly fields?: readonly string[];
  readonly video?: true;
  readonly destination?: ViewWithHealth;
  /** For a project: its organisation has one. */
  readonly isInherited?: boolean;
  /** For an organisation: its projects' own. */
  readonly ofProjects?: readonly ViewWithHealth[];
}

export function DestinationPage(props: Entry & { reload(): Promise<void>; children?: ComponentChildren }): VNode {
  const { name, fields, video, destination, isInherited, reload, children } = props;
  const { api, can } = useShell();
  const { announce } = useMessages();
  const mayManage = can('destinations.manage');
  const [isEditing, setEditing] = useState(false);
  const [secret, setSecret] = useState<{ value: string; inForceAt?: number }>();
  // Made here, so that it is known even if the answer to the request that stores it is lost.
  const firstSecret = useRef(newSigningSecret());
  const path = `destinations/${encodeURIComponent(name)}`;
  const isOwn = !destination || destination.tenant !== undefined;
  const showsForm = mayManage && (isEditing || !destination);

  const hadForm = useRef(showsForm);
  useLayoutEffect(() => {
    if (hadForm.current !== showsForm && !secret) document.getElementById(showsForm ? 'provider' : 'edit')?.focus();
    hadForm.current = showsForm;
  }, [showsForm]);

  async function save(change: Change): Promise<void> {
    const { provider } = change.body;
    const isFirst = provider === 'webhook' && destination?.provider !== 'webhook';
    const body = isFirst ? { ...change.body, signingSecret: firstSecret.current } : change.body;
    try {
      await api(path, { ...change, body });
    } catch (error) {
      if (isFinal(error)) {
        await reload();
        throw inWordsOf(error, destination?.provider ?? (provider as Provider));
      }
      const stored = isFirst ? await api<ViewWithHealth>(path).catch(() => undefined) : undefined;
      if (stored?.provider !== 'webhook') throw error;
    }
    if (isFirst) {
      setSecret({ value: firstSecret.current });
      firstSecret.current = newSigningSecret();
    }
    await reload();
    setEditing(false);
    announce('The destination is saved');
  }
  async function remove(): Promise<void> {
    await api(path, { method: 'DELETE' });
    setSecret(undefined);
    await reload();
  }
  const controls = destination && {
    name,
    destination,
    mayManage,
    async post<T>(action: string, body?: object): Promise<T> {
      const answer = await api<T>(`${path}/${action}`, { method: 'POST', body });
      await reload();
      return answer;
    },
  };

  return (
    <>
      {destination && <HealthNotice destination={destination} />}
      {secret && (
        <ShownOnce key={secret.value} what="signing secret" {...secret} onDone={() => setSecret(undefined)}>
          Your endpoint checks each delivery's signature with it.
        </ShownOnce>
      )}
      <div class="columns">
        <div class="stack">
          {controls && <Delivery {...controls} />}
          <Card title="Settings">
            {!destination && (
              <p class="muted">
                {isInherited
                  ? "This project has no destination of its own, so its stages go to its organisation's."
                  : children
                    ? 'The organisation has no destination, so this stage is skipped for each project that has none of its own.'
                    : 'No destination is set. Until one is, this stage is skipped.'}
              </p>
            )}
            {showsForm && (
              <SettingsForm current={destination} onSave={save} onCancel={destination && (() => setEditing(false))} />
            )}
            {!showsForm && destination && <Facts rows={summaryOf(destination)} />}
            {!isOwn && <p class="muted">It is set in the configuration file, and changes with a deployment.</p>}
            {!showsForm && mayManage && isOwn && (
              <div class="actions">
                <Button id="edit" onPress={() => setEditing(true)}>
                  Edit
                </Button>
                <Confirm
                  kind="danger"
                  action="Delete"
                  question={`Delete the destination of ${name}?`}
                  no="Keep it"
                  yes="Yes, delete it"
                  onConfirm={remove}
                >
                  <p>
                    Stages that wait for it fail, and its secrets are gone. To stop deliveries for a while, pause it.
                  </p>
                </Confirm>
              </div>
            )}
            {!mayManage && (
              <p class="muted">This token lacks the scope destinations.manage, so it cannot change anything.</p>
            )}
          </Card>
          {controls && <Failures {...controls} />}
          {children}
        </div>
        <div class="stack">
          {isOwn && <Fields names={fields} video={video} />}
          {controls && isOwn && mayManage && controls.destination.provider === 'webhook' && (
            <Signing
              {...controls}
              onRotated={(value) => setSecret({ value, inForceAt: Date.now() + CHANGE_APPLIES_WITHIN })}
            />
          )}
          {destination && isOwn && mayManage && <WorkerTokens claims={destination.provider === 'pull'} />}
        </div>
      </div>
    </>
  );
}

function Fields({ names, video }: { names?: readonly string[]; video?: true }): VNode {
  return (
    <Card title="What you receive">
      {names ? (
        <p class="muted">
          Each invocation names its run, recording and device. Its <code>data</code>{' '}
          {names.length > 0 ? 'holds these fields:' : 'is empty.'}
        </p>
      ) : (
        <p class="muted">Nothing: this operation is no longer open to you.</p>
      )}
      {names && names.length > 0 && (
        <ul class="chips">
          {names.map((name) => (
            <li key={name}>
              <code>{name}</code>
            </li>
          ))}
        </ul>
      )}
      {video && (
        <p>
          Video is included: <code>media.signedUrl</code> downloads the recording. A test has a short sample clip there.
        </p>
      )}
    </Card>
  );
}
