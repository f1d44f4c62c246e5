import type { DestinationView } from '../../../delivery/destination-view.ts';
import type { Values } from '../ui/form.tsx';
import { type Field, PROVIDERS, type Provider } from './fields.ts';

// Between a destination and the values of its form.

type Settings = Record<string, unknown>;

export interface Change {
  readonly method: 'PUT' | 'PATCH';
  readonly body: Settings;
}

/** The names of the form's controls that are no key of a destination. */
export const CONTROLS = {
  remove: (key: string): string => `remove:${key}`,
  headerName: (row: number): string => `header-name:${row}`,
  headerValue: (row: number): string => `header-value:${row}`,
};

/** A header's name may have dots of its own. */
function pathOf(key: string): [first: string, second?: string] {
  const dot = key.indexOf('.');
  return dot < 0 ? [key] : [key.slice(0, dot), key.slice(dot + 1)];
}

export function valueAt(destination: DestinationView | undefined, key: string): unknown {
  const [first, second] = pathOf(key);
  const value = (destination as Settings | undefined)?.[first];
  return second === undefined ? value : (value as Settings | undefined)?.[second];
}

export function isSecret({ kind }: Field): boolean {
  return kind === 'secret' || kind === 'pem';
}

export function isStored(destination: DestinationView | undefined, key: string): boolean {
  return destination?.secrets?.includes(key) === true;
}

export function headerFields(destination: DestinationView | undefined): Field[] {
  return (destination?.secrets ?? []).flatMap((key): Field[] => {
    const [first, name] = pathOf(key);
    return first === 'headers' ? [{ key, label: `Header ${name}`, kind: 'secret' }] : [];
  });
}

function fieldsOf(provider: Provider, destination: DestinationView | undefined): Field[] {
  return [...PROVIDERS[provider].groups.flatMap(({ fields }) => fields), ...headerFields(destination)];
}

/** What a field's control holds before anyone types. */
export function initialText(field: Field, destination: DestinationView | undefined): string {
  const value = isSecret(field) ? undefined : valueAt(destination, field.key);
  if (field.kind === 'flag') return String(value ?? field.byDefault) === 'true' ? 'on' : '';
  return String(value ?? Object.keys(field.options ?? {})[0] ?? '');
}

/** A patch holds only what was changed, so the secrets that the form cannot show stay as they are. */
export function changeFrom(provider: Provider, values: Values, current: DestinationView | undefined): Change {
  const body: Settings = current ? {} : { provider };
  function put(key: string, value: unknown): void {
    const [first, second] = pathOf(key);
    body[first] = second === undefined ? value : { ...(body[first] as Settings), [second]: value };
  }
  for (const field of fieldsOf(provider, current)) {
    const { key, kind } = field;
    const text = (kind === 'secret' ? values[key] : values[key]?.trim()) ?? '';
    const dropsQuery = values[CONTROLS.remove(`${key} query`)] !== undefined;
    if (text !== initialText(field, current) || dropsQuery) put(key, parse(field, text));
    else if (values[CONTROLS.remove(key)]) put(key, null);
  }
  for (let row = 0; CONTROLS.headerName(row) in values; row++) {
    const [name, value] = [values[CONTROLS.headerName(row)]?.trim(), values[CONTROLS.headerValue(row)]?.trim()];
    if (name && value) put(`headers.${name}`, value);
    else if (name || value) throw new Error('a header needs both a name and a value');
  }
  if ((body.oauth2 as Settings | undefined)?.tokenUrl === null) body.oauth2 = null;
  return { method: current ? 'PATCH' : 'PUT', body };
}

function parse({ kind }: Field, text: string): unknown {
  if (kind === 'flag') return text === 'on';
  if (text === '') return null;
  return kind === 'number' ? Number(text) : text;
}

/** The API's refusal, with each key that it names replaced by the form's label. */
export function inWordsOf(error: unknown, provider: Provider): unknown {
  if (!(error instanceof Error && 'code' in error)) return error;
  if (error.code === 'destination_not_found') {
    return new Error(
      'someone has deleted this destination meanwhile; check what is typed here, and save again to set it anew',
    );
  }
  const labels = new Map(fieldsOf(provider, undefined).map(({ key, label }) => [key, `“${label}”`]));
  const said = error.message
    .replace(
      /(?<=^|\. |give |, )[a-z][\w.]*\w(?= |,)/gi,
      (key) => labels.get(key) ?? key.replace(/^headers\./, 'the header '),
    )
    .replace('or remove with null', 'or tick “Remove”');
  return new Error(said);
}

/** Where a destination's stages go, in a line. */
export function addressOf(destination: DestinationView): string {
  const address = ['url', 'host', 'queueUrl'].map((key) => valueAt(destination, key)).find(Boolean);
  return String(address ?? 'Workers that ask for it');
}

/** Its settings by their labels, to be read. */
export function summaryOf(destination: DestinationView): Record<string, string | undefined> {
  const textOf = (field: Field): string | undefined => {
    const { key, kind, options } = field;
    if (isSecret(field)) return isStored(destination, key) ? 'Stored, and never shown' : undefined;
    if (valueAt(destination, key) === undefined) return undefined;
    const text = initialText(field, destination);
    if (kind === 'flag') return text ? 'Yes' : 'No';
    return options?.[text] ?? (isStored(destination, `${key} query`) ? `${text}?…` : text);
  };
  const rows = fieldsOf(destination.provider, destination).map((field) => [field.label, textOf(field)]);
  return { Kind: PROVIDERS[destination.provider].title, ...Object.fromEntries(rows) };
}
