import { type ComponentChildren, createContext, type VNode } from 'preact';
import { useContext, useId, useState } from 'preact/hooks';
import type { Catalog } from '../../../config/catalog.ts';
import type { Problem } from '../../../config/tenant-definition.ts';
import { type Draft, isAtOrUnder, type Path, pathText, valueAt } from './draft.ts';

/** What every form of the editor works on. */
export interface Editing {
  readonly draft: Draft;
  readonly catalog: Catalog;
  readonly problems: readonly Problem[];
  readonly warnings: readonly Problem[];
  change(next: (draft: Draft) => Draft): void;
  set(at: Path, value: unknown): void;
  /** Moves the keyboard to a place, once that is drawn. */
  focus(at: Path): void;
}

export const EditingContext = createContext<Editing>(undefined as never);
export const useEditing = (): Editing => useContext(EditingContext);

interface FieldProps {
  /** The place whose problems it shows. */
  readonly at: Path;
  readonly label: string;
  readonly hint?: string;
}

interface Described {
  readonly id: string;
  readonly 'aria-describedby': string;
  readonly 'aria-invalid'?: true;
}

/** The hint of a place, and what is wrong there. */
function Notes({ id, at, hint }: { id: string; at: Path; hint?: string }): VNode {
  const { problems, warnings } = useEditing();
  const here = (all: readonly Problem[], state: string): VNode[] =>
    all
      .filter((each) => isAtOrUnder(each, pathText(at)))
      .map(({ message }) => (
        <p key={message} class="mistake" data-state={state}>{`${state === 'failed' ? '✕' : '!'} This ${message}.`}</p>
      ));
  return (
    <div id={id} class="small">
      {hint && <p class="muted">{hint}</p>}
      {here(problems, 'failed')}
      {here(warnings, 'retrying')}
    </div>
  );
}

function Field({ at, label, hint, children }: FieldProps & { children(described: Described): VNode }): VNode {
  const id = useId();
  const isWrong = useEditing().problems.some((each) => isAtOrUnder(each, pathText(at)));
  return (
    <div class="field" data-at={pathText(at)}>
      <label for={id}>{label}</label>
      {children({ id, 'aria-describedby': `${id}-notes`, 'aria-invalid': isWrong || undefined })}
      <Notes id={`${id}-notes`} at={at} hint={hint} />
    </div>
  );
}

interface TextProps extends FieldProps {
  /** Default: the draft's, at its place. */
  readonly value?: string;
  readonly placeholder?: string;
  readonly suggestions?: readonly string[];
  /** It takes effect when the field is left, and not with each key. */
  readonly whenDone?: true;
  onText?(text: string): void;
}

export function Text({ value, placeholder, suggestions, whenDone, onText, ...field }: TextProps): VNode {
  const { draft, set } = useEditing();
  // What is typed stays as it is, although the draft may spell it otherwise.
  const [typed, setTyped] = useState<string>();
  const commit = onText ?? ((text: string) => set(field.at, text || undefined));
  return (
    <Field {...field}>
      {(described) => (
        <>
          <input
            {...described}
            value={typed ?? value ?? String(valueAt(draft, field.at) ?? '')}
            placeholder={placeholder}
            list={suggestions && `${described.id}-list`}
            autocomplete="off"
            onInput={({ currentTarget: { value: text } }) => {
              setTyped(text);
              if (!whenDone) commit(text);
            }}
            onChange={({ currentTarget }) => whenDone && commit(currentTarget.value)}
            onBlur={() => setTyped(undefined)}
          />
          {suggestions && (
            <datalist id={`${described.id}-list`}>
              {suggestions.map((each) => (
                <option key={each} value={each} />
              ))}
            </datalist>
          )}
        </>
      )}
    </Field>
  );
}

export type Option = readonly [value: string, label: string];

interface SelectProps extends FieldProps {
  readonly options: readonly Option[];
  readonly value?: string;
  onPick?(value: string): void;
}

/** A value that is not on offer is still shown. */
export function Select({ options, value, onPick, ...field }: SelectProps): VNode {
  const { draft, set } = useEditing();
  const chosen = value ?? String(valueAt(draft, field.at) ?? options[0]?.[0]);
  const all = options.some(([each]) => each === chosen) ? options : [...options, [chosen, chosen]];
  const pick = onPick ?? ((picked: string) => set(field.at, picked || undefined));
  return (
    <Field {...field}>
      {(described) => (
        <select {...described} value={chosen} onChange={({ currentTarget }) => pick(currentTarget.value)}>
          {[...new Map(all as Option[])].map(([each, label]) => (
            <option key={each} value={each}>
              {label}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function Check({
  label,
  checked,
  onCheck,
}: {
  label: string;
  checked: boolean;
  onCheck(checked: boolean): void;
}): VNode {
  return (
    <label class="check">
      <input type="checkbox" checked={checked} onChange={({ currentTarget }) => onCheck(currentTarget.checked)} />
      {label}
    </label>
  );
}

interface ChoicesProps extends FieldProps {
  readonly options: readonly Option[];
  readonly chosen: readonly string[];
  /** The label of a field for values that are not on offer. */
  readonly other?: string;
  onChoose(chosen: string[]): void;
}

export function Choices({ at, label, hint, options, chosen, other, onChoose }: ChoicesProps): VNode {
  const id = useId();
  // A box that is unticked stays, and keeps the keyboard's place.
  const [met] = useState(new Set<string>());
  for (const value of chosen) met.add(value);
  const all = new Map([
    ...options,
    ...[...met].filter((value) => !options.some(([each]) => each === value)).map((value): Option => [value, value]),
  ]);
  function add(input: HTMLInputElement): void {
    if (input.value.trim()) onChoose([...new Set([...chosen, input.value.trim()])]);
    input.value = '';
  }
  return (
    <fieldset class="field" data-at={pathText(at)} aria-describedby={id}>
      <legend>{label}</legend>
      <div class="actions">
        {[...all].map(([value, text]) => (
          <Check
            key={value}
            label={text}
            checked={chosen.includes(value)}
            onCheck={(checked) => onChoose(checked ? [...chosen, value] : chosen.filter((each) => each !== value))}
          />
        ))}
        {other && (
          <input
            aria-label={other}
            placeholder={other}
            onKeyDown={({ key, currentTarget }) => key === 'Enter' && add(currentTarget)}
            onBlur={({ currentTarget }) => add(currentTarget)}
          />
        )}
      </div>
      <Notes id={id} at={at} hint={hint} />
    </fieldset>
  );
}

export function Quiet({ children, onPress }: { children: ComponentChildren; onPress(): void }): VNode {
  return (
    <button type="button" class="quiet" onClick={onPress}>
      {children}
    </button>
  );
}

/** Names the settings at a place for which the editor has no form. */
export function Kept({ at, keys }: { at: Path; keys: readonly string[] }): VNode | null {
  const { draft } = useEditing();
  const held = keys.filter((key) => String(valueAt(draft, [...at, key]) ?? '') !== '');
  if (held.length === 0) return null;
  return <p class="small muted">{`Also set, and kept as it is: ${held.join(', ')}.`}</p>;
}
