/** The messages that an AWS call sends, alone or as a batch. */
export function messagesIn({ operation, input }) {
  if (!operation.startsWith('SendMessage')) return [];
  return (input.Entries ?? [input]).map(({ Id: _id, ...message }) => ({ ...message, QueueUrl: input.QueueUrl }));
}

/** Whether any device is stored, and a tenant's limits and workflows, are read every few seconds, at no fixed point. */
export function isByTheClock({ operation, input }) {
  const key = input.Key ?? Object.values(input.RequestItems ?? {})[0]?.Keys?.[0];
  return key?.sk?.S === 'inUse' || (operation.endsWith('GetItem') && /^(account|usage|workflows)#/.test(key?.pk?.S));
}
