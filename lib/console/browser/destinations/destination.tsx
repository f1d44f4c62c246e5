import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ViewWithHealth } from '../../../delivery/destination-view.ts';
import { useMessages, useShell } from '../frame/shell.ts';
import { Button } from '../ui/button.tsx';
import { Confirm } from '../ui/confirm.tsx';
import { Card, Facts } from '../ui/parts.tsx';
import { Delivery } from './delivery.tsx';
import { Failures } from './failures.tsx';
import { HealthNotice } from './health.tsx';
import { type Change, summaryOf } from './settings.ts';
import { SettingsForm } from './settings-form.tsx';
import { ShownOnce } from './shown-once.tsx';
import { Signing } from './signing.tsx';
import { WorkerTokens } from './worker-tokens.tsx';

export interface Entry {
  /** What stands for it in the API's paths. */
  readonly name: string;
  /** Missing when no self-service binding applies. */
  readonly fields?: readonly string[];
  readonly destination?: ViewWithHealth;
}

/** What the cards of a destination get. */
export interface Controls {
  readonly destination: ViewWithHealth;
  readonly mayManage: boolean;
  /** Posts to one of the destination's routes, and then reads the destination again. */
  post<T>(action: string, body?: object): Promise<T>;
}

export function DestinationPage({ name, fields, destination, reload }: Entry & { reload(): Promise<void> }): VNode {
  const { api, can } = useShell();
  const { announce } = useMessages();
  const mayManage = can('destinations.manage');
  const [isEditing, setEditing] = useState(false);
  const [secret, setSecret] = useState<string>();
  const path = `destinations/${encodeURIComponent(name)}`;
  const isOwn = !destination || destination.tenant !== undefined;
  const showsForm = mayManage && (isEditing || !destination);

  const hadForm = useRef(showsForm);
  useLayoutEffect(() => {
    if (hadForm.current !== showsForm && !secret) document.getElementById(showsForm ? 'provider' : 'edit')?.focus();
    hadForm.current = showsForm;
  }, [showsForm]);

  async function save(change: Change): Promise<void> {
    const { signingSecret } = await api<{ signingSecret?: string }>(path, change);
    if (signingSecret) setSecret(signingSecret);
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
        <ShownOnce key={secret} what="signing secret" value={secret} onDone={() => setSecret(undefined)}>
          Your endpoint checks each delivery's signature with it.
        </ShownOnce>
      )}
      <div class="columns">
        <div class="stack">
          {controls && <Delivery {...controls} />}
          <Card title="Settings">
            {!destination && (
              <p class="muted">
                No destination is set. Until one is, this stage is skipped, unless your organisation has one for all its
                projects.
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
        </div>
        <div class="stack">
          {isOwn && <Fields names={fields} />}
          {controls && isOwn && mayManage && controls.destination.provider === 'webhook' && (
            <Signing {...controls} onRotated={setSecret} />
          )}
          {destination && isOwn && mayManage && <WorkerTokens claims={destination.provider === 'pull'} />}
        </div>
      </div>
    </>
  );
}

function Fields({ names }: { names?: readonly string[] }): VNode {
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
    </Card>
  );
}
