/** The messages that an AWS call sends, alone or as a batch. */
export function messagesIn({ operation, input }) {
  if (!operation.startsWith('SendMessage')) return [];
  return (input.Entries ?? [input]).map(({ Id: _id, ...message }) => ({ ...message, QueueUrl: input.QueueUrl }));
}
