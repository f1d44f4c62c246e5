// The entry of the bundle that holds Zod's full API. Only what checks a tenant's settings loads it.
export * from 'zod';

// These would bring in every locale. A module's own exports hide those of `export *`.
export const [z, core, locales]: undefined[] = [];
