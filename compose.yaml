# LocalStack, for `npm run localstack:deploy`. See docs/reference/deployment.md.
services:
  localstack:
    image: localstack/localstack:${LOCALSTACK_VERSION:-2026.08.3}
    ports:
      - 127.0.0.1:4566:4566
    environment:
      LOCALSTACK_AUTH_TOKEN: ${LOCALSTACK_AUTH_TOKEN:?LocalStack's images need the auth token of an account}
      # The functions are declared as arm64. They hold only JavaScript, so they run on any host.
      LAMBDA_IGNORE_ARCHITECTURE: "1"
      # A type that LocalStack lacks, such as a dashboard, would otherwise fail the deploy.
      CFN_IGNORE_UNSUPPORTED_RESOURCE_TYPES: "1"
    volumes:
      # LocalStack runs each function in a container of its own.
      - /var/run/docker.sock:/var/run/docker.sock
