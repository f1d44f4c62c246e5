// fauxqs hands out one message of a group, and locks the group while any of its messages is in flight. SQS hands out
// as many of a group as fit, and holds a message back only for an earlier one of its group that is in flight.

interface Stored {
  readonly messageGroupId: string;
  /** Padded, so that it sorts as text. */
  readonly sequenceNumber: string;
}

/** The parts of a fauxqs queue that a receive touches. */
export interface Queue {
  fifoMessages: Map<string, Stored[]>;
  fifoLockedGroups: Map<string, number>;
  inflightMessages: Map<string, { readonly message: Stored }>;
  processTimers(): void;
  hasAvailableFifoMessages(): boolean;
  dequeueFifo(max: number, ...rest: unknown[]): unknown[];
}

export function receiveAsSqs(prototype: Queue): void {
  const { dequeueFifo } = prototype;
  prototype.hasAvailableFifoMessages = function (this: Queue) {
    return available(this, 1).length > 0;
  };
  prototype.dequeueFifo = function (this: Queue, max, ...rest) {
    this.processTimers();
    const chosen = available(this, max);
    for (const { messageGroupId } of chosen) {
      const group = this.fifoMessages.get(messageGroupId);
      group?.shift();
      if (group?.length === 0) this.fifoMessages.delete(messageGroupId);
    }
    // fauxqs still counts receives, redrives and persists: it sees each chosen message as a free group.
    const view: Queue = Object.assign(Object.create(this), {
      fifoMessages: new Map(chosen.map((message, index) => [String(index), [message]])),
      fifoLockedGroups: new Map(),
      processTimers: () => undefined,
    });
    return dequeueFifo.call(view, max, ...rest);
  };
}

/** The group that has waited longest goes first, however much it has had: FIFO promises no fairness. */
function available({ fifoMessages, inflightMessages }: Queue, max: number): Stored[] {
  const chosen: Stored[] = [];
  if (fifoMessages.size === 0) return chosen;
  const inFlight = Map.groupBy(inflightMessages.values(), ({ message }) => message.messageGroupId);
  for (const [name, group] of fifoMessages) {
    const isFree = ({ sequenceNumber }: Stored): boolean =>
      (inFlight.get(name) ?? []).every(({ message }) => message.sequenceNumber > sequenceNumber);
    // Messages that came back are at the front, in the order of their return.
    if (group.some((message, index) => message.sequenceNumber > (group[index + 1] ?? message).sequenceNumber)) {
      group.sort((a, b) => (a.sequenceNumber < b.sequenceNumber ? -1 : 1));
    }
    chosen.push(...group.slice(0, max - chosen.length).filter(isFree));
    if (chosen.length === max) break;
  }
  return chosen;
}
