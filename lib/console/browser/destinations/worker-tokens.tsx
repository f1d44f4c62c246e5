import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { WORKER_SCOPES } from '../../../contract/scopes.ts';
import type { TokenView } from '../../../tenants/token-view.ts';
import { API_URL, type Api } from '../api.ts';
import { useShell } from '../frame/shell.ts';
import { readAll } from '../hooks/paged.ts';
import { useResource } from '../hooks/resource.ts';
import { Confirm } from '../ui/confirm.tsx';
import { Form, type Values } from '../ui/form.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Card, Facts } from '../ui/parts.tsx';
import { formatTime } from '../ui/time.tsx';
import { ShownOnce } from './shown-once.tsx';

async function readWorkerTokens(get: Api): Promise<TokenView[]> {
  return (await readAll<TokenView>(get, 'tokens', 'tokens')).filter(
    ({ state, scopes }) => state === 'active' && scopes.every((scope) => WORKER_SCOPES.includes(scope)),
  );
}

/** `claims`: the workers fetch their work, and so need that scope too. */
export function WorkerTokens({ claims }: { claims: boolean }): VNode {
  const { api } = useShell();
  const tokens = useResource<TokenView[]>('', ({ get }) => readWorkerTokens(get));
  const [secret, setSecret] = useState<{ id: string; token: string }>();

  // The listing lags behind a write, so each write corrects it here.
  async function create({ name }: Values): Promise<void> {
    const body = { name: name?.trim(), scopes: claims ? WORKER_SCOPES : ['workflow-runs.update'] };
    const { token, ...record } = await api<TokenView & { token: string }>('tokens', { method: 'POST', body });
    setSecret({ id: record.id, token });
    tokens.set([...(tokens.value ?? []), record]);
  }
  async function revoke(id: string): Promise<void> {
    await api(`tokens/${id}`, { method: 'DELETE' });
    if (secret?.id === id) setSecret(undefined);
    tokens.set((tokens.value ?? []).filter((token) => token.id !== id));
  }

  return (
    <Card title="Workers' tokens">
      <p class="muted">{`A worker needs a token to ${claims ? 'claim its work and ' : ''}send its results.`}</p>
      <Facts rows={{ API: <code>{API_URL}</code> }} />
      <Loaded from={tokens} what="The tokens">
        {(active) =>
          active.length > 0 && (
            <ul class="entries tokens">
              {active.map(({ id, name, scopes, expiresAt }) => (
                <li key={id} class="actions">
                  <div class="grow">
                    {name || id}
                    <p class="muted small">{expiresAt ? `Until ${formatTime(expiresAt)}` : 'It never expires'}</p>
                    {claims && !scopes.includes('workflow-runs.claim') && (
                      <p class="muted small">It cannot claim work.</p>
                    )}
                  </div>
                  <Confirm
                    kind="quiet"
                    action="Revoke"
                    label={`Revoke ${name || id}`}
                    question={`Revoke ${name || id}?`}
                    no="Keep it"
                    yes="Yes, revoke it"
                    onConfirm={() => revoke(id)}
                  >
                    <p>A worker that uses it is refused from now on.</p>
                  </Confirm>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
      {secret ? (
        <ShownOnce what="token" value={secret.token} onDone={() => setSecret(undefined)}>
          Keep it with your worker's other secrets.
        </ShownOnce>
      ) : (
        <Form submit="Create a token" onSubmit={create}>
          <label>
            Name of the worker
            <input name="name" required autocomplete="off" />
          </label>
        </Form>
      )}
    </Card>
  );
}
