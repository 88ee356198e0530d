version: "2"

run:
  allow-parallel-runners: true
  build-tags: [integration, realmodel]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - gosec
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - predeclared
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
    - zerologlint

  settings:
    # Imports run down this list and never back up. Tests are exempt.
    #   cmd
    #   internal/cli
    #   server
    #   internal/{api,auth,browse,dashboard,mcp,settings,telemetry,view}, and internal/{env,version}
    #   consumer
    #   persistence, and below it persistence/internal/*
    #   model/*, client
    #   policy, memory
    # A layer's rule denies the whole module and then allows what is below it, so a new
    # package is out of reach until it is listed. An entry matches by prefix.
    depguard:
      rules:
        cmd:
          list-mode: lax
          files:
            - "${base-path}/cmd/**"
            - "!$test"
          allow:
            - github.com/retaind/retaind/internal/cli
          deny:
            - pkg: github.com/retaind/retaind
              desc: main only calls internal/cli
        server:
          list-mode: lax
          files:
            - "${base-path}/server/**"
            - "!$test"
          allow:
            - github.com/retaind/retaind/client
            - github.com/retaind/retaind/consumer
            - github.com/retaind/retaind/internal/api
            - github.com/retaind/retaind/internal/auth
            - github.com/retaind/retaind/internal/browse
            - github.com/retaind/retaind/internal/dashboard
            - github.com/retaind/retaind/internal/env
            - github.com/retaind/retaind/internal/telemetry
            - github.com/retaind/retaind/internal/version
            - github.com/retaind/retaind/internal/view
            - github.com/retaind/retaind/memory
            - github.com/retaind/retaind/model/
            - github.com/retaind/retaind/persistence
            - github.com/retaind/retaind/policy
            - github.com/retaind/retaind/server/
          deny:
            - pkg: github.com/retaind/retaind
              desc: server imports the API, the dashboard, telemetry and the core, and nothing that only commands need
        api:
          list-mode: lax
          files:
            - "${base-path}/internal/api/**"
            - "${base-path}/internal/auth/**"
            - "${base-path}/internal/browse/**"
            - "${base-path}/internal/dashboard/**"
            - "${base-path}/internal/mcp/**"
            - "${base-path}/internal/telemetry/**"
            - "${base-path}/internal/settings/**"
            - "${base-path}/internal/view/**"
            - "!$test"
          allow:
            - github.com/retaind/retaind/client
            - github.com/retaind/retaind/consumer
            - github.com/retaind/retaind/internal/api
            - github.com/retaind/retaind/internal/auth
            - github.com/retaind/retaind/internal/browse
            - github.com/retaind/retaind/internal/dashboard
            - github.com/retaind/retaind/internal/mcp
            - github.com/retaind/retaind/internal/settings
            - github.com/retaind/retaind/internal/env
            - github.com/retaind/retaind/internal/telemetry
            - github.com/retaind/retaind/internal/version
            - github.com/retaind/retaind/internal/view
            - github.com/retaind/retaind/memory
            - github.com/retaind/retaind/model/
            - github.com/retaind/retaind/persistence
            - github.com/retaind/retaind/policy
          deny:
            - pkg: github.com/retaind/retaind
              desc: the API, the dashboard and telemetry import each other and the core
        consumer:
          list-mode: lax
          files:
            - "${base-path}/consumer/**"
            - "!$test"
          allow:
            - github.com/retaind/retaind/client
            - github.com/retaind/retaind/consumer/
            - github.com/retaind/retaind/memory
            - github.com/retaind/retaind/model/
            - github.com/retaind/retaind/persistence
            - github.com/retaind/retaind/policy
          deny:
            - pkg: github.com/retaind/retaind
              desc: consumer imports only the core below it
        persistence:
          list-mode: lax
          files:
            - "${base-path}/persistence/**"
            - "!$test"
          allow:
            - github.com/retaind/retaind/client
            - github.com/retaind/retaind/memory
            - github.com/retaind/retaind/model/
            - github.com/retaind/retaind/persistence/
            - github.com/retaind/retaind/policy
          deny:
            - pkg: github.com/retaind/retaind
              desc: persistence imports only the core below it, and its inner packages never import persistence itself
            - pkg: github.com/nats-io
              desc: persistence knows no broker
        model:
          list-mode: lax
          files:
            - "${base-path}/model/**"
            - "!$test"
          allow:
            - github.com/retaind/retaind/memory
            - github.com/retaind/retaind/model/
            - github.com/retaind/retaind/policy
          deny:
            - pkg: github.com/retaind/retaind
              desc: a model imports only memory and policy
            - pkg: github.com/nats-io
              desc: a model knows no broker
            - pkg: github.com/jackc
              desc: a model knows no database
        client:
          list-mode: lax
          files:
            - "${base-path}/client/**"
            - "!$test"
          allow:
            - github.com/retaind/retaind/client/
            - github.com/retaind/retaind/memory
            - github.com/retaind/retaind/policy
          deny:
            - pkg: github.com/retaind/retaind
              desc: a publisher must not have to link the worker
            - pkg: github.com/jackc
              desc: a publisher must not have to link a database driver
        domain:
          list-mode: lax
          files:
            - "${base-path}/memory/**"
            - "${base-path}/policy/**"
            - "!$test"
          deny:
            - pkg: github.com/retaind/retaind
              desc: memory and policy import nothing of ours
            - pkg: github.com/nats-io
              desc: memory and policy know no broker
            - pkg: github.com/jackc
              desc: memory and policy know no database
        internal:
          files: ["${base-path}/internal/**", "!${base-path}/internal/cli/**", "!$test"]
          deny:
            - pkg: github.com/retaind/retaind/internal/cli
              desc: only cmd imports the commands
            - pkg: github.com/retaind/retaind/server
              desc: of the internal packages, only internal/cli stands above server
        examples:
          files: ["${base-path}/examples/**"]
          deny:
            - pkg: github.com/retaind/retaind/internal
              desc: an example must compile in a user's own module
        wiring:
          files: ["$all", "!$test"]
          deny:
            - pkg: github.com/retaind/retaind/cmd
              desc: only cmd wires, and nothing imports it
            - pkg: github.com/retaind/retaind/internal/testenv
              desc: testenv is for tests
    errcheck:
      exclude-functions:
        - (github.com/jackc/pgx/v5.Tx).Rollback
    gosec:
      excludes:
        - G104 # errcheck's job
        - G115 # any integer conversion
        - G204 # any command that is not a constant
        - G304 # any path that is not a constant
        - G404 # jitter and simulations need no secure randomness
        - G702 # these three treat the operator's own settings as hostile
        - G703
        - G704
    nolintlint:
      require-explanation: true
      require-specific: true

  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go$
        linters: [gosec]
      # Deprecated names are for users of earlier releases, and not for new code of ours.
      - path: (^|/)deprecated(_\w+)?_test\.go$|(^|/)deprecated\.go$
        linters: [staticcheck]
        text: "^SA1019:"

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/retaind/retaind]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
