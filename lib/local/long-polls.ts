// fauxqs ends every long poll of a queue when one message comes, all but one with nothing. SQS lets the others wait on.

/** The parts of a fauxqs queue that a long poll touches. */
interface Queue {
  pollWaiters: { resolve(): void; timer: NodeJS.Timeout }[];
  messages: unknown[];
  hasAvailableFifoMessages(): boolean;
  notifyWaiters(): void;
}

export function wakePollsInTurn(prototype: Queue): void {
  const waking = new WeakSet<Queue>();
  prototype.notifyWaiters = function (this: Queue) {
    const first = waking.has(this) ? undefined : this.pollWaiters.shift();
    if (!first) return;
    clearTimeout(first.timer);
    first.resolve();
    waking.add(this);
    // By then the first has taken its messages.
    setImmediate(() => {
      waking.delete(this);
      if (this.messages.length > 0 || this.hasAvailableFifoMessages()) this.notifyWaiters();
    });
  };
}
