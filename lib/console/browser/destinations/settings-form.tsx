import type { VNode } from 'preact';
import { useId, useState } from 'preact/hooks';
import type { DestinationView } from '../../../delivery/destination-view.ts';
import { Form } from '../ui/form.tsx';
import { type Field, PROVIDERS, type Provider } from './fields.ts';
import { type Change, CONTROLS, changeFrom, headerFields, initialText, isSecret, isStored } from './settings.ts';
import { TrustPolicy } from './settings-trust.tsx';

interface Props {
  readonly current?: DestinationView;
  onSave(change: Change): Promise<void>;
  onCancel?(): void;
}

export function SettingsForm({ current, onSave, onCancel }: Props): VNode {
  // As it was when the form opened, so that a refresh changes nothing under the user's hands.
  const [opened] = useState(current);
  const [provider, setProvider] = useState<Provider>(opened?.provider ?? 'webhook');
  const kept = opened?.provider === provider ? opened : undefined;
  // If a colleague has deleted it since, what the form holds sets it anew.
  const patched = current && kept;
  const { about, groups, hasRole } = PROVIDERS[provider];
  const controls = (fields: readonly Field[]): VNode => (
    <div class="fields">
      {fields.map((field) => (
        <Control key={field.key} field={field} destination={kept} />
      ))}
    </div>
  );
  return (
    <Form submit="Save" onSubmit={(values) => onSave(changeFrom(provider, values, patched))} onCancel={onCancel}>
      <div class="field">
        <label>
          Kind
          <select
            id="provider"
            value={provider}
            onChange={({ currentTarget }) => setProvider(currentTarget.value as Provider)}
          >
            {Object.entries(PROVIDERS).map(([name, { title }]) => (
              <option key={name} value={name}>
                {title}
              </option>
            ))}
          </select>
        </label>
        <p class="muted small">
          {about}
          {opened && !kept && ' Saving replaces the present settings and secrets.'}
        </p>
      </div>
      <div key={provider} class="stack">
        {hasRole && <TrustPolicy />}
        {groups.map(({ title, fields }) => !title && controls(fields))}
        {provider === 'webhook' && kept && headerFields(kept).length > 0 && controls(headerFields(kept))}
        {provider === 'webhook' && <NewHeaders />}
        <div>
          {groups.map(
            ({ title, fields }) =>
              title && (
                <details key={title}>
                  <summary>{title}</summary>
                  {controls(fields)}
                </details>
              ),
          )}
        </div>
      </div>
    </Form>
  );
}

function Control({ field, destination }: { field: Field; destination?: DestinationView }): VNode {
  const { key, label, kind, options, byDefault, isRequired } = field;
  const id = useId();
  const initial = initialText(field, destination);
  if (kind === 'flag') {
    return (
      <label class="check">
        <input type="checkbox" name={key} defaultChecked={initial === 'on'} />
        {label}
      </label>
    );
  }
  const isKept = isSecret(field) && isStored(destination, key);
  const hint = isStored(destination, `${key} query`)
    ? 'Its query is stored, and never shown. If you change the address, type the query again.'
    : field.hint;
  const placeholder = isKept ? 'Stored. Type to replace it' : kind === 'pem' ? '-----BEGIN …' : String(byDefault ?? '');
  const common = { id, name: key, 'aria-describedby': hint && `${id}-hint` };
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {options ? (
        <select {...common}>
          {Object.entries(options).map(([value, text]) => (
            <option key={value} value={value} selected={value === initial}>
              {text}
            </option>
          ))}
        </select>
      ) : kind === 'pem' ? (
        <textarea {...common} rows={3} placeholder={placeholder} spellcheck={false} />
      ) : kind === 'secret' ? (
        <input {...common} type="password" placeholder={placeholder} autocomplete="new-password" />
      ) : kind === 'number' ? (
        <input {...common} type="number" step="any" placeholder={placeholder} defaultValue={initial} />
      ) : (
        <input
          {...common}
          placeholder={placeholder}
          defaultValue={initial}
          required={isRequired}
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
        />
      )}
      {hint && (
        <p id={`${id}-hint`} class="muted small">
          {hint}
        </p>
      )}
      {isStored(destination, `${key} query`) && (
        <label class="check">
          <input type="checkbox" name={CONTROLS.remove(`${key} query`)} />
          Remove its query
        </label>
      )}
      {isKept && (
        <label class="check">
          <input type="checkbox" name={CONTROLS.remove(key)} aria-label={`Remove ${label}`} />
          Remove
        </label>
      )}
    </div>
  );
}

function NewHeaders(): VNode {
  const [count, setCount] = useState(0);
  return (
    <>
      {Array.from({ length: count }, (_, row) => (
        <div key={row} class="fields">
          <label>
            Header name
            <input name={CONTROLS.headerName(row)} placeholder="X-Api-Key" autocomplete="off" ref={focusOnce} />
          </label>
          <label>
            Header value
            <input name={CONTROLS.headerValue(row)} type="password" autocomplete="new-password" />
          </label>
        </div>
      ))}
      <div class="actions">
        <button type="button" class="quiet" onClick={() => setCount(count + 1)}>
          Add a header
        </button>
      </div>
    </>
  );
}

function focusOnce(input: HTMLInputElement | null): void {
  input?.focus();
}
