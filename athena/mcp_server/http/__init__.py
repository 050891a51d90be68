"""The HTTP transport: the SDK's, with Athena's storage, consent and limits."""
