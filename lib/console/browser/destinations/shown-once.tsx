import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useNow } from '../hooks/now.ts';
import { Button } from '../ui/button.tsx';

interface Props {
  readonly what: string;
  readonly value: string;
  /** Until then, deliveries may not use it yet. */
  readonly inForceAt?: number;
  /** What it is for. */
  readonly children: ComponentChildren;
  onDone(): void;
}

/** A secret that only this page's memory holds. */
export function ShownOnce({ what, value, inForceAt = 0, children, onDone }: Props): VNode {
  const box = useRef<HTMLElement>(null);
  const [isCopied, setCopied] = useState(false);
  useLayoutEffect(() => box.current?.focus(), []);
  const secondsLeft = Math.ceil((inForceAt - useNow(inForceAt > Date.now() ? 250 : undefined)) / 1000);
  useLayoutEffect(() => {
    if (isCopied) return undefined;
    const leaving = new AbortController();
    const { signal } = leaving;
    const question = `The ${what} is not copied, and will not be shown again. Leave anyway?`;
    const onClick = (event: MouseEvent): void => {
      if (event.target instanceof Element && event.target.closest('a, #sign-out') && !confirm(question)) {
        event.preventDefault();
        event.stopPropagation();
      }
    };
    addEventListener('beforeunload', (event) => event.preventDefault(), { signal });
    addEventListener('click', onClick, { signal, capture: true });
    addEventListener('copy', () => setCopied(true), { signal });
    return () => leaving.abort();
  }, [isCopied]);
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
      {inForceAt > 0 && (
        <p id="in-force">
          {secondsLeft > 0
            ? `Keep accepting the old one for ${secondsLeft}s more, until every delivery has the new signature.`
            : 'It is in force: every delivery has the new signature.'}
        </p>
      )}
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
