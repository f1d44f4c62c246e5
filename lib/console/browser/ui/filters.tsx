import type { VNode } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import { useShell } from '../frame/shell.ts';
import type { Values } from './form.tsx';

export interface Filter {
  readonly name: string;
  readonly label: string;
  readonly placeholder?: string;
  /** By value. A link may bring another value, which is then offered too. */
  readonly options?: Readonly<Record<string, string>>;
  /** Typed in the browser's zone, and kept in the URL as ISO 8601. */
  readonly isTime?: boolean;
  /** A day of the calendar, kept as it is typed. */
  readonly type?: 'date';
}

/** The values that the address gives to `names`. */
export function useFilterValues(names: readonly string[]): Values {
  const { query } = useShell().address;
  return Object.fromEntries(names.flatMap((name) => (query.get(name) ? [[name, query.get(name) ?? '']] : [])));
}

interface Props {
  readonly filters: readonly Filter[];
  readonly submit: string;
  /** The address that shows what was chosen. */
  addressOf(chosen: Values): string;
  refresh(): unknown;
}

/** The filters are part of the URL, so a view can be shared. Applying the same ones again refreshes it. */
export function Filters({ filters, submit, addressOf, refresh }: Props): VNode {
  const applied = useFilterValues(filters.map(({ name }) => name));
  const asTyped = (): Values =>
    Object.fromEntries(filters.map(({ name, isTime }) => [name, isTime ? localTime(applied[name]) : applied[name]]));
  const [typed, setTyped] = useState(asTyped);
  useLayoutEffect(() => setTyped(asTyped), [JSON.stringify(applied)]);

  function apply(event: Event): void {
    event.preventDefault();
    const chosen = filters.map(({ name, isTime }) => {
      const text = typed[name]?.trim();
      return [name, isTime && text ? new Date(text).toISOString() : text];
    });
    const address = addressOf(Object.fromEntries(chosen));
    if (address === addressOf(applied)) refresh();
    else location.hash = address;
  }

  return (
    <search>
      <form class="filters" onSubmit={apply}>
        {filters.map(({ name, label, placeholder, options, isTime, type }) => {
          const value = typed[name] ?? '';
          const onInput = (event: { currentTarget: { value: string } }): void => {
            const { value: next } = event.currentTarget;
            setTyped((others) => ({ ...others, [name]: next }));
          };
          const field = { id: name, value, onInput };
          return (
            <label key={name} for={name} class={isTime ? 'wide' : undefined}>
              {label}
              {options ? (
                <select {...field}>
                  {Object.entries({ ...options, [value]: options[value] ?? value }).map(([option, text]) => (
                    <option key={option} value={option}>
                      {text}
                    </option>
                  ))}
                </select>
              ) : isTime ? (
                <input {...field} type="datetime-local" max="9999-12-31T23:59" />
              ) : (
                <input {...field} type={type as 'text'} placeholder={placeholder} autocapitalize="off" />
              )}
            </label>
          );
        })}
        <button id="apply" type="submit" class="primary">
          {submit}
        </button>
      </form>
    </search>
  );
}

/** When a day begins and ends in the browser's zone, as ISO 8601. */
export function boundsOf(day: string | undefined): [string, string] | [] {
  const start = new Date(`${day}T00:00`);
  if (Number.isNaN(start.getTime())) return [];
  const end = new Date(start);
  end.setDate(end.getDate() + 1);
  return [start.toISOString(), end.toISOString()];
}

function localTime(iso: string | undefined): string {
  const date = new Date(iso ?? '');
  if (Number.isNaN(date.getTime())) return '';
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
