import { useRef, useState } from 'preact/hooks';
import { useMessages } from '../frame/shell.ts';

export interface Action {
  readonly busy: boolean;
  /** Does nothing while earlier work is under way. */
  run(work: () => unknown): void;
}

/** `report` gets a failure, and nothing when work starts. By default that goes to the top of the page. */
export function useAction(report?: (error?: unknown) => void): Action {
  const { alert } = useMessages();
  const [busy, setBusy] = useState(false);
  // State changes with the next render, which a second press can overtake.
  const underWay = useRef(false);
  async function run(work: () => unknown): Promise<void> {
    if (underWay.current) return;
    underWay.current = true;
    setBusy(true);
    (report ?? alert)();
    try {
      await work();
    } catch (error) {
      (report ?? alert)(error);
    }
    underWay.current = false;
    setBusy(false);
  }
  return { busy, run };
}
