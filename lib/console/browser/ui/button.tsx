import type { ComponentChildren, VNode } from 'preact';
import { useAction } from '../hooks/action.ts';

interface Props {
  readonly id?: string;
  readonly kind?: 'primary' | 'danger' | 'quiet';
  /** For a screen reader, where several buttons have the same text. */
  readonly label?: string;
  readonly children: ComponentChildren;
  onPress(): unknown;
}

/** Acts once for a double click, and not again until its work is done. It is never disabled, which would drop the focus. */
export function Button({ id, kind, label, children, onPress }: Props): VNode {
  const { run, busy } = useAction();
  return (
    <button
      type="button"
      id={id}
      class={kind}
      aria-label={label}
      aria-busy={busy}
      onClick={({ detail }) => detail > 1 || run(onPress)}
    >
      {children}
    </button>
  );
}
