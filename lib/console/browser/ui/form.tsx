import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { messageOf } from '../../../contract/errors.ts';
import { useAction } from '../hooks/action.ts';

export type Values = Record<string, string | undefined>;

export function valuesOf(form: HTMLFormElement): Values {
  return Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));
}

interface Props {
  readonly class?: string;
  /** The text of its button. */
  readonly submit: string;
  readonly children?: ComponentChildren;
  onSubmit(values: Values): unknown;
  onCancel?(): void;
}

/** A failure is shown beside the button, and what was typed stays. */
export function Form({ class: classes = 'stack', submit, children, onSubmit, onCancel }: Props): VNode {
  const [error, setError] = useState<unknown>();
  const { run, busy } = useAction(setError);
  return (
    <form
      class={classes}
      onSubmit={(event) => {
        event.preventDefault();
        const values = valuesOf(event.currentTarget);
        run(() => onSubmit(values));
      }}
    >
      {children}
      {error !== undefined && (
        <p class="notice" data-state="failed" role="alert">
          <strong>That did not work: </strong>
          {messageOf(error)}
        </p>
      )}
      <div class="actions">
        <button
          type="submit"
          class="primary"
          aria-busy={busy}
          onClick={(event) => event.detail > 1 && event.preventDefault()}
        >
          {submit}
        </button>
        {onCancel && (
          <button type="button" onClick={onCancel}>
            Cancel
          </button>
        )}
      </div>
    </form>
  );
}
