# Both need a diagnostic tool that asks for sampling, which the mock does not offer.
server:
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
