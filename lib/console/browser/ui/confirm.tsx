import type { ComponentChildren, VNode } from 'preact';
import { useId, useRef } from 'preact/hooks';
import { useAction } from '../hooks/action.ts';
import { type Values, valuesOf } from './form.tsx';

interface Props {
  readonly id?: string;
  /** The text of the button that asks, and its name for a screen reader if that differs. */
  readonly action: string;
  readonly label?: string;
  readonly kind?: 'danger' | 'quiet';
  readonly question: string;
  readonly yes: string;
  readonly no: string;
  /** What will happen, and any fields. */
  readonly children: ComponentChildren;
  onConfirm(values: Values): unknown;
}

/** A button that asks first. The dialog is part of its page, so it goes when the page does. */
export function Confirm({ id, action, label, kind, question, yes, no, children, onConfirm }: Props): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const { run, busy } = useAction();
  return (
    <>
      <button
        type="button"
        id={id}
        class={kind}
        aria-label={label}
        aria-busy={busy}
        onClick={() => busy || dialog.current?.showModal()}
      >
        {action}
      </button>
      <dialog ref={dialog} aria-labelledby={titleId}>
        <form
          class="stack"
          onSubmit={(event) => {
            event.preventDefault();
            const values = valuesOf(event.currentTarget);
            dialog.current?.close();
            run(() => onConfirm(values));
          }}
        >
          <h2 id={titleId}>{question}</h2>
          {children}
          <div class="actions">
            <button type="button" onClick={() => dialog.current?.close()}>
              {no}
            </button>
            {/* The second half of a double click can land here, as the dialog opens under the pointer. */}
            <button
              type="submit"
              class={kind ? 'danger' : 'primary'}
              onClick={(event) => event.detail > 1 && event.preventDefault()}
            >
              {yes}
            </button>
          </div>
        </form>
      </dialog>
    </>
  );
}
