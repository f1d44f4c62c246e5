// Stands in for the SDK's credential chain in the platform's bundles. Lambda puts the role's credentials in the
// environment, and the chain's other links (SSO, STS, profiles) split the SDK into chunks that every cold start loads.
export { fromEnv as defaultProvider } from '@aws-sdk/credential-provider-env';
