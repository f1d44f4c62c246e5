import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { LimitsView } from '../../../tenants/routes/tenants.ts';
import { useMessages, useShell } from '../frame/shell.ts';
import { useResource } from '../hooks/resource.ts';
import { Button } from '../ui/button.tsx';
import { Form, type Values } from '../ui/form.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Card, Facts } from '../ui/parts.tsx';

const NUMBERS = [
  { name: 'runsPerDay', label: 'Runs a day', none: 'No limit', min: 0, max: 1e9, step: '1' },
  { name: 'rateLimit', label: 'Runs a second', none: 'No limit', min: 0.001, max: 500, step: 'any' },
  { name: 'destinations', label: 'Destinations', none: '100', min: 0, max: 5000, step: '1' },
] as const;

/** What an organisation may use. Only the operator changes it. */
export function Limits({ organisationId }: { organisationId: string }): VNode {
  const { api, token } = useShell();
  const { announce } = useMessages();
  const path = `tenants/${encodeURIComponent(organisationId)}/limits`;
  const limits = useResource<LimitsView>(path, ({ get }) => get(path));
  const [isEditing, setEditing] = useState(false);
  async function save(values: Values): Promise<void> {
    const numbers = NUMBERS.map(({ name }) => [name, values[name] ? Number(values[name]) : null]);
    limits.set(
      await api(path, { method: 'PUT', body: { ...Object.fromEntries(numbers), suspended: 'suspended' in values } }),
    );
    setEditing(false);
    announce('The limits are saved');
  }
  return (
    <Card title="Limits of the organisation">
      <Loaded from={limits} what="The limits">
        {(current) =>
          isEditing ? (
            <Form submit="Save" onSubmit={save} onCancel={() => setEditing(false)}>
              <div class="fields">
                {NUMBERS.map(({ name, label, none, ...range }) => (
                  <label key={name}>
                    {label}
                    <input
                      type="number"
                      name={name}
                      {...range}
                      placeholder={none}
                      defaultValue={String(current[name] ?? '')}
                    />
                  </label>
                ))}
              </div>
              <label class="check">
                <input type="checkbox" name="suspended" defaultChecked={current.suspended} />
                Suspended
              </label>
              <p class="muted small">
                Past a limit, or while it is suspended, its recordings open no runs, and are not kept for later.
              </p>
            </Form>
          ) : (
            <>
              {current.suspended && (
                <p class="notice" data-state="failed">
                  <strong>Suspended. </strong>Its recordings open no runs.
                </p>
              )}
              <Facts
                rows={Object.fromEntries(
                  NUMBERS.map(({ name, label, none }) => [label, current[name]?.toLocaleString() ?? none]),
                )}
              />
              {token.operator && (
                <div class="actions">
                  <Button onPress={() => setEditing(true)}>Change the limits</Button>
                </div>
              )}
            </>
          )
        }
      </Loaded>
    </Card>
  );
}
