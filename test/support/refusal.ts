/** What an interceptor returns to make an AWS call fail. */
export const REFUSAL = { refuse: { name: 'InternalFailure', message: 'injected' } };
