import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { stringifyNative } from '../../../sdk/native-json.ts';

/** Laying out megabytes of text would freeze the page. */
const MAX_SHOWN_CHARACTERS = 50_000;
const SHORT = 160;

/** A value behind a disclosure, which starts open if the value is short. */
export function Json({
  id,
  title,
  value,
  folded,
}: {
  id?: string;
  title: string;
  value: unknown;
  folded?: boolean;
}): VNode {
  const [open, setOpen] = useState(() => !folded && stringifyNative(value, 2).length < SHORT);
  const text = useMemo(() => (open ? stringifyNative(value, 2) : ''), [value, open]);
  const rest = text.length - MAX_SHOWN_CHARACTERS;
  return (
    <details id={id} open={open} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary id={id && `summary-${id}`}>{title}</summary>
      {open && <pre>{text.slice(0, MAX_SHOWN_CHARACTERS)}</pre>}
      {open && rest > 0 && (
        <p class="muted">{`${rest.toLocaleString()} more characters are not shown; the API has them all.`}</p>
      )}
    </details>
  );
}
