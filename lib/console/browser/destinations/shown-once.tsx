import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Button } from '../ui/button.tsx';

interface Props {
  readonly what: string;
  readonly value: string;
  /** What it is for. */
  readonly children: ComponentChildren;
  onDone(): void;
}

/** A secret that only this page's memory holds. */
export function ShownOnce({ what, value, children, onDone }: Props): VNode {
  const box = useRef<HTMLElement>(null);
  const [isCopied, setCopied] = useState(false);
  useLayoutEffect(() => box.current?.focus(), []);
  async function copy(): Promise<void> {
    await navigator.clipboard.writeText(value);
    setCopied(true);
  }
  return (
    <section class="notice stack once" data-state="running" aria-label={`The new ${what}`} tabIndex={-1} ref={box}>
      <p>
        <strong>{`Copy the ${what} now: it is shown only this once. `}</strong>
        {children}
      </p>
      <pre>{value}</pre>
      <div class="actions">
        <Button kind="primary" label={`Copy the ${what}`} onPress={copy}>
          Copy
        </Button>
        <Button onPress={onDone}>Done</Button>
        <span role="status">{isCopied && 'Copied.'}</span>
      </div>
    </section>
  );
}
