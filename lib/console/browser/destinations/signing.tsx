import type { VNode } from 'preact';
import { Confirm } from '../ui/confirm.tsx';
import type { Values } from '../ui/form.tsx';
import { Card } from '../ui/parts.tsx';
import type { Controls } from './controls.ts';

export function Signing({ destination, post, onRotated }: Controls & { onRotated(secret: string): void }): VNode {
  const rotate = async ({ keepOldFor }: Values): Promise<void> =>
    onRotated((await post<{ signingSecret: string }>('rotate-secret', { keepOldFor })).signingSecret);
  return (
    <Card title="Signing">
      <p class="muted">
        Every delivery is signed, as Standard Webhooks describes. The secret is shown once; if it is lost or has leaked,
        rotate it.
      </p>
      <div class="actions">
        <Confirm
          id="rotate"
          action="Rotate the secret"
          question={`Make a new signing secret for ${destination.name}?`}
          no="Not now"
          yes="Rotate"
          onConfirm={rotate}
        >
          <p>Both secrets sign for a while, so that your endpoint can change over without refusing a delivery.</p>
          <label>
            The old one stops signing
            <select name="keepOldFor">
              <option value="24h">In a day</option>
              <option value="7d">In a week</option>
              <option value="0s">At once, because it has leaked</option>
            </select>
          </label>
        </Confirm>
      </div>
    </Card>
  );
}
